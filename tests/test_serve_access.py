"""Who may use the server, and what it does with connections that misbehave."""

import json
import resource
import select
from contextlib import ExitStack, closing

import pytest

from support.mock_hub import REPOSITORY, MockHub
from support.program import PATIENCE, refusal
from support.server import CHAT, chat, wait_until

ENDLESS = chat(stream=True, ignore_eos=True)


def exchange(server, request: bytes) -> bytes:
    """All that the server says until it closes the connection."""
    with server.connect() as link:
        link.sendall(request)
        return link.makefile("rb").read()


def test_foreign_pages_are_refused_with_the_flag_that_allows_them(agent, serve, scripted):
    for headers, flag in [
        ({"Origin": "https://other.invalid"}, "--cors-origins"),
        ({"Origin": "http://localhost.other.invalid"}, "--cors-origins"),
        ({"Origin": "null"}, "--cors-origins"),
        ({"Host": "127.0.0.1.other.invalid"}, "--allowed-hosts"),
    ]:
        status, reply = agent.call(CHAT, chat(), **headers)
        assert status == 403 and flag in reply["error"]["message"]
    agent.ok(CHAT, chat(), Origin="http://localhost:3000", Host="[::1]:8080")

    server = serve(
        "-m", scripted("hi"), "--cors-origins", "https://A.invalid/", "--allowed-hosts", "b.invalid"
    )
    server.ok(CHAT, chat(), Host="b.invalid:1")
    asked = {"Origin": "https://a.invalid", "Access_Control_Request_Headers": "x-api-key"}
    with closing(server.send(CHAT, method="OPTIONS", **asked)) as link:
        reply = link.getresponse()
        assert (reply.status, reply.getheader("Access-Control-Allow-Origin")) == (204, "https://a.invalid")
        assert reply.getheader("Access-Control-Allow-Headers") == "x-api-key"


def test_keys_guard_the_models_and_part_the_cache(serve, scripted, tmp_path):
    keys = tmp_path / "my keys.txt"
    keys.write_bytes(b"\xef\xbb\xbfsecond\r\n\r\n# a comment\r\n")
    server = serve("-m", scripted("hi"), "--api-key", "first", "--api-key-file", keys)
    for headers in ({}, {"Authorization": "Bearer firs"}, {"X_Api_Key": ""}, {"X_Api_Key": "# a comment"}):
        assert server.call(CHAT, chat(), **headers)[1]["error"]["type"] == "authentication_error"
    assert [server.call(path)[0] for path in ("/props", "/metrics", "/v1/metrics")] == [401] * 3
    assert [server.call(path)[0] for path in ("/health", "/v1/models", "/")] == [200] * 3
    senders = [{"Authorization": "Bearer first"}, {"X_Api_Key": "second"}, {"X_Api_Key": "first"}]
    cached = [server.ok(CHAT, chat(), **headers)["timings"]["cache_n"] for headers in senders]
    assert cached[:2] == [0, 0] and cached[2] > 0


def test_it_does_not_start_in_a_wrong_state(agent, scripted, tmp_path):
    (tmp_path / "keys").write_text("\n")
    model = scripted("hi")
    for arguments, cause in [
        (["-m", model, "--api-key", ""], "has no key"),
        (["-m", model, "--api-key-file", tmp_path / "keys"], "has no key"),
        (["-m", model, "--port", agent.port], "cannot listen"),
        (["-m", model, "--port", 70000], "--port"),
        (["-m", model, "-m", model], "two models are named"),
        (["-m", tmp_path / "absent.gguf"], "absent.gguf"),
        (["--models-dir", tmp_path / "absent"], "--models-dir"),
    ]:
        assert cause in refusal("serve", "--port", 0, *arguments)


@pytest.mark.parametrize(("excess", "status"), [(0, b"200"), (1, b"431")])
def test_header_limit(agent, excess, status):
    head = b"GET /health HTTP/1.1\r\nConnection: close\r\n" + b"A: %b\r\n" % (b"a" * 30000) + b"B: "
    assert exchange(agent, head.ljust(65536 - 4 + excess, b"b") + b"\r\n\r\n")[9:12] == status


@pytest.mark.parametrize(("excess", "status"), [(0, 200), (1, 413)])
def test_body_limit(agent, excess, status):
    assert agent.call(CHAT, json.dumps(chat()).encode().ljust((64 << 20) + excess))[0] == status


def test_connection_limit(serve, scripted):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most_files < 4200:
        pytest.skip("this system allows too few open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    server = serve("-m", scripted("hi"))
    with ExitStack() as stack:
        for _ in range(4095):
            stack.enter_context(server.connect())
        assert stack.enter_context(closing(server.send("/health"))).getresponse().status == 200
        assert server.call("/health")[0] == 429
    wait_until(lambda: server.call("/health")[0] == 200)


@pytest.mark.full
def test_limit_on_bodies_in_flight(serve, scripted):
    server = serve("-m", scripted("hi"))
    unfinished = b"POST /completion HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (64 << 20) + bytes(
        (64 << 20) - 1
    )
    with ExitStack() as stack:
        links = [stack.enter_context(server.connect()) for _ in range(17)]
        for link in links:
            link.sendall(unfinished)
        refused = select.select(links, [], [], PATIENCE)[0][0]
        assert refused.recv(12) == b"HTTP/1.1 429"
    wait_until(lambda: server.call(CHAT, chat())[0] == 200)


@pytest.mark.full
def test_waiting_streams_are_kept_alive_and_unfinished_headers_are_not(serve, scripted):
    server = serve("-m", scripted("hi", context=1 << 20), "-np", 1)
    signs = {
        CHAT: b":\n",
        "/v1/messages": b"event: ping\n",
        "/v1/responses": b"event: response.in_progress\n",
    }
    with ExitStack() as stack:
        busy = stack.enter_context(closing(server.send(CHAT, ENDLESS | {"stream": False})))
        wait_until(lambda: server.metric("requests_processing") == 1)
        links = [stack.enter_context(closing(server.send(path, ENDLESS | {"input": "a"}))) for path in signs]
        for link, sign in zip(links, signs.values(), strict=True):
            found = (line for line in link.getresponse() if line == sign)
            assert next(found) == next(found)
        busy.close()
    assert exchange(server, b"GET / HTTP/1.1\r\n") == b""


def test_forms_of_http(agent):
    assert b"not valid HTTP" in exchange(agent, b"hello\r\n\r\n")
    assert exchange(agent, b"HEAD / HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\n")
    body = json.dumps(chat(stream=True)).encode()
    post = b"POST /v1/chat/completions HTTP/1.%d\r\n%b\r\n\r\n%b"
    assert exchange(agent, post % (0, b"Content-Length: %d" % len(body), body)).endswith(b"data: [DONE]\n\n")
    chunks = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    first = post % (1, b"Expect: 100-continue\r\nTransfer-Encoding: chunked", chunks)
    both = exchange(agent, first + b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n")
    assert both.startswith(b"HTTP/1.1 100 ") and b"[DONE]" in both and both.endswith(b'{"status":"ok"}')


def test_an_idle_connection_is_closed(serve, scripted):
    assert exchange(serve("-m", scripted("hi"), "--timeout", 1), b"") == b""


def test_a_client_that_does_not_read_is_dropped(serve, scripted):
    server = serve("-m", scripted("hi", context=1 << 20))
    with closing(server.send(CHAT, ENDLESS | {"top_logprobs": 20})):
        wait_until(lambda: "cancelled" in server.log)
        server.ok(CHAT, chat())


@pytest.mark.parametrize("stream", [False, True])
def test_leaving_cancels_the_work_and_keeps_the_prompt(serve, scripted, stream):
    server = serve("-m", scripted("hi", context=1 << 20))
    with closing(server.send(CHAT, ENDLESS | {"stream": stream})):
        wait_until(lambda: server.metric("n_decode_total") > 2)
    wait_until(lambda: "cancelled" in server.log)
    assert server.ok(CHAT, chat())["timings"]["prompt_n"] == 1


def test_a_queued_stream_opens_at_once_and_learns_of_a_shutdown(serve, scripted):
    server = serve("-m", scripted("hi", context=1 << 20), "-np", 1)
    with closing(server.send(CHAT, ENDLESS | {"stream": False})) as busy:
        wait_until(lambda: server.metric("requests_processing") == 1)
        with closing(server.send("/v1/messages", ENDLESS)) as queued:
            reply = queued.getresponse()
            assert server.ok("/v1/messages/count_tokens", chat())["input_tokens"] > 0
            server.stop()
            assert b"event: error" in reply.read()
        assert busy.getresponse().status == 503


def test_it_listens_while_the_model_loads(serve, monkeypatch):
    hub = MockHub()
    hub.files["model.gguf"] = b"never sent"
    hub.open.clear()
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    server = serve("-hf", REPOSITORY, until="listening")
    wait_until(hub.downloads)
    assert [server.call("/health")[0], server.call(CHAT, chat())[0]] == [503, 503]
    server.stop()
    hub.stop()
