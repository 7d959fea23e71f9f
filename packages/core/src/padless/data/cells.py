"""What one cell holds, whichever format it came from."""

import datetime
import json
import math
import re
import unicodedata
from decimal import Decimal

SPREADSHEET_ERRORS = ("#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!")

_NUMBER = re.compile(r"[-+]?(\d{1,300}([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,3})?")
_CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*([AP]M|Z|[-+]\d\d:?\d\d|[A-Z]{3})?"
_MONTH = r"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|(\w{{3}},? )?{_MONTH} \d\d?(,? \d{{4}})?)"
    rf"([ T]*{_CLOCK}( \d{{4}})?)?|{_CLOCK}|\d{{4}}[-年][01]\d月?"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_IDEOGRAPH = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]")
_NO_VALUE = frozenset({"na", "n/a", "nan", "null", "none", "inf", "-inf", "infinity", "-", "?"})


def as_text(cell: object) -> str:
    """The cell as a model should see it: trimmed, with one form of accent, space and line end."""
    text = cell if type(cell) is str else _spelled(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).lstrip("\ufeff").replace("\xa0", " ")
        # Half an emoji, as cut-off tweets have in JSON, would crash a tokenizer.
        if _SURROGATE.search(text):
            text = _SURROGATE.sub("\ufffd", text)
    if "\r" in text or "\0" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return text.strip()


def as_number(text: str) -> float | None:
    """The finite number that a text spells, with a decimal point or a decimal comma."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if not _NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def is_date(text: str) -> bool:
    return len(text) <= 40 and _DATE.fullmatch(text) is not None


def means_no_number(text: str) -> bool:
    """Whether a word in a column of numbers stands for a missing value."""
    return text.casefold() in _NO_VALUE or text in SPREADSHEET_ERRORS


def length(text: str) -> int:
    """A length that compares across scripts: an ideograph says as much as three letters."""
    return len(text) if text.isascii() else len(text) + 2 * len(_IDEOGRAPH.findall(text[:500]))


def _spelled(cell: object) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return "true" if cell else "false"
        case float() | Decimal():
            return "" if math.isnan(cell) else str(cell).removesuffix(".0")
        case bytes():
            return cell.decode(errors="replace")
        case datetime.date():
            return cell.isoformat()
        case list() | tuple() if all(isinstance(word, str) for word in cell):
            return " ".join(cell)
        case list() | tuple() | dict():
            return json.dumps(cell, ensure_ascii=False, default=str, skipkeys=True)
        case _:
            return str(cell)


_FLAGS = {"0": False, "1": True, "false": False, "true": True, "no": False, "yes": True}
_FLAGS |= {"否": False, "是": True, "n": False, "y": True, "0.0": False, "1.0": True}


def as_flag(text: str) -> bool | None:
    return _FLAGS.get(text.casefold())
