"""A small HTTP server on loopback, for stand-ins of outside services."""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

HANG = object()
"""A reply that never comes."""


@dataclass
class Reply:
    body: object = b""
    """Bytes, text, or what becomes JSON. A function gives the pieces of a body of unknown length."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    target: str
    headers: object
    data: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.data)


class StandIn:
    """`replies` maps a path to a reply, a list of them in turn, or a function of the request."""

    def __init__(self, tls=None):
        self.replies, self.requests = {}, []
        self.closing = threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.port = self._http.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def usual(self, request):
        return Reply({"message": "Not Found"}, 404)

    def seen(self, path):
        return [request for request in self.requests if request.path == path]

    def reply_to(self, request):
        self.requests.append(request)
        reply = self.replies.get(request.path, self.usual)
        if isinstance(reply, list):
            reply = reply.pop(0) if reply else self.usual
        reply = reply(request) if callable(reply) else reply
        return reply if reply is HANG or isinstance(reply, Reply) else Reply(reply)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def server_bind(self):
        # The usual one looks this machine's name up.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _serve(self):
        owner = self.server.owner
        data = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        while self.headers["Transfer-Encoding"] == "chunked":
            size = int(self.rfile.readline(), 16)
            data += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        reply = owner.reply_to(Seen(self.command, self.path, self.headers, data))
        if reply is HANG:
            owner.closing.wait()
            return
        body, headers = reply.body, {"Content-Type": "application/json"}
        if not callable(body):
            text = body if isinstance(body, bytes | str) else json.dumps(body)
            body = text if isinstance(text, bytes) else text.encode()
            headers["Content-Length"] = len(body)
        with contextlib.suppress(OSError):
            self.send_response(reply.status)
            for name, value in (headers | reply.headers).items():
                if value is not None:
                    self.send_header(name, str(value))
            self.end_headers()
            for piece in body(self.connection) if callable(body) else [body]:
                self.wfile.write(piece)

    do_GET = do_POST = do_CONNECT = _serve


def keep_to_loopback(monkeypatch):
    """Whatever goes wrong in the code under test, no other name is looked up and no other host reached."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *args, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"A test must not reach {host}."
        return look_up(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


def faults(error_body):
    """The ways in which any service can fail, each with the code that it must get."""
    return [
        pytest.param(Reply(error_body, 401), "ORACLE_PROVIDER_AUTH", id="401"),
        pytest.param(Reply(error_body, 429, {"Retry-After": "7"}), "ORACLE_PROVIDER_RATE_LIMITED", id="429"),
        pytest.param(Reply("<html>Bad gateway</html>", 502), "ORACLE_PROVIDER_FAILED", id="5xx"),
        pytest.param(HANG, "ORACLE_PROVIDER_TIMEOUT", id="time-out"),
        pytest.param(Reply(b""), "ORACLE_EMPTY_RESPONSE", id="empty"),
        pytest.param(Reply(b'{"data": ['), "ORACLE_RESPONSE_MALFORMED", id="malformed"),
        pytest.param(Reply({"unexpected": 1}), "ORACLE_RESPONSE_MALFORMED", id="wrong-shape"),
    ]
