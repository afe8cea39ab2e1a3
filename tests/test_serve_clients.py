"""The official OpenAI and Anthropic clients, against a model that calls tools."""

import json

import anthropic
import openai
import pytest

from support.server import write_agent_model

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
PATHS = [{"path": "a.txt"}, {"path": "b.txt"}]
ANSWER = "Both are empty."
streams = pytest.mark.parametrize("stream", [False, True])


def openai_client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


@streams
def test_chat_tool_loop(agent, stream):
    completions = openai_client(agent).chat.completions
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    messages, ids, last_prompt = [], set(), 0

    def ask():
        if not stream:
            return completions.create(model="any", messages=messages, tools=tools)
        usage = {"include_usage": True}
        with completions.stream(model="any", messages=messages, tools=tools, stream_options=usage) as events:
            return events.get_final_completion()

    for turn in range(3):
        messages.append({"role": "user", "content": f"Read both files, for time number {turn}."})
        reply = ask()
        message = reply.choices[0].message
        assert (message.reasoning_content, message.content) == ("hm", "Checking.")
        assert [json.loads(call.function.arguments) for call in message.tool_calls] == PATHS
        assert reply.choices[0].finish_reason == "tool_calls"
        assert reply.usage.prompt_tokens_details.cached_tokens >= last_prompt - 1
        last_prompt = reply.usage.prompt_tokens
        ids |= {call.id for call in message.tool_calls}

        messages.append(message.to_dict())
        messages += [{"role": "tool", "tool_call_id": call.id, "content": ""} for call in message.tool_calls]
        choice = ask().choices[0]
        assert (choice.message.content, choice.finish_reason) == (ANSWER, "stop")
        messages.append(choice.message.to_dict())
    assert len(ids) == 6


@streams
def test_responses_tool_loop(agent, stream):
    responses = openai_client(agent).responses
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}, {"type": "web_search"}]
    items = []

    def ask():
        fields = {"model": "any", "instructions": "Be brief.", "input": items, "tools": tools}
        if not stream:
            return responses.create(**fields)
        with responses.stream(**fields) as events:
            numbers = [event.sequence_number for event in events]
            assert numbers == list(range(len(numbers)))
            return events.get_final_response()

    for turn in range(3):
        items.append({"role": "user", "content": f"Read both files, for time number {turn}."})
        reply = ask()
        reasoning, _, *calls = reply.output
        assert (reasoning.content[0].text, reply.output_text, reply.status) == (
            "hm",
            "Checking.",
            "completed",
        )
        assert [json.loads(call.arguments) for call in calls] == PATHS

        items += [item.to_dict() for item in reply.output]
        items += [{"type": "function_call_output", "call_id": call.call_id, "output": ""} for call in calls]
        answer = ask()
        assert answer.output_text == ANSWER
        assert answer.usage.input_tokens_details.cached_tokens >= reply.usage.input_tokens
        items += [item.to_dict() for item in answer.output]


@streams
def test_messages_tool_loop(agent, stream):
    api = anthropic.Anthropic(base_url=agent.url, api_key="none", max_retries=0).messages
    messages = []
    tools = [{"name": "read", "input_schema": SCHEMA}, {"type": "web_search_20250305", "name": "web_search"}]
    fields = {"model": "any", "system": "Be brief.", "messages": messages, "tools": tools}

    def ask():
        if not stream:
            return api.create(max_tokens=100, **fields)
        with api.stream(max_tokens=100, **fields) as events:
            return events.get_final_message()

    for turn in range(3):
        messages.append({"role": "user", "content": f"Read both files, for time number {turn}."})
        reply = ask()
        thinking, text, *calls = reply.content
        assert (thinking.thinking, text.text, reply.stop_reason) == ("hm", "Checking.", "tool_use")
        assert [call.input for call in calls] == PATHS
        counted = api.count_tokens(**fields).input_tokens
        assert reply.usage.input_tokens + reply.usage.cache_read_input_tokens == counted

        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "-"} for call in calls]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
        answer = ask()
        assert (answer.content[0].text, answer.stop_reason) == (ANSWER, "end_turn")
        assert answer.usage.cache_read_input_tokens >= counted
        messages.append({"role": "assistant", "content": answer.content})


@streams
def test_custom_and_namespaced_tools_come_back_as_they_were_declared(serve, tmp_path, stream):
    pieces = [
        '<tool_call>{"name": "patch", "arguments": {"input": "*** Begin\\n+\\"x\\""}}</tool_call>',
        '<tool_call>{"name": "files__list", "arguments": {}}</tool_call>',
    ]
    server = serve("-m", write_agent_model(tmp_path / "model.gguf", pieces))
    responses = openai_client(server).responses
    tools = [
        {
            "type": "custom",
            "name": "patch",
            "format": {"type": "grammar", "syntax": "lark", "definition": "s: X"},
        },
        {
            "type": "namespace",
            "name": "files",
            "description": "",
            "tools": [{"type": "function", "name": "list"}],
        },
    ]
    if stream:
        with responses.stream(model="any", input="Go", tools=tools) as events:
            patch, listing = events.get_final_response().output
    else:
        patch, listing = responses.create(model="any", input="Go", tools=tools).output
    assert (patch.type, patch.name, patch.input) == ("custom_tool_call", "patch", '*** Begin\n+"x"')
    assert (listing.namespace, listing.name, listing.arguments) == ("files", "list", "{}")

    items = [{"role": "user", "content": "Go"}, patch.to_dict(), listing.to_dict()]
    items.append({"type": "custom_tool_call_output", "call_id": patch.call_id, "output": "done"})
    assert responses.create(model="any", input=items, tools=tools).output_text == ANSWER


def test_clients_recognize_errors(agent):
    long = [{"role": "user", "content": "x" * 9000}]
    with pytest.raises(openai.BadRequestError, match="exceeds the available context size") as error:
        openai_client(agent).chat.completions.create(model="any", messages=long)
    assert (error.value.type, error.value.body["n_ctx"]) == ("exceed_context_size_error", 8192)
    with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: \d+ tokens > 8191 maximum"):
        anthropic.Anthropic(base_url=agent.url, api_key="none").messages.create(
            model="any", max_tokens=1, messages=long
        )
    last = agent.events("/v1/responses", {"input": long})[-1]
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "context_length_exceeded")


@pytest.mark.full
def test_the_default_model_answers(serve):
    question = [{"role": "user", "content": "What is the capital of France?"}]
    client = openai_client(serve())
    reply = client.chat.completions.create(model="any", messages=question, temperature=0)
    assert "Paris" in reply.choices[0].message.content
    assert (
        client.responses.create(input=question, temperature=0).output_text == reply.choices[0].message.content
    )
