"""Guessing an encoding.

General detectors misjudge short Chinese and Western files, which are the usual cases here, so
those are tested first by what their bytes look like. charset-normalizer decides among the rest.
"""

import codecs
import re
from collections import Counter

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_OTHERS = ["cp932", "euc_jp", "cp949", "gb18030", "cp950", "cp1251", "cp1252", "cp1256", "cp874"]
_SHOWN_AS = {
    "utf-8-sig": "UTF-8 with a byte-order mark",
    "gb18030": "GBK/GB18030",
    "cp950": "Big5",
    "cp1252": "Windows-1252",
}


def shown(encoding: str) -> str:
    return _SHOWN_AS.get(encoding, encoding.upper())


def declared_encoding(start: bytes) -> str | None:
    """The encoding that a byte-order mark shows, or that the NULs of UTF-16 give away."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if b"\0" not in start:
        return None
    even, odd = start[0::2].count(0), start[1::2].count(0)
    encoding = "utf-16-le" if odd > even else "utf-16-be"
    text = start[: len(start) // 2 * 2].decode(encoding, errors="replace")
    one_sided = max(even, odd) > 2 * min(even, odd)
    # One NUL after a text of an 8-bit file makes no UTF-16 line break, or far too few.
    has_lines = text.count("\n") > 0.3 * start.count(b"\n")
    if one_sided and "\ufffd" not in text[:-1] and (has_lines or even + odd > len(start) / 4):
        return None if even + odd < 2 else encoding
    return None


def legacy_encoding(sample: bytes) -> tuple[str | None, bool]:
    """The encoding of lines that are not all UTF-8, and whether that is more than a guess."""
    as_utf8 = sample.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    if len(re.findall(r"[^\x00-\x7f\ufffd]", as_utf8)) >= broken:
        return "utf-8", True
    if _looks_western(sample):
        # English with Chinese commas or labels: Western text would have lone accents too.
        in_pairs = all(len(run) % 2 == 0 for run in _HIGH_RUN.findall(sample))
        if in_pairs and _everyday_share(sample, "gb18030") >= 0.9:
            return "gb18030", False
        has_gaps = "\ufffd" in sample.decode("cp1252", errors="replace")
        return ("latin-1", False) if has_gaps else ("cp1252", True)
    shares = {name: _everyday_share(sample, name) for name in ("gb18030", "cp950")}
    best = max(shares, key=shares.__getitem__)
    if shares[best] >= 0.75 and not _looks_korean(sample):
        return best, True

    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=_OTHERS).best()
    if match is None:
        return ("gb18030" if shares["gb18030"] >= 0.4 else None), False
    return match.encoding, False


def _looks_western(sample: bytes) -> bool:
    """Accents and curly quotes stand alone or inside words; ideographs come in long runs."""
    western = total = 0
    for run in _HIGH_RUN.finditer(sample):
        size = len(run.group())
        around = sample[max(run.start() - 1, 0) : run.start()], sample[run.end() : run.end() + 1]
        in_word = size <= 3 and any(side.isalpha() for side in around)
        # Shift JIS starts its kana with two bytes that Western text hardly uses.
        western += size * ((size == 1 or in_word) and run.group()[0] not in b"\x82\x83")
        total += size
    return western >= 0.7 * total


def _everyday_share(sample: bytes, encoding: str) -> float:
    counts = Counter(re.findall(r"[^\x00-\x7f]", sample.decode(encoding, errors="replace")))
    everyday = sum(count for character, count in counts.items() if _is_everyday(character))
    return everyday / max(counts.total(), 1)


def _is_everyday(character: str) -> bool:
    """Whether it is punctuation or in the first, most frequent level of GB 2312 or Big5."""
    simplified = character.encode("gb2312", errors="ignore")
    traditional = character.encode("big5", errors="ignore")
    return (
        b"\xb0" <= simplified < b"\xd8"
        or simplified[:1] in (b"\xa1", b"\xa3")
        or b"\xa4\x40" <= traditional <= b"\xc6\x7e"
    )


def _looks_korean(sample: bytes) -> bool:
    """Korean bytes are also valid Chinese, but Chinese is never nearly all valid Hangul."""
    characters = re.findall(r"[^\x00-\x7f]", sample.decode("euc_kr", errors="replace"))
    hangul = [character for character in characters if "\uac00" <= character <= "\ud7a3"]
    return len(set(hangul)) >= 15 and len(hangul) > 0.9 * len(characters)
