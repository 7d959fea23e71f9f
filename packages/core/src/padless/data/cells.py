"""What one cell holds, whichever format it came from."""

import datetime
import json
import math
import re
import unicodedata
from decimal import Decimal

# Excel's, Google Sheets' and LibreOffice's. Then Excel's in German, French, Spanish, Portuguese,
# Italian, Dutch, the Nordic languages, Polish, Czech, Hungarian, Turkish and Russian.
_ERRORS = """
    #N/A #VALUE! #REF! #DIV/0! #NAME? #NUM! #NULL! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT!
    #BUSY! #UNKNOWN! #PYTHON! #EXTERNAL! #TIMEOUT! #GETTING_DATA #ERROR!
    #NV #WERT! #BEZUG! #ZAHL! #ÜBERLAUF! #KALK!
    #VALEUR! #NOM? #NOMBRE! #NUL! #EPARS! #PROPAGATION!
    #N/D #¡VALOR! #¡REF! #¡DIV/0! #¿NOMBRE? #¡NUM! #¡NULO! #¡DESBORDAMIENTO!
    #VALOR! #NOME? #NÚM! #NULO! #DESPEJAR!
    #VALORE! #RIF! #NULLO! #ESPANSIONE!
    #N/B #WAARDE! #VERW! #DEEL/0! #DELING.DOOR.0! #NAAM? #GETAL! #LEEG! #OVERLOOP!
    #SAKNAS! #VÄRDEFEL! #REFERENS! #DIVISION/0! #NAMN? #OGILTIGT! #I/T #VÆRDI! #VERDI! #NAVN?
    #REFERENCE! #PUUTTUU! #ARVO! #VIITTAUS! #JAKO/0! #NIMI? #LUKU!
    #N/D! #ARG! #ADR! #DZIEL/0! #NAZWA? #LICZBA!
    #NENÍ_K_DISPOZICI #HODNOTA! #ODKAZ! #DĚLENÍ_NULOU! #NÁZEV? #ČÍSLO!
    #HIÁNYZIK #ÉRTÉK! #HIV! #ZÉRÓOSZTÓ! #NÉV? #SZÁM!
    #YOK #DEĞER! #BAŞV! #SAYI/0! #AD? #SAYI! #BOŞ!
    #Н/Д #ЗНАЧ! #ССЫЛКА! #ДЕЛ/0! #ИМЯ? #ЧИСЛО! #ПУСТО! #ПЕРЕНОС! #ВЫЧИСЛ!
    #溢出!
"""
SPREADSHEET_ERRORS = frozenset((*_ERRORS.split(), *(f"Err:{code}" for code in range(501, 541))))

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

_FORMULA_START = re.compile(r"\s*[-=+@]")
# A number, a lone `=`, or signs with nothing to compute on: `+`, `--`, `+/-`.
_HARMLESS = re.compile(r"[-+][\d.,]+([eE][-+]?\d+)?%?|=|[-+@][-+=@/*<>.!?\s]*")


def as_text(cell: object) -> str:
    """The cell as a model should see it. A spreadsheet's error is an empty cell."""
    text = _normalized(cell)
    return "" if len(text) < 20 and text in SPREADSHEET_ERRORS else text


def error_in(cell: object) -> str | None:
    """The spreadsheet's error that the cell holds, alone or in a list, to name in a warning."""
    items = cell if isinstance(cell, list | tuple) else [cell]
    return next((text for text in map(_normalized, items) if text in SPREADSHEET_ERRORS), None)


def _normalized(cell: object) -> str:
    """The cell as trimmed text, with one form of accent, space and line end."""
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


def is_filler(text: str) -> bool:
    """Whether a cell is empty, or only says so, where a row has no second label or level."""
    return text in ("", "无", "/") or means_no_number(text)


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
            return " ".join(word for word in cell if word not in SPREADSHEET_ERRORS)
        case list() | tuple() | dict():
            return json.dumps(cell, ensure_ascii=False, default=str, skipkeys=True)
        case _:
            return str(cell)


_FLAGS = {"0": False, "1": True, "false": False, "true": True, "no": False, "yes": True}
_FLAGS |= {"否": False, "是": True, "n": False, "y": True, "0.0": False, "1.0": True}


CHECKS = frozenset("✓✔√☑✅∨○〇●◯⭕")
_TICKED = CHECKS | set("*vt有对")
# A cross is a tick too, except beside checks.
CROSSES = frozenset("x×✗✘✕❌☒")
_UNTICKED = frozenset("-–—/☐□f无错")


def as_tick(text: str, beside_checks: bool = False) -> bool | None:
    """Read a yes or a no, as a word or as the mark that a person put in a box."""
    mark = unicodedata.normalize("NFKC", text[:9]).casefold().removesuffix("\ufe0f")
    if mark in CROSSES:
        return not beside_checks
    return True if mark in _TICKED else False if mark in _UNTICKED else as_flag(mark)


def as_flag(text: str) -> bool | None:
    return _FLAGS.get(text.casefold())


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run this cell of a CSV file as a formula."""
    return _FORMULA_START.match(text) is not None and _HARMLESS.fullmatch(text.strip()) is None


def unescaped(text: str) -> str:
    """Remove the apostrophe that was put before a formula to keep it from running."""
    return text[1:] if text.startswith("'") and is_formula(text[1:]) else text
