import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.scripted_model import write_scripted_model
from support.server import Server, write_agent_model


@pytest.fixture(autouse=True)
def isolated_environment(request, monkeypatch, tmp_path):
    """Keep the user's settings out of the tests, and all but the full ones off the network."""
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    if request.node.get_closest_marker("full"):
        return
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("HF_", "HUGGINGFACE_", "LLAMA_", "MODEL_END")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf home"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def scripted(tmp_path):
    """Make a model that says these pieces, one token each, and ends its turn."""

    def make(*pieces: str, **options) -> Path:
        return write_scripted_model(tmp_path / "scripted model.gguf", pieces, **options)

    return make


@pytest.fixture
def serve():
    """Start `hearth serve` with these arguments. It must end cleanly after the test."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Server(*arguments, **options))


@pytest.fixture(scope="session")
def agent(tmp_path_factory):
    """A server whose model calls two tools, and answers once it has their results."""
    with Server("-m", write_agent_model(tmp_path_factory.mktemp("agent") / "agent.gguf")) as server:
        yield server
