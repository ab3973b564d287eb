"""uvicorn's protocols, with the limits that it lacks and a way to send frames that are already encoded."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame, Opcode

from oracle_mcp.server.runtime.limits import HEAD_BYTES, REQUEST_SECONDS

ENCODED = "oracle.websocket.encoded"
"""An ASGI message whose `bytes` are whole frames from `encode`."""


def encode(text: str) -> bytes:
    """A server's frames are not masked, so the same bytes do for every socket."""
    return Frame(Opcode.TEXT, text.encode(errors="replace")).serialize(mask=False)


class Http(HttpToolsProtocol):
    """Bounds the size of a request's head and the time that it takes, since it precedes any credential."""

    _head_bytes: int | None = 0
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(REQUEST_SECONDS, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is None:
            super().data_received(data)
            return
        room = HEAD_BYTES - self._head_bytes
        self._head_bytes += min(len(data), room) or 1
        super().data_received(data[:room])
        if self.transport.is_closing():
            return
        if self._head_bytes and self._head_bytes >= HEAD_BYTES:
            self.send_400_response(f"The request's line and headers are longer than {HEAD_BYTES:,} bytes.")
        elif len(data) > room and self.transport.get_protocol() is self:
            self.data_received(data[room:])
        elif self._head_bytes and self._timer is None:
            self._timer = self.loop.call_later(REQUEST_SECONDS, self.transport.abort)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_timer()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None


class WebSocket(WebSocketsSansIOProtocol):
    async def send(self, message: Any) -> None:
        if message["type"] == "websocket.close" and self.handshake_complete and not self.writable.is_set():
            # A reader that has stalled would never let the closing frame through.
            self.transport.abort()
        elif message["type"] != ENCODED:
            await super().send(message)
        else:
            await self.writable.wait()
            if self.disconnected or self.close_sent or self.transport.is_closing():
                raise ClientDisconnected
            self.transport.write(message["bytes"])

    def keepalive_timeout(self) -> None:
        super().keepalive_timeout()
        self.transport.abort()

    def shutdown(self) -> None:
        super().shutdown()
        if self.transport.get_write_buffer_size():
            self.transport.abort()
