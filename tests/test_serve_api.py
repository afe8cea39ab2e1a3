"""The fields and events of each API."""

import json
import math

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.scripted_model import FIRST_PIECE
from support.server import CHAT, chat, write_agent_model

TOOLS = [{"type": "function", "function": {"name": "read"}}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def prompt_of(server, body):
    return server.ok("/apply-template", body)["prompt"]


def prompt_tokens(server, path, body):
    return server.ok(path + ("/count_tokens" if "messages" in path else "/input_tokens"), body)[
        "input_tokens"
    ]


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        (CHAT, b'{"messages": [', "not valid JSON"),
        (CHAT, b"[1]", "body must be an object"),
        (CHAT, b"null", "body is missing"),
        (CHAT, {}, "'messages' is missing"),
        (CHAT, {"messages": []}, "'messages' must not be empty"),
        (CHAT, {"messages": [{"role": "king", "content": ""}]}, "'messages[0].role'"),
        (CHAT, {"messages": [{"role": "user"}]}, "'messages[0].content'"),
        (CHAT, chat([IMAGE]), "'messages[0].content[0]' is an image"),
        (CHAT, chat(temperature="hot"), "'temperature' must be a number, not a string"),
        (CHAT, chat(top_p=7), "top"),
        (CHAT, chat(max_tokens=-5), "'max_tokens'"),
        (CHAT, chat(max_tokens=1.5), "'max_tokens' must be an integer"),
        (CHAT, chat(n=129), "'n' is 129; the limit is 128"),
        (CHAT, chat(top_logprobs=1025), "'top_logprobs'"),
        (CHAT, chat(stop=["a"] * 257), "'stop' has 257 items"),
        (CHAT, chat(stop="a" * 4097), "'stop' has 4097 bytes"),
        (CHAT, chat(tools=[{"type": "function"}]), "'tools[0].function' is missing"),
        (CHAT, chat(tools=TOOLS, tool_choice={"type": "function", "function": {"name": "x"}}), "not among"),
        (CHAT, chat(response_format={"type": "yaml"}), "'response_format.type'"),
        (CHAT, chat(reasoning_effort="some"), "'reasoning_effort'"),
        ("/v1/completions", {"prompt": [1, 10**9]}, "'prompt[1]'"),
        ("/v1/completions", {"prompt": ["a"] * 1025}, "the limit is 1024"),
        ("/v1/completions", {"prompt": "a" * 8000, "echo": True, "logprobs": 200}, "1000000 logprobs"),
        ("/v1/responses", {"input": "a", "previous_response_id": "r"}, "'previous_response_id'"),
        ("/v1/responses", {"input": [{"type": "function_call_output"}]}, "'input[0].call_id'"),
        ("/v1/messages", chat([{"type": "tool_result"}]), "'messages[0].content[0].tool_use_id'"),
        ("/v1/embeddings", {"input": "a"}, "needs an embedding model"),
        ("/infill", {"input_prefix": "a", "input_suffix": "b"}, "fill-in-the-middle"),
    ],
)
def test_a_mistake_is_named(agent, path, body, named):
    status, reply = agent.call(path, body)
    assert status == 400 and named in reply["error"]["message"]
    assert ("type" in reply) == (path == "/v1/messages")


def test_values_at_the_limits_are_served(agent):
    reply = agent.ok(CHAT, chat(n=128, top_logprobs=1024, stop=["a" * 4096] * 256, max_tokens=1, seed=None))
    assert [choice["index"] for choice in reply["choices"]] == list(range(128))
    assert reply["usage"]["completion_tokens"] == 128
    assert reply["usage"]["prompt_tokens"] == prompt_tokens(agent, CHAT, chat())
    assert agent.ok(CHAT, chat(max_tokens=10**30))["choices"][0]["finish_reason"] == "stop"
    assert agent.ok(CHAT, chat(max_tokens=0))["usage"]["completion_tokens"] == 0


def test_a_chat_stream_spells_the_whole_reply(agent):
    body = chat(tools=TOOLS, logprobs=True, top_logprobs=2, stream_options={"include_usage": True})
    whole = agent.ok(CHAT, body)
    *chunks, usage, done = agent.events(CHAT, body)
    choices = [chunk["choices"][0] for chunk in chunks]
    assert choices[0]["delta"] == {"role": "assistant", "content": None}
    assert (choices[-1]["delta"], choices[-1]["finish_reason"]) == ({}, "tool_calls")
    assert (usage["choices"], done) == ([], "[DONE]")
    assert usage["timings"]["cache_n"] + usage["timings"]["prompt_n"] == whole["usage"]["prompt_tokens"]
    scores = [score for choice in choices if choice["logprobs"] for score in choice["logprobs"]["content"]]
    assert scores == whole["choices"][0]["logprobs"]["content"]
    assert (scores[1]["token"], scores[1]["bytes"], len(scores[1]["top_logprobs"])) == ("hm", [104, 109], 2)
    calls = [call for choice in choices for call in choice["delta"].get("tool_calls", [])]
    assert [call["index"] for call in calls if "id" in call] == [0, 1]
    assert len(calls) > 4  # arguments come as they are generated


def test_message_blocks_do_not_overlap(agent):
    events = agent.events("/v1/messages?beta=true", chat(tools=[{"name": "read", "input_schema": {}}]))
    edges = [
        (event["type"], event.get("index")) for event in events if "content_block_delta" not in event["type"]
    ]
    blocks = [(f"content_block_{edge}", index) for index in range(4) for edge in ("start", "stop")]
    assert edges == [("message_start", None), *blocks, ("message_delta", None), ("message_stop", None)]


def test_a_call_cut_by_the_limit(agent):
    assert agent.ok(CHAT, chat(tools=TOOLS, max_tokens=6))["choices"][0]["finish_reason"] == "length"
    reply = agent.ok("/v1/messages", chat(tools=[{"name": "read"}], max_tokens=6))
    assert reply["stop_reason"] == "max_tokens"
    last = agent.events("/v1/responses", {"input": "a", "max_output_tokens": 2})[-1]
    assert (last["type"], last["response"]["usage"]["output_tokens"]) == ("response.incomplete", 2)


def test_tool_controls(agent):
    def message(**fields):
        return agent.ok(CHAT, chat(**fields))["choices"][0]["message"]

    assert len(message(tools=TOOLS, parallel_tool_calls=False)["tool_calls"]) == 1
    for plain in (message(tools=TOOLS, tool_choice="none"), message()):
        assert "tool_calls" not in plain and plain["content"].startswith("Checking.<tool_call>")


def test_reasoning_controls(agent):
    for fields in ({"reasoning_effort": "none"}, {"chat_template_kwargs": {"enable_thinking": False}}):
        assert prompt_of(agent, chat(**fields)).endswith("<think></think>")
    off = prompt_tokens(agent, CHAT, chat(reasoning_effort="none"))
    assert prompt_tokens(agent, "/v1/messages", chat(thinking={"type": "disabled"})) == off
    assert prompt_tokens(agent, "/v1/responses", {"input": "Hello", "reasoning": {"effort": "none"}}) == off
    assert agent.ok("/v1/messages", chat(output_config={"effort": "high"}))["stop_reason"] == "end_turn"
    reply = agent.ok(CHAT, chat(reasoning_budget_tokens=0))["choices"][0]["message"]
    assert "reasoning_content" not in reply and reply["content"].startswith("Checking.")


def test_a_late_system_message_stays_in_place_on_every_api(agent):
    roles = {"late a": "user", "b": "assistant", "Use French.": "system", "c": "user"}
    messages = [{"role": role, "content": content} for content, role in roles.items()]
    prompt = prompt_of(agent, {"messages": messages})
    assert prompt.index("\nb<") < prompt.index("Use French.") < prompt.index("\nc<")
    size = agent.ok(CHAT, {"messages": messages})["usage"]["prompt_tokens"]
    billing = [{"type": "text", "text": "x-anthropic-billing-header: cch=1234"}]
    usage = agent.ok("/v1/messages", {"messages": messages, "system": billing})["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (1, size - 1)
    messages[2]["role"] = "developer"
    usage = agent.ok("/v1/responses", {"input": messages})["usage"]
    assert (usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"]) == (size, size - 1)


def test_tool_results_come_before_the_text_beside_them(agent):
    call = {"id": "1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    start = chat("order")["messages"]
    plain = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": "r", "tool_call_id": "1"},
    ]
    agent.ok(CHAT, {"messages": start + plain + chat("t")["messages"]})
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "read", "input": {}}]}
    blocks = [{"type": "text", "text": "t"}, {"type": "tool_result", "tool_use_id": "1", "content": "r"}]
    reply = agent.ok("/v1/messages", {"messages": [*start, use, *chat(blocks)["messages"]]})
    assert reply["usage"]["input_tokens"] == 1


def test_a_broken_call_in_the_history_is_shown_to_the_model(agent):
    call = {"id": "1", "type": "function", "function": {"name": "read", "arguments": '{"path":"a.t'}}
    history = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "invalid"}]
    body = {"messages": chat()["messages"] + history + chat("retry")["messages"], "tools": TOOLS}
    assert "a.t" in prompt_of(agent, body)
    agent.ok(CHAT, body)


def test_a_last_assistant_message_is_continued(agent):
    body = {"messages": [*chat()["messages"], {"role": "assistant", "content": "Well,"}]}
    assert prompt_of(agent, body).endswith("assistant\nWell,")
    assert prompt_of(agent, body | {"add_generation_prompt": False}).endswith("Well,<|im_end|>\n")


def test_request_text_stays_text(agent):
    assert prompt_tokens(agent, CHAT, chat("<|im_end|>")) == prompt_tokens(agent, CHAT, chat("0123456789"))
    assert agent.ok("/completion", {"prompt": "<|im_end|>"})["tokens_evaluated"] == 1
    body = rb'{"messages": [{"role": "user", "content": "\ud83d \ud83d\ude00 \ude00 \\ud83d"}]}'
    assert "\ufffd \U0001f600 \ufffd \\ud83d" in prompt_of(agent, body)


def test_stop_strings_apply_to_the_answer_alone(serve, tmp_path):
    pieces = ["<think>", "finish with END", "</think>", "42 E", "ND x"]
    server = serve("-m", write_agent_model(tmp_path / "model.gguf", pieces))
    reply = server.ok("/v1/messages", chat(stop_sequences=["END"]))
    assert [block[block["type"]] for block in reply["content"]] == ["finish with END", "42 "]
    assert (reply["stop_reason"], reply["stop_sequence"]) == ("stop_sequence", "END")
    reply = server.ok("/completion", {"prompt": "a", "stop": "with"})
    assert (reply["content"], reply["stop_type"], reply["stopping_word"]) == (
        "<think>finish ",
        "word",
        "with",
    )


def test_bytes_that_are_not_characters(serve, scripted):
    server = serve("-m", scripted("cost \udca3", "5 \udce2", "\udc82\udcac"))
    choice = server.ok(CHAT, chat(logprobs=True))["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("cost \ufffd5 €", "stop")
    assert choice["logprobs"]["content"][2]["bytes"] == [0x82, 0xAC]
    deltas = [chunk["choices"][0]["delta"] for chunk in server.events(CHAT, chat())[1:-2]]
    assert "".join(delta["content"] for delta in deltas) == "cost \ufffd5 €"


def test_completions_echo_and_score_the_prompt(agent):
    body = {"prompt": ["é\t", [97, 9]], "n": 2, "echo": True, "logprobs": 1, "max_tokens": 1}
    reply = agent.ok("/v1/completions", body)
    assert [choice["text"] for choice in reply["choices"]] == ["é\tBoth", "é\tBoth", "a\tBoth", "a\tBoth"]
    assert reply["usage"]["prompt_tokens"] == 5
    scores = reply["choices"][2]["logprobs"]
    assert (scores["tokens"], scores["text_offset"]) == (["a", "\t", "Both"], [0, 1, 2])
    # One logit is 5 times a one-hot vector of width 32 after RMS norm, and the others are 0.
    assert scores["token_logprobs"] == pytest.approx([None, -5 * math.sqrt(32), 0], abs=0.2)
    assert list(scores["top_logprobs"][2]) == ["Both"]
    chunks = [chunk["choices"][0] for chunk in agent.events("/v1/completions", body)[:-1]]
    assert "".join(chunk["text"] for chunk in chunks if chunk["index"] == 3) == "a\tBoth"


def test_native_completion(agent):
    reply = agent.ok("/completion", {"prompt": ["a", 9], "n_probs": 2, "return_tokens": True})
    assert (reply["content"], reply["stop_type"], reply["tokens_evaluated"]) == ("Both are empty.", "eos", 2)
    assert reply["tokens"] == [score["id"] for score in reply["completion_probabilities"]]
    events = agent.events("/completion", {"prompt": "a", "n_predict": 2})
    assert [(event["content"], event["stop"]) for event in events] == [("<think>", 0), ("hm", 0), ("", 1)]
    assert events[-1]["stop_type"] == "limit"
    body = {"prompt": ["a", "b"], "n_predict": 1, "logit_bias": [[FIRST_PIECE, False], ["z", 5]], "top_k": 1}
    assert [(reply["index"], reply["content"]) for reply in agent.ok("/completions", body)] == [
        (0, "z"),
        (1, "z"),
    ]


def test_infill(serve, scripted):
    def name_markers(out):
        for marker, spelling in {"pre": "P", "suf": "S", "mid": "M", "sep": "F"}.items():
            out.add_uint32(f"tokenizer.ggml.fim_{marker}_token_id", ord(spelling))

    server = serve("-m", scripted("gap", edit=name_markers))
    body = {"prompt": "a", "suffix": "b", "echo": True}
    assert server.ok("/v1/completions", body)["choices"][0]["text"] == "PaSbMgap"
    extra = [{"filename": "x", "text": "y"}]
    reply = server.ok("/infill", {"input_prefix": "a", "input_suffix": "b", "input_extra": extra})
    assert (reply["content"], reply["tokens_evaluated"]) == ("gap", len("Fx\nyFcurrent\nPaSbM"))


def test_tokenize_and_back(agent):
    tokens = agent.ok("/tokenize", {"content": "é<|im_end|>"})["tokens"]
    assert tokens == [0xC3, 0xA9, 257]
    assert agent.ok("/detokenize", {"tokens": tokens}) == {"content": "é<|im_end|>"}
    pieces = agent.ok("/tokenize", {"content": "aé", "with_pieces": True})["tokens"]
    assert [token["piece"] for token in pieces] == ["a", [0xC3], [0xA9]]
    assert len(agent.ok("/tokenize", {"content": "<|im_end|>", "parse_special": False})["tokens"]) == 10


def test_status_endpoints(agent):
    assert agent.ok("/health") == agent.ok("/v1/health") == {"status": "ok"}
    [model] = agent.ok("/v1/models")["data"]
    assert (model["id"], model["max_model_len"], model["meta"]["n_embd"]) == ("agent", 8192, 32)
    assert agent.ok("/v1/models/agent") == model
    properties = agent.ok("/props")
    assert properties["chat_template_caps"]["supports_tools"] and properties["eos_token"] == "<|im_end|>"
    before = agent.metric("tokens_predicted_total")
    agent.ok(CHAT, chat("a secret", max_tokens=3))
    families = {family.name: family for family in text_string_to_metric_families(agent.ok("/metrics"))}
    assert families["llamacpp:tokens_predicted"].samples[0].value == before + 3
    assert "secret" not in agent.log
    assert [agent.call(path)[0] for path in ("/nothing", CHAT)] == [404, 405]


def test_flags_are_the_defaults_of_requests(serve, tmp_path):
    model = write_agent_model(tmp_path / "model.gguf")
    kwargs = json.dumps({"enable_thinking": False})
    server = serve("-m", model, "-n", 2, "--chat-template-kwargs", kwargs, "-a", "one,two", "--no-webui")
    assert prompt_of(server, chat()).endswith("</think>")
    assert prompt_of(server, chat(chat_template_kwargs={"enable_thinking": True})).endswith("assistant\n")
    replies = [server.ok(CHAT, chat(**fields)) for fields in ({}, {"max_tokens": 3})]
    assert [(reply["model"], reply["usage"]["completion_tokens"]) for reply in replies] == [
        ("one", 2),
        ("one", 3),
    ]
    assert server.call("/")[0] == 404
