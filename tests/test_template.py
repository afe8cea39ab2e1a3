"""hearth template render, parse and inspect."""

import json

import pytest

from support.program import ROOT, output, refusal

TAGGED = ROOT / "tests" / "fixtures" / "chat" / "tagged.jinja"
TOOL = {
    "type": "function",
    "function": {"name": "job", "parameters": {"properties": {"build": {"type": "string"}}}},
}
REQUEST = {"messages": [{"role": "user", "content": "hi"}], "tools": [TOOL], "add_generation_prompt": True}


@pytest.fixture
def write(tmp_path):
    def make(name, text):
        path = tmp_path / name
        path.write_bytes(text.encode())
        return path

    return make


def test_render_is_exact_and_takes_files_as_people_save_them(write):
    template = write("my template.txt", "\ufeff{{ x }}\r\n{{ strftime_now('%a %d %b %Y %H:%M') }}\r\n")
    variables = write("variables.json", '\ufeff{"x": [2.0, "é"]}')
    assert (
        output("template", "render", template, variables, "--now", "2026-01-15")
        == "[2.0, 'é']\nThu 15 Jan 2026 00:00"
    )
    assert "--now takes a date" in refusal("template", "render", template, variables, "--now", "2026-02-30")


def test_errors_name_the_place(write):
    variables = write("variables.json", "{}")
    assert "line 2, column 4: no" in refusal(
        "template", "render", write("a.jinja", "\n{{ raise_exception('no') }}"), variables
    )
    assert "JSON object" in refusal("template", "render", TAGGED, write("list.json", "[]"))
    assert "missing.jinja" in refusal("template", "inspect", variables.with_name("missing.jinja"))


def test_parse_types_arguments_by_the_schema(write):
    reply = "hm</thought>Ok\n<use tool=job>\n<with build>\n12\n</with>\n<with n>\n12\n</with>\n</use>"
    parsed = output(
        "template", "parse", TAGGED, write("variables.json", json.dumps(REQUEST)), write("reply.txt", reply)
    )
    assert json.loads(parsed) == {
        "content": "Ok",
        "reasoning_content": "hm",
        "tool_calls": [{"name": "job", "arguments": {"build": "12", "n": 12}}],
    }


def test_inspect_describes_a_file_or_a_model(scripted):
    description = json.loads(output("template", "inspect", TAGGED))
    assert description["capabilities"]["parallel_calls"]
    assert "messages[].tool_calls" in description["variables"]
    assert description["format"]["calls"]["codec"] == "tagged"
    assert json.loads(output("template", "inspect", scripted("a")))["format"]["end_of_turn"] == "<|im_end|>"
