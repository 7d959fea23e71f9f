"""Messages for people. They go to standard error, so that standard output holds only results."""

import os
import re
import sys
from collections.abc import Mapping
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Escape control characters, so that a user's text cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def note(message: str) -> None:
    """Say something once per job: of several ranks, only the first speaks."""
    if os.environ.get("RANK", os.environ.get("MS_NODE_ID", "0")) == "0":
        say(message)


def say(message: str) -> None:
    """Ctrl-C also ends the `tee` that reads our messages, and that must not stop a checkpoint."""
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except BrokenPipeError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send the rest of a stream whose reader has left to nowhere, or Python complains at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(message: str) -> None:
    note(f"warning: {message}")


def chose(what: str, choice: object, flag: str, reason: str = "") -> None:
    """Report a choice that the program made, with the flag that changes it."""
    because = f", {reason}" if reason else ""
    note(f"{what}: {choice}{because} (change with {flag})")


def format_metrics(metrics: Mapping[str, float | None]) -> str:
    return "  ".join(f"{name} {format_score(value)}" for name, value in metrics.items())


def format_score(value: float | None) -> str:
    return "undefined" if value is None or value != value else f"{value:.4f}"
