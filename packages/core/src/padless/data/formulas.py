"""The cells of a CSV file that a spreadsheet would run, and the apostrophe that stops it."""

import re

_START = re.compile(r"\s*[-=+@]")
# A number, a lone `=`, or signs with nothing to compute on: `+`, `--`, `+/-`.
_HARMLESS = re.compile(r"[-+][\d.,]+([eE][-+]?\d+)?%?|=|[-+@][-+=@/*<>.!?\s]*")


def is_formula(text: str) -> bool:
    return _START.match(text) is not None and _HARMLESS.fullmatch(text.strip()) is None


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and is_formula(text[1:]) else text
