"""Several models on one port, and the cache as clients see it."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import openai
import pytest

from support.program import ROOT, output
from support.scripted_model import CHATML, write_scripted_model
from support.server import CHAT, chat, wait_until

FIXTURES = ROOT / "tests" / "fixtures"
TEXTS = ["the cat", "a dog sat on the mat", "rain"]
# Dense, sliding-window and hybrid.
each_kind = pytest.mark.parametrize("model", [FIXTURES / "models" / n for n in ("qwen3", "gemma3", "qwen35")])


def test_chat_embedding_and_rerank_models_share_a_port(serve, scripted):
    embedder, reranker = (FIXTURES / "embedders" / name for name in ("bert", "bert-reranker"))
    server = serve("-m", embedder, "-m", scripted("hi"), "-m", reranker)
    assert server.ok(CHAT, chat(model="any"))["choices"][0]["message"]["content"] == "hi"
    assert server.call(CHAT, chat(model="bert"))[0] == 400

    expected = np.array([json.loads(line) for line in output("embed", "-m", embedder, *TEXTS).splitlines()])
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none").embeddings
    for fields in ({}, {"encoding_format": "float"}):  # the client asks for base64
        vectors = [item.embedding for item in client.create(model="any", input=TEXTS * 300, **fields).data]
        np.testing.assert_allclose(vectors, np.tile(expected, (300, 1)), atol=1e-6)
    short = client.create(model="bert", input=TEXTS[0], dimensions=4).data[0].embedding
    np.testing.assert_allclose(short, expected[0, :4] / np.linalg.norm(expected[0, :4]), atol=1e-6)
    tokens = server.ok("/tokenize", {"model": "bert", "content": TEXTS[1], "add_special": True})["tokens"]
    np.testing.assert_allclose(
        server.ok("/embeddings", {"content": tokens})[0]["embedding"], expected[1:2], 1e-5
    )
    status, reply = server.call("/v1/embeddings", {"input": ["a", "a " * 9000]})
    assert status == 400 and "'input[1]'" in reply["error"]["message"]

    scores = np.array(output("embed", "-m", reranker, "--query", "cat", *TEXTS).split(), float)
    results = server.ok("/rerank", {"query": "cat", "documents": TEXTS, "top_n": 2})["results"]
    assert [result["index"] for result in results] == list(np.argsort(-scores)[:2])
    assert results[0]["relevance_score"] == pytest.approx(scores.max())
    assert len(server.ok("/v1/reranking", {"query": "cat", "texts": TEXTS})) == 3


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my models" / "inner").mkdir(parents=True)
    for path in ("one", "two", "inner/three"):
        write_scripted_model(tmp_path / "my models" / f"{path}.gguf", [Path(path).name], context=1 << 16)
    return tmp_path / "my models"


def loaded(server):
    return {model["id"] for model in server.ok("/models")["data"] if model["status"]["value"] == "loaded"}


def test_models_load_on_demand_and_the_least_used_gives_way(serve, folder):
    (folder / "broken.gguf").write_bytes(b"no model")
    server = serve("--models-dir", folder, "--models-max", 2)
    assert loaded(server) == set()
    for name in ("one", "two", "one", "three"):
        assert server.ok(CHAT, chat(model=name))["choices"][0]["message"]["content"] == name
    assert loaded(server) == {"one", "three"}
    assert 'tokens_predicted_total{model="one"} 4' in server.ok("/metrics")
    assert [server.call(CHAT, chat(model=name))[0] for name in ("four", None, "broken")] == [404, 400, 400]
    assert server.ok("/models/unload", {"model": "one"}) == server.ok("/models/load", {"model": "two"})
    assert loaded(server) == {"two", "three"}


def test_requests_wait_for_their_models(serve, folder):
    server = serve("--models-dir", folder, "--models-max", 1)
    names = ["one", "two", "three"] * 8
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda name: server.ok(CHAT, chat(model=name)), names)
        assert [reply["choices"][0]["message"]["content"] for reply in replies] == names


def test_an_idle_model_gives_way_when_memory_is_short(serve, folder):
    write_scripted_model(folder / "wide.gguf", ["wide"], context=1 << 30)  # its full cache is 128 GiB
    server = serve("--models-dir", folder)
    for name in ("one", "wide"):
        server.ok(CHAT, chat(model=name))
    if server.ok("/v1/models/wide")["max_model_len"] == 1 << 30:
        pytest.skip("this machine has room for both")
    assert loaded(server) == {"wide"}


def completion(server, prompt, **fields):
    body = {"prompt": prompt, "n_predict": 24, "n_probs": 2, "seed": 1, "ignore_eos": True} | fields
    reply = server.ok("/completion", body)
    return reply["completion_probabilities"], reply["tokens_cached"]


def random_tokens(seed, count):
    return random.Random(seed).choices(range(10, 90), k=count)


@each_kind
def test_replies_are_identical_cold_cached_restored_and_in_company(serve, model, tmp_path):
    arguments = ("-m", model, "-c", 4096, "--cache-dir", tmp_path / "cache")
    server, prompt = serve(*arguments), random_tokens(0, 2000)
    cold, cached = completion(server, prompt)
    again, cached_again = completion(server, prompt)
    assert (again, cached) == (cold, 0) and cached_again >= 1936
    longer = completion(server, [*prompt, *range(10, 20)], cache_prompt=False)[0]
    server.stop()

    server = serve(*arguments)
    for tokens, expected in ((prompt, cold), ([*prompt, *range(10, 20)], longer)):
        restored, cached = completion(server, tokens)
        assert restored == expected and cached >= 1936
    with ThreadPoolExecutor(15) as pool:
        others = pool.map(lambda seed: completion(server, random_tokens(seed, 20 * seed)), range(1, 16))
        assert completion(server, prompt, cache_prompt=False) == (cold, 0)
        assert len(list(others)) == 15


def test_requests_that_each_fit_all_finish(serve):
    server = serve("-m", FIXTURES / "models" / "qwen3", "-c", 512, "--cache-ram", 0)
    with ThreadPoolExecutor(3) as pool:
        replies = pool.map(lambda seed: completion(server, random_tokens(seed, 100), n_predict=300), range(3))
        assert [len(scores) for scores, _ in replies] == [300] * 3


def test_a_growing_conversation_computes_only_its_new_turn(agent):
    messages, last_size = chat("long " * 600)["messages"], 0
    for turn in range(10):
        call = {"id": str(turn), "type": "function", "function": {"name": "read", "arguments": "{}"}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages += [{"role": "tool", "content": "-"}, {"role": "system", "content": "note"}]
        usage = agent.ok(CHAT, {"messages": messages})["usage"]
        assert usage["prompt_tokens_details"]["cached_tokens"] >= last_size
        last_size = usage["prompt_tokens"]
        agent.ok(CHAT, chat(f"Give turn {turn} a title."))


def mixed_request(server, number):
    """One of every kind of request, among them bad ones and ones whose client leaves."""
    text = " ".join(map(str, random_tokens(number, number % 50 + 1)))
    stream = number // 8 % 2 == 1
    path, body = [
        (CHAT, chat(text, max_tokens=8, logprobs=True, n=2)),
        ("/v1/messages", chat(text, max_tokens=8)),
        ("/v1/responses", {"input": text, "max_output_tokens": 8}),
        ("/v1/completions", {"prompt": [text, "a"], "max_tokens": 4, "echo": True, "logprobs": 1}),
        ("/v1/embeddings", {"input": text[:40]}),
        (CHAT, chat(text, temperature="hot")),
        (CHAT, chat(text, ignore_eos=True)),
        ("/v1/responses", {"input": text, "ignore_eos": True}),
    ][number % 8]
    with closing(server.send(path, body | {"stream": stream})) as link:
        if "ignore_eos" not in body:
            reply = link.getresponse()
            assert reply.status == (400 if "temperature" in body else 200) and reply.read()
        elif stream:
            link.getresponse().read(600)


@pytest.fixture
def mixed_load(serve, tmp_path):
    """A server, and a function that sends it so many mixed requests from 16 clients."""
    (tmp_path / "chat.jinja").write_text(CHATML)
    models = ("-m", FIXTURES / "models" / "qwen35", "-m", FIXTURES / "embedders" / "bert")
    server = serve(*models, "-c", 2048, "--cache-ram", 8, "--chat-template-file", tmp_path / "chat.jinja")

    def send(numbers):
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda number: mixed_request(server, number), numbers))
        labels = '{model="qwen35"}'
        wait_until(
            lambda: sum(server.metric(f"requests_{kind}{labels}") for kind in ("processing", "deferred")) == 0
        )

    return server, send


def test_mixed_requests_at_once(mixed_load):
    server, send = mixed_load
    send(range(320))
    assert "cancelled" in server.log


@pytest.mark.full
def test_memory_is_flat(mixed_load):
    server, send = mixed_load
    sizes = []
    for first in range(0, 10_000, 2000):
        send(range(first, first + 2000))
        sizes.append(int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * 4096 / 2**20)
    print("resident MiB:", sizes)
    assert sizes[-1] - sizes[0] < 8
