"""A loopback server that stands in for outside services.

`https://host/path` is served at `/host/path`, and `mirror.policy(host, ...)` is the policy that sends requests there.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Seen:
    method: str
    host: str
    path: str
    """As sent, still percent-encoded."""
    params: dict
    headers: dict
    body: bytes
    handler: BaseHTTPRequestHandler = field(repr=False)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))


@dataclass
class Answer:
    body: bytes | str | Path | dict | list = b""
    status: int = 200
    headers: dict = field(default_factory=dict)

    def content(self):
        if isinstance(self.body, Path):
            return self.body.read_bytes()
        if isinstance(self.body, dict | list):
            return json.dumps(self.body).encode()
        return self.body.encode() if isinstance(self.body, str) else self.body


class Mirror:
    def __init__(self):
        self.requests = []
        self._routes = []
        mirror = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                with suppress(ConnectionError):
                    mirror._answer(self)

            do_GET = do_POST = do_HEAD = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def serve(self, url, body=b"", status=200, headers=None):
        """Answer `url`; the latest matching route wins, and anything unrouted is a 404.

        A request matches if it has the URL's query parameters, among others; a path ending in `*` matches any rest.
        `body` may be a function of the `Seen` request. It returns an `Answer` or a body, or None once it has itself
        written to `seen.handler`, to cut or stall a reply.
        """
        parts = urlsplit(url)
        reply = body if callable(body) else lambda _: Answer(body, status, headers or {})
        self._routes.insert(0, (parts.netloc, unquote(parts.path), dict(parse_qsl(parts.query)), reply))

    def policy(self, *hosts):
        """Mirrors for `hosts` and for every host routed so far."""
        every = {*hosts, *(route[0] for route in self._routes)}
        return {"network": {"mirrors": {f"https://{host}": f"{self.url}/{host}" for host in sorted(every)}}}

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, handler):
        parts = urlsplit(handler.path)
        host, slash, path = parts.path[1:].partition("/")
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in handler.headers.items()}
        params = dict(parse_qsl(parts.query, keep_blank_values=True))
        seen = Seen(handler.command, host, slash + path, params, headers, body, handler)
        self.requests.append(seen)
        answer = self._route(seen)
        if answer is None:
            return
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        content = answer.content()
        handler.send_response(answer.status)
        for name, value in {"Content-Length": len(content), **answer.headers}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        if seen.method != "HEAD":
            handler.wfile.write(content)

    def _route(self, seen):
        asked = unquote(seen.path)
        for host, path, params, reply in self._routes:
            same_path = asked.startswith(path[:-1]) if path.endswith("*") else asked == path
            if host == seen.host and same_path and params.items() <= seen.params.items():
                return reply(seen)
        return Answer("Not found", 404)
