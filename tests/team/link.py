"""A link between an agent and its Runtime that can lose answers, be cut, or speak TLS."""

import socket
import ssl
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Link(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url, tls=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.tls = ("127.0.0.1", urlsplit(url).port), tls
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_address[1]}"
        self.answers_to_lose = self.turned_away = 0
        self.is_cut = False
        self.sockets = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        self.is_cut = True
        _hang_up(*self.sockets)


class _Relay(BaseRequestHandler):
    def handle(self):
        link = self.server
        with suppress(OSError, ssl.SSLError):
            near = link.tls.wrap_socket(self.request, server_side=True) if link.tls else self.request
            with near, socket.create_connection(link.target) as far:
                link.sockets.append(near)
                if link.is_cut:
                    link.turned_away += 1
                    return
                threading.Thread(target=_pass_on, args=[near, far], daemon=True).start()
                while data := far.recv(65536):
                    if link.answers_to_lose:
                        link.answers_to_lose -= 1
                        break
                    near.sendall(data)
                _hang_up(near, far)


def _pass_on(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    _hang_up(sink)


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
