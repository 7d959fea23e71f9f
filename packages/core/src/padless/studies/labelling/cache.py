"""Vectors of texts, kept so that each text is encoded once. Deleting them loses only time.

Each model has an SQLite file in the user's cache folder. It holds hashes of the texts, not texts.
"""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from padless.tasks.base import Scores
from padless.training.progress import row_progress

# An interruption loses at most so many.
_CHUNK_TEXTS = 1024


@dataclass(frozen=True)
class TextEncoder:
    package: str
    identity: str
    """Differs wherever the vectors would."""
    load: Callable[[], Callable[[Sequence[str]], Scores]]
    """Gives the function that encodes. It is called only if the cache lacks a text."""
    flags: tuple[str, ...] = ()
    """The user's flags that a later command needs too, such as --model."""


def cached_vectors(encoder: TextEncoder, texts: Sequence[str], stores: bool = True) -> Scores:
    """The vectors of the texts, as float32 [texts, size]. Unless it `stores`, it only reads."""
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    path = Path(root, "padless", "vectors", f"{_hash(encoder.identity).hex()}.sqlite")
    found = _look_up(path, keys := [*map(_hash, texts)])
    by_key = dict(zip(keys, texts, strict=True))
    if missing := [(key, text) for key, text in by_key.items() if key not in found]:
        encode = encoder.load()
        with row_progress("Encoding the texts, once", len(missing)) as advance:
            for start in range(0, len(missing), _CHUNK_TEXTS):
                part = dict(missing[start : start + _CHUNK_TEXTS])
                vectors = encode([*part.values()]).astype("<f4")
                new = {key: vector.tobytes() for key, vector in zip(part, vectors, strict=True)}
                if stores:
                    _store(path, new)
                found |= new
                advance(len(new))
    content = bytearray().join(found[key] for key in keys)
    return np.frombuffer(content, "<f4").reshape(len(keys), -1)


def _look_up(path: Path, keys: list[bytes]) -> dict[bytes, bytes]:
    found = {}
    with _optional(path):
        if path.exists():
            with _connect(path) as cache:
                cache.execute("BEGIN")
                for key in keys:
                    row = cache.execute("SELECT * FROM vectors WHERE key = ?", [key]).fetchone()
                    if row and isinstance(row[1], bytes) and zlib.crc32(key + row[1]) == row[2]:
                        found[key] = row[1]
    return found


def _connect(path: Path) -> closing[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return closing(sqlite3.connect(path))


def _store(path: Path, vectors: dict[bytes, bytes]) -> None:
    rows = [(key, vector, zlib.crc32(key + vector)) for key, vector in vectors.items()]
    with _optional(path), _connect(path) as cache, cache:
        cache.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector, checksum)")
        cache.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)


@contextmanager
def _optional(path: Path) -> Iterator[None]:
    """Go on without a cache that is new, locked, full or read-only. Delete a damaged one."""
    try:
        yield
    except (OSError, sqlite3.OperationalError):
        pass
    except sqlite3.DatabaseError:
        with suppress(OSError):
            path.unlink()


def _hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
