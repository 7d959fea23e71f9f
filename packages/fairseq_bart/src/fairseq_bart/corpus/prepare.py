"""From raw text to a prepared folder, once for the same input."""

import hashlib
import json
import re
import shutil
from collections import defaultdict
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from fairseq_bart.corpus.bpe import FEWEST_TEXTS, train_vocabulary
from fairseq_bart.corpus.cache import LOCK, describe_size, folder_for, list_entries, mark_used
from fairseq_bart.corpus.dataset import map_split, token_type
from fairseq_bart.corpus.encoding import Encoder, encode_lines
from fairseq_bart.corpus.options import CorpusOptions
from fairseq_bart.corpus.prepared import (
    FORMAT,
    MANIFEST,
    SPLITS,
    UNFINISHED,
    Manifest,
    Prepared,
    count_splits,
    from_manifest,
    read_manifest,
    unknown_warnings,
)
from fairseq_bart.corpus.reading import find_files, read_lines, resolve_options, unwrap
from fairseq_bart.corpus.splitting import spool, write_splits
from fairseq_bart.corpus.vocabulary import WORDPIECE, Vocabulary
from padless import UserError
from padless.notices import note, progress, warn
from padless.runs.model_files import check_folder, write_checksums

# BPE training keeps every distinct word in memory, and in Chinese that is every clause.
_BPE_SAMPLE_BYTES = 30_000_000
# Fewer documents than this are books and not rows, so each passage of this length counts as one.
_FEW_DOCUMENTS, _PASSAGE = 100, 10_000


@dataclass(frozen=True)
class Recipe:
    """Everything that decides what a prepared folder holds."""

    sources: dict[str, Path]
    """The text of each split. The shares in `held` are taken from the first."""
    vocabulary: Vocabulary | int
    """A vocabulary, or the size of one to train."""
    options: CorpusOptions = field(default_factory=CorpusOptions)
    held: dict[str, float] = field(default_factory=dict)
    max_length: int = 1024
    seed: int = 42
    apart: tuple[Path, ...] = ()
    """Held-out text that is prepared separately, and may lie in the first source's folder."""


def prepare(recipe: Recipe, out: Path | None = None, overwrite: bool = False) -> Prepared:
    """Encode a recipe's text into `out` or the cache, where the same recipe finds it again."""
    if sum(recipe.held.values()) >= 1:
        raise UserError("--valid-fraction and --test-fraction leave nothing to train on.")
    files = _files(recipe)
    key = _key(recipe, files)
    folder = out or folder_for(key)
    try:
        if out and out.exists() and any(out.iterdir()) and not _is_ours(out):
            raise UserError(f"{out} is not empty, and `prepare` did not make it. Choose another.")
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            manifest = read_manifest(folder)
            if (
                manifest
                and manifest.get("key") == key
                and not overwrite
                and _is_whole(folder, manifest)
            ):
                note(f"Already prepared in {folder}")
                mark_used(folder)
                vocabulary = recipe.vocabulary
            elif manifest and manifest.get("key", key) != key and not overwrite:
                raise UserError(
                    f"{folder} was prepared from other text or with other options. Choose another "
                    "--out, or replace it with --overwrite."
                )
            else:
                vocabulary, manifest = _build(recipe, files, folder, key)
                if not out:
                    size = describe_size(list_entries())
                    note(f"The cache holds {size}. `fairseq-bart cache` lists and prunes it.")
    except OSError as error:
        raise UserError(f"Cannot write the prepared text to {folder}: {error}") from error
    for warning in manifest["warnings"]:
        warn(warning)
    return from_manifest(folder, manifest, None if isinstance(vocabulary, int) else vocabulary)


def _files(recipe: Recipe) -> dict[str, list[Path]]:
    files = {split: find_files(path) for split, path in recipe.sources.items()}
    (main, corpus), *others = recipe.sources.items()
    held = [path.resolve() for path in (*recipe.apart, *(path for _, path in others))]
    own = [path for path in files[main] if not any(map(path.resolve().is_relative_to, held))]
    if not own:
        warn(f"{corpus} is also given as --valid or --test, so those scores are too good.")
    elif len(own) < len(files[main]):
        note(f"Not training on the files of {corpus} that are given as --valid or --test")
    return files | {main: own or files[main]}


def _build(
    recipe: Recipe, files: dict[str, list[Path]], folder: Path, key: str
) -> tuple[Vocabulary, Manifest]:
    """Write the files into a subfolder, and move them into place only when all are there."""
    work = folder / UNFINISHED
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    try:
        vocabulary, warnings = _encode(recipe, files, work)
        vocabulary.save_for_fairseq(work)
        splits = count_splits(work, vocabulary)
        manifest: Manifest = {
            "format": FORMAT,
            "key": key,
            "sentences": recipe.options.split == "sentences",
            "splits": {name: asdict(counts) for name, counts in splits.items()},
            "warnings": warnings + unknown_warnings(splits),
        }
        (work / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        # The text itself may be too large to read at each start. Its index gives its size.
        write_checksums(work, [file.name for file in work.iterdir() if file.suffix != ".bin"])
    except BaseException:
        shutil.rmtree(work, ignore_errors=True)
        raise
    stale = [f"{split}{suffix}" for split in SPLITS for suffix in (".idx", ".bin", ".docs")]
    for name in (MANIFEST, *stale, "encoder.json", "vocab.bpe", WORDPIECE):
        (folder / name).unlink(missing_ok=True)
    for path in sorted(work.iterdir(), key=lambda path: path.name == MANIFEST):
        path.replace(folder / path.name)
    work.rmdir()
    return vocabulary, manifest


def _encode(
    recipe: Recipe, files: dict[str, list[Path]], work: Path
) -> tuple[Vocabulary, list[str]]:
    main = next(iter(files))
    options = resolve_options([path for paths in files.values() for path in paths], recipe.options)
    vocabulary, warnings = recipe.vocabulary, []
    if isinstance(vocabulary, int):
        note(f"Training a BPE of up to {vocabulary:,} tokens")
        vocabulary = train_vocabulary(_bpe_sample(files[main], options), vocabulary)
    encoder = Encoder(vocabulary, options, recipe.max_length)
    for split, paths in files.items():
        with progress(f"Encoding {recipe.sources[split].name}", _size(paths)) as advance:
            lines = read_lines(paths, options, advance)
            lines = unwrap(lines) if options.split == "sentences" else lines
            blocks = encode_lines(lines, encoder, options.workers)
            corpus = spool(blocks, work / "corpus", token_type(len(vocabulary)))
        if corpus.too_short:
            note(f"Left out {corpus.too_short:,} sentences under --min-sentence-length")
        if not corpus.items:
            long_enough = " as long as --min-sentence-length" if corpus.too_short else ""
            raise UserError(f"{recipe.sources[split]} holds no text{long_enough}.")
        rate = (corpus.ids - corpus.items) / corpus.characters
        if split == main and rate > 1 and not isinstance(recipe.vocabulary, int):
            warnings.append(
                f"This vocabulary takes {rate:.1f} tokens a character: it was made for another "
                "language. A new model would train much faster with --vocab-size 16000."
            )
        write_splits(corpus, work, split, recipe.held if split == main else {}, recipe.seed)
    for path in work.glob("corpus.*"):
        path.unlink()
    return vocabulary, warnings


def _bpe_sample(files: list[Path], options: CorpusOptions) -> list[str]:
    """Sample documents evenly from all over the corpus, to train a BPE on."""
    total, position, taken, number = _size(files), 0, 0, 0
    documents: defaultdict[int, list[str]] = defaultdict(list)

    def advance(done: int) -> None:
        nonlocal position
        position = done

    for line in read_lines(files, options, advance):
        number += line.starts_document
        if taken <= _BPE_SAMPLE_BYTES * max(position / max(total, 1), 0.05):
            taken += len(line.text.encode())
            documents[number].append(line.text)
    texts = ["\n".join(lines) for lines in documents.values()]
    if len(texts) >= _FEW_DOCUMENTS:
        return texts
    return [
        part for text in texts for part in re.findall(rf"(?s).{{1,{_PASSAGE}}}\S{{0,99}}", text)
    ]


def _key(recipe: Recipe, files: dict[str, list[Path]]) -> str:
    """A hash of the recipe and its files' content, which an edit changes and a move does not."""
    vocabulary = recipe.vocabulary
    digest = hashlib.sha256()
    choices = [
        FORMAT,
        [vocabulary, FEWEST_TEXTS] if isinstance(vocabulary, int) else vocabulary.fingerprint,
        recipe.options.model_dump(include=set(CorpusOptions.model_fields) - {"workers"}),
        [recipe.held, recipe.max_length, recipe.seed if recipe.held else None],
    ]
    digest.update(json.dumps(choices, sort_keys=True).encode())
    for split, paths in files.items():
        for path in paths:
            try:
                with path.open("rb") as file:
                    content = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise UserError(f"Cannot read {path}: {error.strerror}") from error
            digest.update(json.dumps([split, path.suffixes[-2:], content]).encode())
    return digest.hexdigest()


def _locked(folder: Path) -> AbstractContextManager[object]:
    lock = FileLock(folder / LOCK)
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        note(f"Waiting for another process that is preparing {folder}")
        return lock.acquire()


def _is_ours(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()}
    return names == {LOCK} or bool(names & {MANIFEST, UNFINISHED})


def _is_whole(folder: Path, manifest: Manifest) -> bool:
    try:
        check_folder(folder)
        for split in manifest["splits"]:
            map_split(folder, split)
    except UserError:
        return False
    needed = ["dict.txt", *(f"{split}.docs" for split in manifest["splits"])]
    return all((folder / name).is_file() for name in needed)


def _size(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths)
