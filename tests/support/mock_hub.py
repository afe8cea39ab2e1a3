"""A model hub on loopback with one repository, and the faults that real ones have."""

import hashlib
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

REPOSITORY = "owner/repo"
PAGE = 3  # entries in each page of a listing


@dataclass
class Request:
    method: str
    path: str
    authorization: str | None
    first_byte: int


class MockHub(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files: dict[str, bytes] = {}
        self.requests: list[Request] = []
        self.token: str | None = None  # that every request must carry
        self.storage: MockHub | None = None  # where downloads are redirected
        self.served: dict[str, bytes] = {}  # sent in place of the listed bytes
        self.listed_oid: str | None = None
        self.bytes_per_answer: int | None = None  # then the connection breaks
        self.stop_at: int | None = None  # the offset that no answer gets past
        self.ignores_ranges = False
        self.open = threading.Event()  # downloads wait for it
        self.open.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self) -> None:
        self.open.set()
        self.shutdown()
        self.server_close()

    @property
    def commit(self) -> str:
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()

    def downloads(self) -> list[Request]:
        return [r for r in self.requests if r.method == "GET" and "/resolve/" in r.path]

    def oid(self, path: str) -> str:
        data = self.files[path]
        if is_large(path):
            return self.listed_oid or hashlib.sha256(data).hexdigest()
        return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()

    def entry(self, path: str) -> dict[str, Any]:
        size = len(self.files[path])
        entry = {"type": "file", "path": path, "size": size, "oid": self.oid(path)}
        if is_large(path):
            entry |= {"oid": "0" * 40, "lfs": {"oid": self.oid(path), "size": size, "pointerSize": 134}}
        return entry


def is_large(path: str) -> bool:
    return path.endswith((".gguf", ".safetensors"))


class Handler(BaseHTTPRequestHandler):
    server: MockHub

    def handle(self) -> None:
        with suppress(ConnectionError):  # some tests stop hearth in the middle of a download
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def answer(self, status: int, body: bytes = b"", sent: int | None = None, **headers: str) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content_Length": str(len(body))}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def do_GET(self) -> None:
        hub, url = self.server, urlsplit(self.path)
        path = unquote(url.path)
        first = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        hub.requests.append(Request(self.command, path, self.headers.get("Authorization"), first))
        name = path.split("/", 5)[-1]

        if hub.token and self.headers.get("Authorization") != f"Bearer {hub.token}":
            self.answer(401)
        elif path == f"/api/models/{REPOSITORY}/revision/main":
            self.answer(200, json.dumps({"id": REPOSITORY, "sha": hub.commit}).encode())
        elif path == f"/api/models/{REPOSITORY}/tree/{hub.commit}":
            self.list_files(int(parse_qs(url.query).get("cursor", ["0"])[0]))
        elif not path.startswith(f"/{REPOSITORY}/resolve/") or name not in hub.files:
            self.answer(404)
        elif hub.storage:
            self.answer(302, Location=hub.storage.url + self.path)
        else:
            self.send_file(name, 0 if hub.ignores_ranges else first)

    do_HEAD = do_GET

    def list_files(self, start: int) -> None:
        hub = self.server
        entries = [hub.entry(path) for path in hub.files]
        following = (
            f"{(hub.storage or hub).url}{urlsplit(self.path).path}?recursive=true&cursor={start + PAGE}"
        )
        link = {"Link": f'<{following}>; rel="next"'} if start + PAGE < len(entries) else {}
        self.answer(200, json.dumps(entries[start : start + PAGE]).encode(), None, **link)

    def send_file(self, name: str, first: int) -> None:
        hub = self.server
        hub.open.wait()
        data = hub.served.get(name, hub.files[name])
        headers = {"ETag": f'"{hub.oid(name)}"', "X_Repo_Commit": hub.commit}
        if first:
            headers["Content_Range"] = f"bytes {first}-{len(data) - 1}/{len(data)}"
        sent = hub.bytes_per_answer if hub.stop_at is None else hub.stop_at - first
        self.answer(206 if first else 200, data[first:], sent, **headers)
