"""Schemas, grammars and forced calls, from the command line and on each API."""

import json

import pytest

from support.program import hearth, output, refusal
from support.scripted_model import write_scripted_model
from support.server import AGENT_TEMPLATE, CHAT, Server, chat

COLOUR = {"enum": ["red"]}
PLACE = {
    "type": "object",
    "properties": {"city": {"const": "Oslo"}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [{"name": "add", "parameters": PLACE}, {"name": "weather", "parameters": PLACE}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("structured") / "model.gguf"
    return write_scripted_model(path, ["<think>", "hm", "</think>", "Prose."], AGENT_TEMPLATE, 8192)


@pytest.fixture(scope="module")
def server(model):
    with Server("-m", model, "--temp", 0) as running:
        yield running


@pytest.mark.parametrize(
    ("flag", "rules", "text", "status", "words"),
    [
        ("--json-schema", json.dumps(PLACE), '\ufeff{\r\n  "city": "Oslo"\r\n}\r\n', 0, "accepted"),
        ("--json-schema", json.dumps(PLACE), '{\n  "city": "Rome"}', 1, "line 2, column 12"),
        ("--json-schema", json.dumps(PLACE), "", 1, "ends too soon"),
        ("--json-schema", '{"items": {"contains": {}}}', "[]", 2, '"contains" at #/items'),
        ("--grammar-file", 'root ::= "a"+', "aa", 0, "accepted"),
        ("--grammar-file", 'root ::= "a"+', "aa\n", 1, "line break"),
        ("--grammar-file", 'root ::= ("a"', "a", 2, "line 1"),
    ],
)
def test_check(tmp_path, flag, rules, text, status, words):
    (tmp_path / "the rules").write_bytes(rules.encode())
    (tmp_path / "the text").write_bytes(text.encode())
    found, out, err = hearth("grammar", "check", flag, tmp_path / "the rules", tmp_path / "the text")
    assert found == status
    assert words in out + err


def test_run(model, tmp_path):
    run = ("run", "-m", model, "-p", "Hi", "--temp", 0)
    (tmp_path / "rules").write_text('root ::= "blue"')
    (tmp_path / "schema").write_text(json.dumps(PLACE))
    assert json.loads(output(*run, "-j", json.dumps(COLOUR))) == "red"
    assert json.loads(output(*run, "--json-schema-file", tmp_path / "schema")) == {"city": "Oslo"}
    assert output(*run, "--grammar-file", tmp_path / "rules").strip() == "blue"
    assert "only one" in refusal(*run, "-j", "{}", "--grammar", 'root ::= "a"')


def test_the_reasoning_is_free(server):
    message = server.ok(CHAT, chat(grammar='root ::= "red" | "blue"'))["choices"][0]["message"]
    assert message["reasoning_content"] == "hm"
    assert message["content"] in ("red", "blue")


def test_schemas_on_each_api(server):
    wrapped = {"type": "json_schema", "json_schema": {"name": "answer", "schema": COLOUR}}
    flat = {"type": "json_schema", "schema": COLOUR}
    for fields in ({"response_format": wrapped}, {"json_schema": COLOUR}):
        assert server.ok(CHAT, chat(**fields))["choices"][0]["message"]["content"] == '"red"'
    assert server.ok("/completion", {"prompt": "Hi", "json_schema": COLOUR})["content"] == '"red"'
    reply = server.ok("/v1/responses", {"input": "Hi", "text": {"format": flat}})
    assert reply["output"][-1]["content"][0]["text"] == '"red"'
    reply = server.ok("/v1/messages", chat(max_tokens=99, output_config={"format": flat}))
    assert reply["content"][-1]["text"] == '"red"'
    reply = server.ok(CHAT, chat(max_tokens=9, response_format={"type": "json_object"}))
    assert reply["choices"][0]["message"]["content"].startswith("{")


def test_forced_calls_on_each_api(server):
    tools = [{"type": "function", "function": tool} for tool in TOOLS]
    for choice, name in (
        ({"type": "function", "function": {"name": "weather"}}, "weather"),
        ("required", "add"),
    ):
        reply = server.ok(CHAT, chat(tools=tools, tool_choice=choice, max_tokens=999))
        call = reply["choices"][0]["message"]["tool_calls"][0]["function"]
        assert (call["name"], json.loads(call["arguments"])) == (name, {"city": "Oslo"})
    tools = [{"type": "function", **tool} for tool in TOOLS]
    body = {"input": "Hi", "tools": tools, "tool_choice": {"type": "function", "name": "weather"}}
    assert server.ok("/v1/responses", body)["output"][-1]["name"] == "weather"
    tools = [{"name": tool["name"], "input_schema": PLACE} for tool in TOOLS]
    body = chat(max_tokens=999, tools=tools, tool_choice={"type": "tool", "name": "weather"})
    assert server.ok("/v1/messages", body)["content"][-1]["input"] == {"city": "Oslo"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"json_schema": {"uniqueItems": True}}, "uniqueItems"),
        ({"json_schema": COLOUR, "grammar": 'root ::= "a"'}, "another constraint"),
        ({"response_format": {"type": "json_schema"}}, "schema"),
        ({"grammar": 'root ::= "a"', "grammar_lazy": True}, "grammar_lazy"),
        ({"tool_choice": "required"}, "no tools"),
    ],
)
def test_refusals(server, fields, words):
    status, reply = server.call(CHAT, chat(**fields))
    assert status == 400
    assert words in reply["error"]["message"]
