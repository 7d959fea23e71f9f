"""Close the connections that uvicorn leaves open for ever.

Its only timer runs between requests. A client that sends nothing, stops in the middle of a request
or does not read its answer would keep a socket, and hold up the server's end.
"""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol


class Connection(H11Protocol):
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._restart_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._restart_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self in self.connections:
            unsent = self.transport.get_write_buffer_size()
            self._timer = self.loop.call_later(self.timeout_keep_alive, self._expire, unsent)

    def _expire(self, unsent_before: int) -> None:
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        waits_for_model = cycle and not (cycle.more_body or cycle.response_complete or unsent)
        if waits_for_model or unsent < unsent_before:
            self._restart_timer()
        else:
            self.transport.abort()
