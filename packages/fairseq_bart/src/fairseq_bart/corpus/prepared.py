"""A folder of encoded text, written by `prepare` or by fairseq-preprocess."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from pydantic import TypeAdapter

from fairseq_bart.corpus.bpe import read_fairseq_vocabulary
from fairseq_bart.corpus.dataset import Samples, map_split, pack, read_blocks
from fairseq_bart.corpus.vocabulary import EOS, UNK, Ids, Vocabulary
from padless import UserError
from padless.notices import chose
from padless.runs.model_files import check_folder

FORMAT = 1
MANIFEST, UNFINISHED = "prepared.json", ".preparing"
SPLITS = ("train", "valid", "test")
# Held-out text has unknown words even where a dictionary of whole words fits the training text.
_MOST_UNKNOWN = {"train": 0.1, "valid": 0.5, "test": 0.5}


@dataclass(frozen=True)
class Counts:
    documents: int
    sentences: int
    """Stored items, which are lines where sentences were not split."""
    tokens: int
    """Not counting the </s> after each item."""
    unk_share: float
    fingerprint: str


class Manifest(TypedDict):
    format: int
    key: str
    sentences: bool
    splits: dict[str, dict[str, Any]]
    """The fields of each split's `Counts`."""
    warnings: list[str]


@dataclass(frozen=True)
class Prepared:
    folder: Path
    vocabulary: Vocabulary
    splits: dict[str, Counts]
    sentences: bool
    """Whether an item is a sentence, and not a line that may hold several."""
    warnings: tuple[str, ...] = ()
    each_line_a_document: bool = False

    def samples(self, split: str, limit: int) -> Samples:
        """Pack a split into samples of at most `limit` tokens of text."""
        ids, sizes = map_split(self.folder, split)
        documents = _documents(self.folder, split, self.each_line_a_document)
        joiner = None if self.sentences else self.vocabulary.line_end
        bounds = pack(ids, sizes, documents, limit, self.vocabulary.word_starts, joiner is not None)
        return Samples(self.folder.resolve(), split, bounds, joiner)

    def describe(self, split: str) -> str:
        counts, unit = self.splits[split], "sentences" if self.sentences else "lines"
        return (
            f"{split}: {counts.documents:,} documents, {counts.sentences:,} {unit}, "
            f"{counts.tokens:,} tokens, {counts.unk_share:.2%} <unk>"
        )


def is_prepared(path: Path) -> bool:
    return any((path / name).exists() for name in (MANIFEST, UNFINISHED, "train.idx"))


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT
        if not newer:
            TypeAdapter(dict[str, Counts]).validate_python(manifest["splits"])
            TypeAdapter(tuple[bool, list[str]]).validate_python(
                (manifest["sentences"], manifest["warnings"])
            )
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged. Delete {folder} and prepare it again.") from error
    if newer:
        raise UserError(
            f"{folder} has format {manifest['format']} and this release reads up to {FORMAT}. "
            "Upgrade Padless, or prepare the text again into another folder."
        )
    return manifest


def from_manifest(folder: Path, manifest: Manifest, vocabulary: Vocabulary | None) -> Prepared:
    vocabulary = vocabulary or read_fairseq_vocabulary(folder / "dict.txt")
    splits = {name: Counts(**counts) for name, counts in manifest["splits"].items()}
    warnings = tuple(manifest["warnings"])
    return Prepared(folder, vocabulary.closed(), splits, manifest["sentences"], warnings)


def open_prepared(folder: Path, bpe: str | None = None, documents: str = "auto") -> Prepared:
    """Open a prepared folder. `bpe` and `documents` say what fairseq-preprocess does not record."""
    if manifest := read_manifest(folder):
        check_folder(folder)
        return from_manifest(folder, manifest, None)
    if (folder / UNFINISHED).exists():
        raise UserError(f"Preparing {folder} has not finished. Run the same `prepare` again.")
    if not (folder / "dict.txt").is_file():
        raise UserError(f"{folder} has no dict.txt. Run fairseq-preprocess with --only-source.")
    vocabulary = read_fairseq_vocabulary(folder / "dict.txt", bpe)
    if documents == "auto":
        documents = "blank-lines" if (map_split(folder, "train")[1][:-1] == 1).any() else "lines"
        chose("documents end at", documents.replace("-", " "), "--documents")
    splits = count_splits(folder, vocabulary, documents == "lines")
    warnings = unknown_warnings(splits)
    if not (vocabulary.encoder or vocabulary.wordpiece):
        warnings.append(
            f"{folder / 'dict.txt'} lists words and not BPE ids, so the model will read only text "
            "that is split by spaces in the same way. Pass the raw text to have BPE applied."
        )
    return Prepared(
        folder, vocabulary.closed(), splits, False, tuple(warnings), documents == "lines"
    )


def count_splits(
    folder: Path, vocabulary: Vocabulary, each_line_a_document: bool = False
) -> dict[str, Counts]:
    """Read each split once, and refuse a dictionary that does not fit it."""
    splits = {}
    for split in (name for name in SPLITS if (folder / f"{name}.idx").is_file()):
        ids, sizes = map_split(folder, split)
        digest, unknown, ends = hashlib.sha256(), 0, 0
        for block in read_blocks(folder / f"{split}.bin", ids.dtype):
            digest.update(block.data)
            unknown += int(np.count_nonzero(block == UNK))
            ends += int(np.count_nonzero(block == EOS))
            if block.max() >= len(vocabulary):
                raise UserError(
                    f"{folder / split}.bin holds the id {block.max()}, but dict.txt has only "
                    f"{len(vocabulary):,} symbols. Use the dictionary that it was made with."
                )
        if len(ids) == ends:
            raise UserError(f"{folder / split}.bin holds no text.")
        share = unknown / (len(ids) - len(sizes))
        if share > _MOST_UNKNOWN[split]:
            raise UserError(
                f"The dictionary does not fit the text: {share:.0%} of the {split} tokens are "
                "<unk>. Either BPE was skipped before fairseq-preprocess, or dict.txt was made for "
                "other text. Pass the raw text, with the default dictionary or --vocab-size N."
            )
        if (path := folder / f"{split}.docs").is_file():
            documents = path.stat().st_size // 8
            for block in read_blocks(path, "<i8"):
                digest.update(block.data)
        else:
            firsts = _documents(folder, split, each_line_a_document)
            digest.update(firsts.tobytes())
            documents = len(firsts)
        items = int(np.count_nonzero(sizes > 1))
        splits[split] = Counts(documents, items, len(ids) - len(sizes), share, digest.hexdigest())
    return splits


def unknown_warnings(splits: dict[str, Counts]) -> list[str]:
    return [
        f"{counts.unk_share:.1%} of the {split} tokens are <unk>: the dictionary lacks them."
        for split, counts in splits.items()
        if counts.unk_share > 0.01
    ]


def _documents(folder: Path, split: str, each_line_a_document: bool) -> Ids:
    if (path := folder / f"{split}.docs").is_file():
        return np.fromfile(path, "<i8")
    # fairseq-preprocess stores a blank line as a lone </s>.
    has_text = map_split(folder, split)[1] > 1
    if each_line_a_document:
        return np.flatnonzero(has_text)
    return np.flatnonzero(has_text & ~np.concatenate([[False], has_text[:-1]]))
