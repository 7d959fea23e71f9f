"""A file as lines of text. The whole file is checked first, so that no pass fails half way."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from padless.data import limits
from padless.data.formats.file import File
from padless.data.table import Places
from padless.errors import UserError

_BLOCK = 1 << 20
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1000, 2_000_000
# Bytes that cannot be decoded become a character that no decoder gives otherwise.
_UNDECODED = "\udcff"
codecs.register_error("padless-mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))
# Left to choose among all that it knows, chardet takes a few accents for Baltic or Thai letters.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"),
    *("cp932", "euc-jp", "cp949", "cp1251", "cp1252", "latin-1"),
)
# Below the first confidence no encoding fits, and below the second the answer is a guess.
_FITS, _SURE = 0.001, 0.1
# An accent is judged by the words before it, but English around ideographs would outweigh them.
_NON_ASCII = re.compile(rb"(?:[ -~]{1,24}(?=.[\t-~]))?[\x80-\xff][0-9@-\xff]*[\t-?]?")
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_NAMES = {
    "utf-8-sig": "UTF-8 with a byte-order mark",
    "gb18030": "GBK/GB18030",
    "cp950": "Big5",
    "cp1252": "Windows-1252",
}


@dataclass(frozen=True)
class Text:
    file: File
    encoding: str
    # "\n" where a lone carriage return is part of a text, "" where it ends a line.
    newline: str
    has_quotes: bool
    warnings: tuple[str, ...] = ()

    @property
    def encoding_name(self) -> str:
        return _NAMES.get(self.encoding, self.encoding.upper())

    def lines(self, errors: str = "replace") -> Iterator[str]:
        """Lines with their ends. Unlike `str.splitlines`, U+0085 and U+2028 end none."""
        with self.file.open() as content:
            yield from io.TextIOWrapper(content, self.encoding, errors, self.newline)

    def sample(self) -> list[str]:
        lines, size = [], 0
        for line in islice(self.lines(), _SAMPLE_LINES):
            lines.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS and len(lines) >= 20:
                break
        return lines


def open_text(file: File, encoding: str | None) -> Text:
    chosen, sure = choose_encoding(file, encoding)
    text, clean = _scan(file, chosen)
    guess = f"the encoding {text.encoding_name} is a guess. If wrong, give --encoding."
    damage = () if clean else (_damage_warning(text, named=encoding is not None),)
    return replace(text, warnings=damage if sure else (guess, *damage))


def choose_encoding(file: File, given: str | None) -> tuple[str, bool]:
    """The encoding that --encoding gives or chardet finds, and whether it is more than a guess."""
    import chardet

    sample = _encoding_sample(file)
    found = chardet.detect(
        sample,
        max_bytes=1 << 14,
        include_encodings=_ENCODINGS,
        # A Cyrillic word has two letters in a row, and "Café" would tie with "Cafй".
        exclude_encodings=None if re.search(rb"[\xc0-\xff]{2}", sample) else ["cp1251"],
        no_match_encoding="utf-8",
        prefer_superset=True,
        compat_names=False,
    )
    encoding, confidence = found["encoding"], found["confidence"]
    # A byte-order mark is certain, and the flag may be meant for another of the files.
    if given and not (encoding or "").startswith(("utf-8-sig", "utf-16", "utf-32")):
        return _named_encoding(given), True
    if encoding is None:
        raise UserError(
            f"{file.name} is not text, nor a format that can be read. Save it as CSV, TSV, "
            "JSON Lines, Parquet or xlsx, or give --encoding."
        )
    if confidence < _FITS:
        return "utf-8", True
    # Windows writes its own Big5.
    return encoding.replace("big5hkscs", "cp950"), confidence >= _SURE or encoding == "utf-8"


def _encoding_sample(file: File) -> bytes:
    """The bytes to guess the encoding from: the first words that are not ASCII."""
    with file.open() as content:
        for block in iter(partial(content.read, _BLOCK), b""):
            # UTF-16, or no text at all.
            if 500 * block.count(0) > len(block):
                return block
            if not block.isascii():
                return b"".join(dict.fromkeys(_NON_ASCII.findall(block)))
    return b""


def _named_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="replace")
        encoding = codecs.lookup(name).name
    except (LookupError, ValueError):
        raise UserError(
            f"--encoding {name} is unknown. Usual ones are utf-8, gbk, big5, utf-16 and cp1252."
        ) from None
    return _SUPERSETS.get(encoding, encoding)


def _scan(file: File, encoding: str) -> tuple[Text, bool]:
    """Read it all once, in blocks: line ends, quotes, overlong lines, and whether it decodes."""
    feeds = returns = open_line = longest = 0
    has_quotes, clean = False, True
    with file.open() as content:
        stream = io.TextIOWrapper(content, encoding, "padless-mark", newline="")
        while block := stream.read(_BLOCK):
            if not longest:
                is_json = block.lstrip()[:1] in ("[", "{")
                longest = limits.JSON_DOCUMENT_CHARACTERS if is_json else limits.ROW_CHARACTERS
            ends = [at for at in (block.find("\n"), block.find("\r")) if at >= 0]
            if open_line + min(ends, default=len(block)) > longest:
                raise UserError(
                    f"{file.name}, line {max(feeds, returns) + 1}: a line may have at most "
                    f"{longest:,} characters. Shorten it, or check the file's line ends."
                )
            last_end = max(block.rfind("\n"), block.rfind("\r"))
            open_line = len(block) - last_end - 1 + (0 if ends else open_line)
            feeds += block.count("\n")
            returns += block.count("\r") - block.count("\r\n")
            has_quotes = has_quotes or '"' in block
            clean = clean and _UNDECODED not in block
    return Text(file, encoding, "" if returns > feeds else "\n", has_quotes), clean


def _damage_warning(text: Text, *, named: bool) -> str:
    """A warning about a few lines that do not decode. More than a few are refused."""
    damaged, total = Places(), 0
    for total, line in enumerate(text.lines("padless-mark"), 1):
        if _UNDECODED in line:
            damaged.add(total)
    problem = f"some bytes are not {text.encoding_name} ({damaged.shown()})"
    tolerated = max(1, total // 10)
    if damaged.count <= (tolerated if named else total // 100):
        return f"{problem}. They are read as \ufffd."
    cure = (
        f"Correct those lines, or give --encoding {text.encoding} to read the bytes as \ufffd."
        if damaged.count <= tolerated
        else "Give the right --encoding or, if the file mixes encodings, save it again as UTF-8."
    )
    raise UserError(f"{text.file.name}: {problem}. {cure}")
