"""Messages for people, through the logger `padless`.

It writes to standard error, so that standard output holds only results. Choices and progress have
the level INFO, and warnings WARNING.
"""

import logging
import os
import re
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FIRST_WAIT_SECONDS, _NEXT_WAIT_SECONDS = 4.0, 10.0
_waits: list[threading.Event] = []

_SECONDS_BETWEEN_LINES = 15


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno == logging.WARNING else "") + self.format(record))


logger = logging.getLogger("padless")
logger.setLevel(logger.level or logging.INFO)
if not logger.handlers:
    logger.addHandler(_StandardError())
    logger.propagate = False  # or a program that also logs would show each message twice


def printable(text: str) -> str:
    """Escape control characters, so that a user's text cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def note(message: str, level: int = logging.INFO) -> None:
    """Log a message once per job: of several ranks, only the first does."""
    if os.environ.get("RANK", os.environ.get("MS_NODE_ID", "0")) == "0":
        logger.log(level, message)


def say(message: str) -> None:
    """Print to standard error, even if its reader has gone."""
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except BrokenPipeError:  # Ctrl-C also ends a `tee`, and that must not stop a checkpoint
        discard(sys.stderr)
    except RuntimeError:  # from a signal's handler, which ran in the middle of another line
        os.write(sys.stderr.fileno(), f"{printable(message)}\n".encode(errors="backslashreplace"))


def discard(stream: TextIO) -> None:
    """Redirect a stream whose reader has gone to the null device, or Python complains at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(message: str) -> None:
    note(message, logging.WARNING)


def shows_bars() -> bool:
    return sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)


@contextmanager
def silenced(below: int = logging.ERROR) -> Iterator[None]:
    level = logger.level
    logger.setLevel(max(level, below))
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def waiting(what: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Report slow work from time to time, with the rows counted so far. Quick work is silent.

    A thread prints, since much of the work is one call of a library. Of nested waits, only the
    innermost is reported.
    """
    over, began, done = threading.Event(), time.monotonic(), 0

    def advance(rows: int) -> None:
        nonlocal done
        done += rows

    def report() -> None:
        pause = _FIRST_WAIT_SECONDS
        while not over.wait(pause):
            if _waits[-1:] == [over]:
                rows = f"{done:,}{f' of {total:,}' if total else ''} rows, " if done else ""
                note(f"{what}: {rows}{time.monotonic() - began:.0f} s so far")
                pause = _NEXT_WAIT_SECONDS

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    _waits.append(over)
    try:
        yield advance
    finally:
        _waits.remove(over)
        over.set()
        reporter.join()


def chose(what: str, choice: object, flag: str, reason: str = "") -> None:
    """Report a choice that the program made, with the flag that changes it."""
    because = f", {reason}" if reason else ""
    note(f"{what}: {choice}{because} (change with {flag})")


def command_line(package: str, *arguments: str) -> str:
    """A command of a package, named by itself or by its program, as the user's shell needs it."""
    words = [package.replace("_", "-"), *arguments]
    if "UV_RUN_RECURSION_DEPTH" in os.environ:
        words = ["uv", "run", "--package", package.replace("-", "_"), *words]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def format_metrics(metrics: Mapping[str, float | None]) -> str:
    return "  ".join(f"{name} {format_score(value)}" for name, value in metrics.items())


def format_score(value: float | None) -> str:
    if value is None or value != value:
        return "undefined"
    return f"{value:.4f}" if abs(value) < 1e9 else f"{value:.4e}"


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal, or a line now and then. Yields a function for the amount done."""
    if not shows_bars():
        note(title)
        last = time.monotonic()

        def log(done: int) -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                note(f"{title}: {done / max(total, 1):.0%}")

        yield log
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # With no thread to refresh the bar, workers can be forked while it shows.
    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task = bar.add_task(escape(printable(title)), total=total)
        yield lambda done: bar.update(task, completed=done, refresh=True)
