"""hearth embed, on the tiny models in fixtures/embedders."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.program import command, hearth, output, refusal

FIXTURES = Path(__file__).parent / "fixtures"
EMBEDDERS = FIXTURES / "embedders"
BERT = EMBEDDERS / "bert"
MODELS = sorted([*EMBEDDERS.iterdir(), *EMBEDDERS.glob("*/model.gguf")])


def lines(*texts: str) -> bytes:
    return "".join(text + "\n" for text in texts).encode()


def embed(model, *arguments, piped=b""):
    return np.array(
        [json.loads(x) for x in output("embed", "-m", model, *arguments, piped=piped).splitlines()]
    )


@pytest.mark.parametrize("model", MODELS, ids=lambda path: str(path.relative_to(EMBEDDERS)))
def test_results_match_transformers(model):
    expected = json.loads(((model if model.is_dir() else model.parent) / "expected.json").read_text())
    flags = ["--query", expected["query"]] if expected["query"] else ["--no-normalize"]
    if model.name == "qwen3-reranker":  # nothing in such a checkpoint tells it from a chat model
        flags += ["--pooling", "rank"]
    results = embed(model, *flags, piped=lines(*expected["texts"]))
    np.testing.assert_allclose(results, expected["results"], atol=0.003 if results.ndim == 2 else 0.0005)


@pytest.mark.parametrize("model", [BERT, EMBEDDERS / "qwen3"], ids=lambda path: path.name)
def test_a_vector_has_length_one_and_does_not_depend_on_its_neighbours(model):
    texts = [f"{index} " + "ab c" * (index % 30) for index in range(700)]
    vectors = embed(model, piped=lines(*texts))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-6)
    assert (embed(model, "-t", 1, piped=lines(*reversed(texts)))[::-1] == vectors).all()
    assert (embed(model, texts[333]) == vectors[333]).all()


def test_a_decoders_long_input_spans_steps():
    # The state of a decoder's token does not depend on later ones, so sums over two lengths differ by one.
    model = FIXTURES / "models/gemma3"
    text = "0123456789" * 60
    longer, shorter = embed(model, "--pooling", "mean", "--no-normalize", text, text[:-1])
    last = embed(model, "--pooling", "last", "--no-normalize", text)[0]
    np.testing.assert_allclose(600 * longer - 599 * shorter, last, atol=0.01)
    first = embed(model, "--pooling", "cls", text, "0")
    assert (first[0] == first[1]).all()


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("windows.txt", b"\xef\xbb\xbfone\r\n\r\ntwo", []),
        ("objects.txt", b'{"id": 1, "text": "one"}\n\n{"text": ""}\r\n{"text": "tw\\u006f"}\n', []),
        ("strings.jsonl", b'"one"\n""\n"two"\n', []),
        ("other field", b'\n{"a": "one"}\n""\n{"a": "two"}', ["--input-format", "jsonl", "--field", "a"]),
    ],
)
def test_forms_of_input(tmp_path, name, content, flags):
    (tmp_path / name).write_bytes(content)
    assert (embed(BERT, "-f", tmp_path / name, *flags) == embed(BERT, "one", "", "two")).all()


def test_a_control_tokens_spelling_is_text():
    spelled, spaced = embed(BERT, "a [SEP]", "a [ SEP ]")
    assert (spelled == spaced).all()


def test_each_line_is_answered_before_the_next_arrives():
    with subprocess.Popen(
        command("embed", "-m", BERT), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        for text in ("one", "two"):
            child.stdin.write(lines(text))
            child.stdin.flush()
            assert json.loads(child.stdout.readline()) == embed(BERT, text)[0].tolist()
    assert child.returncode == 0


@pytest.mark.parametrize(
    ("piped", "words"),
    [
        (lines("a" + " a" * 125, "a" + " a" * 126), "more than the 128 tokens"),
        (b"ok\ncaf\xe9\n", "UTF-8"),
        (b"ok\none\rtwo\r", "carriage return"),
        (b'{"text": "ok"}\n{"text": 3}\n', "--field"),
        (b'{"text": "ok"}\n{"text": \n', "JSON"),
    ],
    ids=["long", "encoding", "line ends", "member", "syntax"],
)
def test_a_bad_line_is_named_and_those_before_it_are_written(piped, words):
    status, out, err = hearth("embed", "-m", BERT, piped=piped)
    assert (status, out.count("\n")) == (1, 1)
    assert "line 2: " in err and words in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "-m", BERT, "hello"], "hearth embed"),
        (["run", "-m", EMBEDDERS / "qwen3/model.gguf", "hello"], "hearth embed"),
        (["bench", "-m", BERT], "hearth embed"),
        (["embed", "hello"], "name an embedding model"),
        (["embed", "-m", FIXTURES / "models/llama", "hello"], "generates text"),
        (["embed", "-m", EMBEDDERS / "bert-reranker", "hello"], "--query"),
        (["embed", "-m", BERT, "--query", "why", "hello"], "needs a reranker"),
        (["embed", "-m", BERT, "--pooling", "rank", "hello"], "no classifier"),
        (["embed", "-m", BERT, "--pooling", "max", "hello"], "mean, cls, last or rank"),
        (["embed", "-m", BERT, "-c", 4, "a b c"], "more than the 4 tokens"),
        (["embed", "-m", BERT, "-f", "absent.txt"], "absent.txt"),
        (["embed", "-m", BERT, "-f", BERT], "cannot read"),
    ],
)
def test_refusals(arguments, words):
    assert words in refusal(*arguments)


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "models.Dense"),
        ("modules.json", [3], "damaged"),
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "max_tokens"),
    ],
)
def test_unsupported_modules_are_refused(tmp_path, file, content, words):
    model = shutil.copytree(BERT, tmp_path / "model")
    (model / file).write_text(json.dumps(content))
    assert words in refusal("embed", "-m", model, "hello")
