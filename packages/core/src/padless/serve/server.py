"""Listen, and run the model until a signal says stop.

The model stays on the thread that loaded it, because CUDA and Ascend keep their current device
by thread. HTTP runs on a second thread.
"""

import asyncio
import errno
import ipaddress
import os
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import FrameType
from typing import Protocol

import uvicorn
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits
from uvicorn.protocols.http.h11_impl import H11Protocol

from padless.errors import UserError
from padless.models.policy import Policy
from padless.models.predictor import Predictor
from padless.notices import warn
from padless.serve.app import create_app
from padless.serve.batcher import Batcher

_GRACE_SECONDS = 10
_LAST_ANSWERS_SECONDS = 0.3
_BACKLOG = 2048
# Longer than the pools of clients and proxies keep a connection, so that they close it first.
# A client that stalls gets as long.
_KEEP_ALIVE_SECONDS = 75


def claim_port(host: str, port: int) -> socket.socket:
    """Bind a socket without listening yet, so that a busy port shows before a slow model loads."""
    if not 0 <= port <= 65535:
        raise UserError(f"--port {port} is not a port. Give 1 to 65535, or 0 for any free one.")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UserError(f"--host {host} is not an address. Give 127.0.0.1 or 0.0.0.0.") from None
    # With the protocol named, asyncio turns off Nagle's algorithm and its 40 ms stalls.
    family, kind, protocol, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    with _explained(host, port):
        listener = socket.socket(family, kind, protocol)
        try:
            if os.name != "nt":  # where it would let two servers share a port
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    return listener


def listen(listener: socket.socket) -> str:
    """Start to accept connections, and return the address for them."""
    host, port = listener.getsockname()[:2]
    with _explained(host, port):
        listener.listen(_BACKLOG)
    address = ipaddress.ip_address(host)
    if not address.is_loopback:
        warn(f"--host {host} lets other machines in, and the server asks for no password.")
    if address.is_unspecified:
        host = "127.0.0.1" if address.version == 4 else "::1"
    return f"http://[{host}]:{port}" if address.version == 6 else f"http://{host}:{port}"


class Worker(Protocol):
    """What runs the model beside HTTP."""

    def work(self) -> None:
        """Return only after `close`."""

    def close(self) -> None: ...

    def abandon(self) -> None:
        """Give up the work that requests still wait for."""


class _Uvicorn(uvicorn.Server):
    """uvicorn's own time limit ends each request with a traceback, and leaves its work queued."""

    def __init__(self, config: uvicorn.Config, worker: Worker) -> None:
        super().__init__(config)
        self._worker = worker

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        loop = asyncio.get_running_loop()
        loop.call_later(_GRACE_SECONDS, self._worker.abandon)
        loop.call_later(_GRACE_SECONDS + _LAST_ANSWERS_SECONDS, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class Server:
    def __init__(self, app: ASGIApp, worker: Worker) -> None:
        config = uvicorn.Config(
            app,
            http=Connection,
            log_level="warning",
            access_log=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        self._server, self._worker = _Uvicorn(config, worker), worker

    def run(self, listener: socket.socket) -> None:
        """Serve until `stop` is called. Requests under way then get ten more seconds."""
        with ThreadPoolExecutor(1, "http") as pool:
            serving = pool.submit(self._server.run, [listener])
            serving.add_done_callback(lambda _: self._worker.close())
            try:
                self._worker.work()
            except BaseException:
                self._server.should_exit = self._server.force_exit = True
                raise
            serving.result()

    def stop(self) -> None:
        self._server.should_exit = True


class Service(Server):
    """The server of `POST /predict`."""

    def __init__(self, predictor: Predictor, name: str, policy: Policy | None = None) -> None:
        (policy or Policy()).check(predictor)
        # Compile and allocate now, so that the first request is as quick as the rest.
        predictor.predict(predictor.head.schema.trial_inputs(["warm up"]))
        self.batcher = Batcher(predictor)
        super().__init__(create_app(self.batcher, name, policy), self.batcher)

    def run(self, listener: socket.socket) -> None:
        # NumPy's products are small here, and its threads would only get in the network's way.
        with threadpool_limits(1, "blas"):
            super().run(listener)


@contextmanager
def stopped_by_signals(service: Server) -> Iterator[None]:
    """Stop the service on SIGTERM or Ctrl-C. Ctrl-C then raises, and a second one does at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []

    def stop(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and received:
            raise KeyboardInterrupt("Stopped.")
        received.append(number)
        service.stop()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if signal.SIGINT in received:
        raise KeyboardInterrupt("Stopped.")


@contextmanager
def _explained(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is in use. Choose another with --port; --port 0 takes any free one."
            ) from None
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Give an address of this "
            "machine as --host, and a --port above 1023."
        ) from None


class Connection(H11Protocol):
    """An HTTP connection that is closed when its client stalls.

    uvicorn's only timer runs between requests. A client that sends nothing, stops in the middle of
    a request or does not read its answer would keep a socket, and delay the shutdown.
    """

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
