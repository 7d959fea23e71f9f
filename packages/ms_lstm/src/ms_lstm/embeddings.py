"""Pretrained word vectors from GloVe, word2vec and fastText text files.

The file is streamed, and only the wanted words' numbers are parsed and kept.
"""

import gzip
import hashlib
import re
import zipfile
import zlib
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from padless import UserError
from padless.notices import chose, warn
from padless.runs.model_files import check_readable
from padless.tokens.vocabulary import Vocabulary
from padless.tokens.words import fold

Floats32 = NDArray[np.float32]

_SCALE = 0.25
_EXPECTED = "Each line should hold a word and then its numbers, separated by spaces."


@dataclass(frozen=True)
class WordVectors:
    size: int
    vectors: dict[str, Floats32]

    def rescaled(self) -> "WordVectors":
        """The vectors at a fixed scale, so that one learning rate suits every file."""
        scale = float(np.sqrt(np.square(list(self.vectors.values()), dtype=np.float64).mean()))
        factor = np.float32(_SCALE / scale if scale else 1)
        return WordVectors(self.size, {word: row * factor for word, row in self.vectors.items()})

    def fill(self, table: Floats32, vocabulary: Vocabulary) -> None:
        """Put each vector into its token's row of an embedding table, if the token has one."""
        for token in filter(vocabulary.__contains__, self.vectors):
            table[vocabulary.look_up([token])] = self.vectors[token]

    def fingerprint(self) -> str:
        """A hash of the kept vectors, wherever the file lies and however it is packed."""
        digest = hashlib.sha256()
        for word in sorted(self.vectors):
            digest.update(word.encode() + b" " + self.vectors[word].tobytes())
        return digest.hexdigest()


def read_vectors(path: Path, wanted: Container[str], size: int | None = None) -> WordVectors:
    """The vectors of the `wanted` tokens. `size` picks among the files of an archive."""
    try:
        with _opened(path, size) as (lines, name):
            found = _parse(lines, name, wanted)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or f"{error}; download it again"
        raise UserError(f"--embeddings: cannot read {path}: {reason}.") from error
    if size not in (None, found.size):
        raise UserError(
            f"{name} has vectors of size {found.size}, but --embedding-size is {size}. "
            "Leave that setting out to take the file's size or, if the size is that of a run in "
            "--model, give a file of that size."
        )
    return found


@contextmanager
def _opened(path: Path, size: int | None) -> Iterator[tuple[IO[bytes], str]]:
    check_readable(path)
    with path.open("rb") as file:
        magic = file.peek(4)[:4]
        if magic == b"PK\x03\x04":
            with zipfile.ZipFile(file) as archive:
                member = _choose_member(archive, path, size)
                with archive.open(member) as lines:
                    yield lines, f"{member} in {path}"
        elif magic.startswith(b"\x1f\x8b"):
            with gzip.open(file) as unpacked:
                yield cast(IO[bytes], unpacked), str(path)
        else:
            yield file, str(path)


def _choose_member(archive: zipfile.ZipFile, path: Path, size: int | None) -> str:
    members = [
        member
        for member in archive.infolist()
        if member.filename.endswith((".txt", ".vec")) and "__MACOSX" not in member.filename
    ]
    if not members:
        raise UserError(f"--embeddings: {path} holds no .txt or .vec file of word vectors.")
    by_size = {
        int(match.group(1)): member.filename
        for member in members
        if (match := re.search(r"(\d+)d\.\w+$", member.filename))
    }
    if len(by_size) < 2:
        return max(members, key=lambda member: member.file_size).filename
    if size is None:
        size = min(by_size, key=lambda offered: abs(offered - 100))
        chose("Word vectors", by_size[size], "--embedding-size")
    if size not in by_size:
        sizes = ", ".join(map(str, sorted(by_size)))
        raise UserError(f"--embedding-size is {size}, but {path} has the sizes {sizes}.")
    return by_size[size]


def _parse(lines: Iterable[bytes], name: str, wanted: Container[str]) -> WordVectors:
    vectors: dict[str, Floats32] = {}
    exact: set[str] = set()
    size = promised = count = 0
    for number, line in enumerate(lines, 1):
        # As bytes, only ASCII white space splits: some files have words with a no-break space.
        fields = (line.removeprefix(b"\xef\xbb\xbf") if number == 1 else line).split()
        if not fields:
            continue
        if not size and len(fields) == 2 and fields[0].isdigit() and fields[1].isdigit():
            promised, size = int(fields[0]), int(fields[1])
            continue
        size = size or len(fields) - 1
        count += 1
        if count == 1:
            _check_is_text(line, size, f"{name}, line {number}")
        if len(fields) != size + 1:
            if _has_unusual_word(line, fields, size):
                continue
            raise UserError(
                f"{name}, line {number}: found {len(fields) - 1} numbers where the file's vectors "
                f"have {size}. {_EXPECTED} Fix or remove the line, or download the file again."
            )
        word = fields[0].decode(errors="replace")
        token = fold(word)
        # Tokens are lower case. A cased file's "Paris" serves until "paris" turns up.
        if token in wanted and token not in (exact if token == word else vectors):
            vectors[token] = _numbers(fields[1:], f"{name}, line {number}")
            if token == word:
                exact.add(token)
        elif count == 1:
            _numbers(fields[1:], f"{name}, line {number}")
    if not count:
        raise UserError(f"{name} holds no word vectors. {_EXPECTED}")
    if count < promised:
        warn(f"{name} promises {promised:,} vectors and holds {count:,}. It may be cut short.")
    return WordVectors(size, vectors)


def _check_is_text(line: bytes, size: int, where: str) -> None:
    if re.search(rb"[\x00-\x08\x0e-\x1f]", line):
        raise UserError(
            f"{where}: this is a binary file. --embeddings reads the text formats (.txt, .vec); "
            "gensim's save_word2vec_format(binary=False) converts to them."
        )
    if not size:
        raise UserError(f"{where}: found no numbers. {_EXPECTED}")


def _has_unusual_word(line: bytes, fields: list[bytes], size: int) -> bool:
    """Whether a line's word is blank or has spaces, as glove.840B's `. . .` has."""
    if len(fields) == size:
        return line[:1].isspace() and _is_number(fields[0])
    return len(fields) > size and not any(map(_is_number, fields[1:-size]))


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _numbers(fields: list[bytes], where: str) -> Floats32:
    try:
        vector = np.array([float(field) for field in fields])
    except ValueError as error:
        raise UserError(f"{where}: a value is not a number. {_EXPECTED}") from error
    if not (np.abs(vector) <= np.finfo(np.float32).max).all():
        raise UserError(f"{where}: a value is infinite or NaN. Fix or remove the line.")
    return vector.astype(np.float32)
