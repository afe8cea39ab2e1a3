"""Runs `hearth serve` on a free loopback port, and talks to it."""

import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from support.program import PATIENCE, command
from support.scripted_model import write_scripted_model

CHAT = "/v1/chat/completions"
# It drops the reasoning before the last user message, and ends with a tab after a tool's result.
AGENT_TEMPLATE = """
{%- set state = namespace(last_user=0) %}
{%- for m in messages %}{% if m.role == 'user' %}{% set state.last_user = loop.index %}{% endif %}{% endfor %}
{%- if tools %}{{ '<|im_start|>system\\n' + tools | tojson + '<|im_end|>\\n' }}{% endif %}
{%- for m in messages %}{{ '<|im_start|>' + m.role + '\\n' }}
  {%- if m.reasoning_content and loop.index > state.last_user %}<think>{{ m.reasoning_content }}</think>
  {%- endif %}{{ m.content }}
  {%- for call in m.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments":
    {{- ' ' + call.function.arguments | tojson }}}</tool_call>
  {%- endfor %}{{ '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}
  {%- if enable_thinking is false %}<think></think>{% endif %}
  {%- if messages[-1].role == 'tool' %}{{ '\\t' }}{% endif %}
{%- endif %}"""
AGENT_CALLS = [
    *("<think>", "hm", "</think>", "Checking."),
    *('<tool_call>{"name": "read", "arguments": {"pa', 'th": "a', '.txt"}}</tool_call>'),
    *('<tool_call>{"name": "read", "arguments": {"path": ', '"b.txt"}}</tool_call>'),
]


def write_agent_model(path: Path, pieces: list[str] = AGENT_CALLS) -> Path:
    return write_scripted_model(path, pieces, AGENT_TEMPLATE, 8192, after_tab=["Both", " are empty."])


def chat(content: Any = "Hello", **fields: Any) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": content}], **fields}


def wait_until(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


class Server:
    def __init__(self, *arguments: object, until: str = "ready") -> None:
        self.log_file = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        self.process = subprocess.Popen(command("serve", "--port", 0, *arguments), stderr=self.log_file)
        wait_until(lambda: f"info: {until}" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.port = int(re.findall(r"listening on \S+:(\d+)", self.log)[0])
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.log_file:
            self.stop()

    @property
    def log(self) -> str:
        return Path(self.log_file.name).read_text()

    def stop(self) -> None:
        self.process.terminate()
        try:
            assert self.process.wait(PATIENCE) == 0, self.log[-6000:]
        finally:
            self.process.kill()

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def send(
        self, path: str, body: Any = None, method: str = "", **headers: str
    ) -> http.client.HTTPConnection:
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        link.request(method or ("GET" if data is None else "POST"), path, data, named)
        return link

    def call(self, path: str, body: Any = None, **headers: str) -> tuple[int, Any]:
        """The status, and the JSON or text."""
        with closing(self.send(path, body, **headers)) as link:
            reply = link.getresponse()
            text = reply.read().decode()
            return reply.status, json.loads(text) if "json" in reply.getheader("Content-Type", "") else text

    def ok(self, path: str, body: Any = None, **headers: str) -> Any:
        status, reply = self.call(path, body, **headers)
        assert status == 200, reply
        return reply

    def events(self, path: str, body: dict[str, Any]) -> list[Any]:
        """The data of a stream's events. Where they have names, those must be their types."""
        events = []
        for block in self.ok(path, body | {"stream": True}).removesuffix("\n\n").split("\n\n"):
            fields = dict(line.split(": ", 1) for line in block.split("\n") if not line.startswith(":"))
            if fields:
                events.append(fields["data"] if fields["data"] == "[DONE]" else json.loads(fields["data"]))
                assert "event" not in fields or fields["event"] == events[-1]["type"]
        return events

    def metric(self, name: str) -> float:
        return float(re.findall(rf"^\w+:{name} (\S+)$", self.ok("/metrics"), re.MULTILINE)[0])
