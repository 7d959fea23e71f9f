"""Let Ctrl-C and SIGTERM wait for the end of the update, so that it can be saved."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from padless.notices import note

# `uv run` and launchers pass on a signal that the terminal has already sent to the whole group.
_ECHO_SECONDS = 1.0


@contextmanager
def deferred_interrupts() -> Iterator[Callable[[], bool]]:
    """Yield a function that tells whether a signal came. A second one interrupts at once."""
    received: list[float] = []

    def handle(*_: object) -> None:
        if not received:
            received.append(time.monotonic())
            note("Saving a checkpoint after this step. Press Ctrl-C again to stop without it.")
        elif time.monotonic() - received[0] > _ECHO_SECONDS:
            raise KeyboardInterrupt

    with handling(handle):
        yield lambda: bool(received)


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """Let SIGTERM unwind a command as Ctrl-C does, so that no half-written file stays.

    Not in a launcher's rank: while it waits for a peer that has died, no Python handler runs.
    """
    raised_at = -float("inf")

    def handle(*_: object) -> None:
        nonlocal raised_at
        if time.monotonic() - raised_at > _ECHO_SECONDS:
            raised_at = time.monotonic()
            raise KeyboardInterrupt

    is_rank = "RANK" in os.environ or "MS_ROLE" in os.environ
    with handling(handle, () if is_rank else (signal.SIGTERM,)):
        yield


@contextmanager
def handling(
    handler: Callable[..., None], numbers: Sequence[int] = (signal.SIGINT, signal.SIGTERM)
) -> Iterator[None]:
    """Send signals to `handler`. Only the main thread can; elsewhere it does nothing."""
    main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if main}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)
