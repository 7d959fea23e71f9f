"""A file as lines of text. The whole file is checked first, so that no pass fails half way."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from padless.data import limits
from padless.data.formats.encoding import declared_encoding, legacy_encoding, shown
from padless.data.formats.file import File
from padless.data.table import Places
from padless.errors import UserError

_BLOCK = 1 << 20
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1000, 2_000_000
# Bytes that cannot be decoded become a character that no decoder gives otherwise.
_UNDECODED = "\udcff"
codecs.register_error("padless-mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))


@dataclass(frozen=True)
class Text:
    file: File
    encoding: str
    # "\n" where a lone carriage return is part of a text, "" where it ends a line.
    newline: str
    has_quotes: bool
    warnings: tuple[str, ...] = ()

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
    start = file.head(1 << 16)
    declared = declared_encoding(start)
    chosen = _named_encoding(encoding, declared) if encoding else declared or "utf-8"
    if not declared and not encoding and _is_binary(start):
        raise UserError(
            f"{file.name} is not text, nor a format that can be read. Save it as CSV, TSV, "
            "JSON Lines, Parquet or xlsx."
        )
    text, clean = _survey(file, chosen)
    warnings = []
    if not clean and not declared and not encoding:
        guess, sure = legacy_encoding(_non_ascii_lines(file))
        if guess is None:
            raise UserError(f"Cannot work out the encoding of {file.name}. Give --encoding.")
        text, clean = _survey(file, guess)
        if not sure:
            warnings.append(f"the encoding {shown(guess)} is a guess. If wrong, give --encoding.")
    if not clean:
        warnings.append(_damage(text, named=encoding is not None))
    return Text(file, text.encoding, text.newline, text.has_quotes, tuple(warnings))


def _named_encoding(name: str, declared: str | None) -> str:
    try:
        b"a".decode(name, errors="replace")
        encoding = codecs.lookup(name).name
    except (LookupError, ValueError):
        raise UserError(
            f"--encoding {name} is unknown. Usual ones are utf-8, gbk, big5, utf-16 and cp1252."
        ) from None
    # A byte-order mark is certain, and the flag may be meant for another of the files.
    wider = {"gbk": "gb18030", "gb2312": "gb18030", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
    return declared or wider.get(encoding, encoding)


def _is_binary(start: bytes) -> bool:
    controls = sum(start.count(byte) for byte in (*range(2, 8), *range(14, 27)))
    return controls > 4 + len(start) / 100 or start.count(0) > 0.9 * len(start)


def _survey(file: File, encoding: str) -> tuple[Text, bool]:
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


def _non_ascii_lines(file: File) -> bytes:
    """Enough lines to judge by, with the first that is not UTF-8 among them."""
    sample = bytearray()
    broken = False
    with file.open() as content:
        for line in iter(lambda: content.readline(1 << 16), b""):
            if line.isascii():
                continue
            first_broken = not broken and _UNDECODED in line.decode(errors="padless-mark")[:-1]
            broken = broken or first_broken
            if first_broken or len(sample) < 200_000:
                sample += line
            elif broken:
                break
    return bytes(sample)


def _damage(text: Text, *, named: bool) -> str:
    """The warning about a few lines that do not decode. More than a few are refused."""
    damaged, total = Places(), 0
    for total, line in enumerate(text.lines("padless-mark"), 1):
        if _UNDECODED in line:
            damaged.add(total)
    problem = f"some bytes are not {shown(text.encoding)} ({damaged.told()})"
    tolerated = max(1, total // 10)
    if damaged.count <= (tolerated if named else total // 100):
        return f"{problem}. They are read as \ufffd."
    cure = (
        f"Mend those lines, or give --encoding {text.encoding} to read the bytes as \ufffd."
        if damaged.count <= tolerated
        else "Give the right --encoding or, if the file mixes encodings, save it again as UTF-8."
    )
    raise UserError(f"{text.file.name}: {problem}. {cure}")
