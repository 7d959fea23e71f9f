"""Stream a corpus as lines, and find its sentences by English and Chinese punctuation.

A corpus is a file or a folder of text or JSON Lines, plain or compressed.
"""

import codecs
import io
import json
import lzma
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from fairseq_bart.corpus.options import CorpusOptions
from padless import UserError
from padless.notices import chose, warn

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}
_RECORDS = {".jsonl", ".ndjson", ".json"}
_TEXT = {"", ".txt", ".text", ".md", ".rst", ".raw", ".tokens"}
_LONGEST_READ = 2**20
_SAMPLED_RECORDS = 200
FOR_PAIRS = "To train on pairs of a source and a target, use `fairseq-bart finetune`."

_ABBREVIATIONS = (
    *("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Gen", "Gov", "Sen", "Rep", "Col", "Capt", "Lt"),
    *("Hon", "Rev", "No", "Fig", "vs", "cf", "al", r"e\.g", r"i\.e", "[A-Z]"),
)
_CLOSERS = r"[\"'”’)\]」』）】》]*"
_LAST_MARK = re.compile(rf"[.!?。！？…]{_CLOSERS}$")
# A shorter line with no full stop is a heading. A longer run of them is unpunctuated text.
_WRAPPED_BYTES, _MOST_WRAPPED_LINES = 40, 200


class Line(NamedTuple):
    text: str
    """Stripped, and never empty."""
    starts_document: bool


def find_files(corpus: Path) -> list[Path]:
    if corpus.is_file():
        if _suffix(corpus) in (".csv", ".tsv"):
            warn(f"{corpus} is read as plain text, with all of its columns. {FOR_PAIRS}")
        return [corpus]
    if not corpus.is_dir():
        raise UserError(f"{corpus} is not a file or a folder.")
    found: list[Path] = []
    seen: set[Path] = set()  # a link may lead back to a folder that was read
    for parent, folders, names in os.walk(corpus, followlinks=True):
        if (real := Path(parent).resolve()) in seen or _is_our_output(real):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    files = [path for path in found if _suffix(path) in _TEXT | _RECORDS]
    if not files:
        raise UserError(
            f"{corpus} holds no text files (.txt, .md or .jsonl, or those as .gz). {FOR_PAIRS}"
        )
    if others := sorted(set(found) - set(files)):
        warn(f"Left out {len(others):,} files not named as text or JSON Lines, as {others[0]}.")
    return files


def _is_our_output(folder: Path) -> bool:
    is_run = (folder / "run.json").is_file() and (folder / "metrics.jsonl").is_file()
    return is_run or any((folder / name).exists() for name in ("prepared.json", ".preparing"))


def resolve_options(files: Sequence[Path], options: CorpusOptions) -> CorpusOptions:
    """Decide, from the start of the corpus, what the options leave open."""
    texts = [path for path in files if _suffix(path) not in _RECORDS]
    records = [path for path in files if _suffix(path) in _RECORDS]
    choices = {}
    if options.documents == "auto" and texts:
        blank = any(_has_blank_line(path, options.encoding) for path in texts[:100])
        choices["documents"] = "blank-lines" if blank else "lines"
        reason = "as there are some" if blank else "as no blank line was seen"
        chose("documents end at", "blank lines" if blank else "line ends", "--documents", reason)
    if options.text_column is None and records:
        choices["text_column"] = _text_field(records, options.encoding)
        chose("text field", repr(choices["text_column"]), "--text-column")
    return options.model_copy(update=choices)


def text_fields(corpus: Path, options: CorpusOptions) -> list[str]:
    """The field of a JSON Lines corpus that is read, and then the others that hold text."""
    files = find_files(corpus) if corpus.is_dir() or _suffix(corpus) in _RECORDS else []
    if not (records := [path for path in files if _suffix(path) in _RECORDS]):
        return []
    read = options.text_column or _text_field(records, options.encoding)
    with _open(records[0], options.encoding) as (text, _):
        _, first = next(_records(records[0], text), (0, {}))
    return [read, *(key for key, value in first.items() if key != read and _is_prose(value))]


def _is_prose(value: object) -> bool:
    return isinstance(value, str) and (len(value.split()) > 2 or not value.isascii())


def read_lines(
    files: Sequence[Path], options: CorpusOptions, advance: Callable[[int], None] = lambda _: None
) -> Iterator[Line]:
    """Every line that has text. `advance` is told how many bytes of the files have been read."""
    done = 0
    for path in files:
        with _open(path, options.encoding) as (text, raw):
            if _suffix(path) in _RECORDS:
                lines = _record_lines(path, text, options.text_column or "text")
            else:
                lines = _text_lines(text, options.documents == "lines")
            unreported = 0
            for line in lines:
                yield line
                if (unreported := unreported + len(line.text)) > 2**18:
                    advance(done + raw.tell())
                    unreported = 0
        done += path.stat().st_size
        advance(done)


def _text_lines(file: IO[str], each_a_document: bool) -> Iterator[Line]:
    starts, carried = True, ""
    while piece := carried + file.readline(_LONGEST_READ):
        whole, rest = piece.endswith("\n") or piece == carried, ""
        if not whole and len(piece) >= _LONGEST_READ and " " in piece:
            # A line may be the whole corpus, so a very long one is taken in parts.
            piece, _, rest = piece.rpartition(" ")
        if text := piece.strip():
            yield Line(text, starts)
        if text or whole:
            starts = whole and (each_a_document or not text)
        carried = rest


def _record_lines(path: Path, file: IO[str], field: str) -> Iterator[Line]:
    for number, record in _records(path, file):
        text = record.get(field, False)
        if text is not None and not isinstance(text, str):
            raise UserError(
                f"{path}, line {number}: no text in the field {field!r}. The fields are "
                f"{', '.join(map(repr, record))}; name one with --text-column."
            )
        # JSON can spell half of a surrogate pair, which no tokenizer accepts.
        text = (text or "").encode(errors="replace").decode().replace("\r", "\n")
        lines = filter(None, map(str.strip, text.split("\n")))
        yield from (Line(line, index == 0) for index, line in enumerate(lines))


def _records(path: Path, file: IO[str]) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in enumerate(file, 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line)
        except json.JSONDecodeError:
            record = None
        if not isinstance(record, dict | str):
            raise UserError(
                f'{path}, line {number}: expected one JSON object a line, as {{"text": "..."}}.'
            )
        yield number, record if isinstance(record, dict) else {"text": record}


def _text_field(files: Sequence[Path], encoding: str | None) -> str:
    lengths: Counter[str] = Counter()
    for path in files:
        with _open(path, encoding) as (text, _):
            for _, record in islice(_records(path, text), _SAMPLED_RECORDS):
                if "text" in record:
                    return "text"
                lengths.update({key: len(v) for key, v in record.items() if isinstance(v, str)})
        if lengths:
            return lengths.most_common(1)[0][0]
    return "text"


def _has_blank_line(path: Path, encoding: str | None) -> bool:
    with _open(path, encoding) as (text, _):
        return any(not line.strip() for line in text.read(_LONGEST_READ).strip().split("\n")[1:])


def _suffix(path: Path) -> str:
    name = path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path
    return name.suffix.lower()


@contextmanager
def _open(path: Path, encoding: str | None) -> Iterator[tuple[IO[str], IO[bytes]]]:
    try:
        with path.open("rb") as raw:
            stream = raw
            if compression := _COMPRESSIONS.get(path.suffix.lower()):
                from fsspec.compression import compr

                stream = compr[compression](raw, mode="rb")
            head = stream.peek(4096)[:4096]
            if encoding is None and head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = "utf-16"
            if encoding is None and b"\0" in head:
                raise UserError(f"{path} is not text. Give plain text or JSON Lines.")
            if encoding is None or codecs.lookup(encoding).name == "utf-8":
                encoding = "utf-8-sig"
            with io.TextIOWrapper(stream, encoding=encoding) as text:
                yield text, raw
    except UnicodeError as error:
        raise UserError(
            f"{path} is not valid {str(encoding).removesuffix('-sig')}. Name its encoding with "
            "--encoding: gb18030 for most Chinese text, cp1252 for Western European."
        ) from error
    except LookupError as error:
        raise UserError(f"--encoding {encoding!r} is not a text encoding.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error


def _ending(next_word: str) -> re.Pattern[str]:
    not_abbreviated = "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
    chinese = rf"(?<=[。！？])[。！？]*{_CLOSERS}"
    # Chinese typed with ASCII marks has no space after them.
    mixed = r"(?<=[一-鿿][!?])[!?]*(?=[一-鿿])"
    english = rf"(?<=[.!?])(?={_CLOSERS}\s){not_abbreviated}{_CLOSERS}(?=\s+{next_word})"
    return re.compile(rf"[.!?。！？](?:{chinese}|{mixed}|{english})")


_BEFORE_A_CAPITAL, _BEFORE_ANY_WORD = _ending(r"[^\sa-z.]"), _ending(r"[^\s.]")


def split_sentences(line: str) -> list[str]:
    """Split a line into sentences. A space between two goes with the second, so nothing is lost."""
    ending = _BEFORE_ANY_WORD if line.islower() else _BEFORE_A_CAPITAL
    ends = [match.end() for match in ending.finditer(line)]
    bounds = zip([0, *ends], [*ends, len(line)], strict=True)
    return [line[start:end] for start, end in bounds if start < end]


def continued(line: str) -> str:
    """The line with the space that joins it to the one before, unless its script has none."""
    is_spaced = line[0] < "\u3000" or "\uac00" <= line[0] <= "\ud7a3"  # Korean
    return f" {line}" if is_spaced else line


def unwrap(lines: Iterable[Line]) -> Iterator[Line]:
    """Join the lines of hard-wrapped prose, up to one that ends a sentence."""
    held: list[Line] = []
    for line in lines:
        if line.starts_document or len(held) == _MOST_WRAPPED_LINES:
            yield from held
            held = []
        held.append(line)
        if _LAST_MARK.search(line.text[-8:]):
            first, *rest = held
            text = first.text + "".join(continued(other.text) for other in rest)
            yield Line(text, first.starts_document)
            held = []
        elif not _WRAPPED_BYTES <= len(line.text.encode()) <= 10 * _WRAPPED_BYTES:
            yield from held
            held = []
    yield from held
