"""The verbs for pre-training on a corpus: `train`, `prepare`, `noise` and `cache`."""

import gc
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from pydantic import Field

from fairseq_bart.corpus.options import CorpusOptions, NoiseOptions, SplitOptions, VocabularyOptions
from fairseq_bart.settings import Settings
from padless.cli.command import JsonFlag, print_json
from padless.config import ConfigFlag
from padless.notices import printable
from padless.settings import DATA

_MEASURED = 2000
AtLeastOne = Annotated[int, Parameter(validator=validators.Number(gte=1))]


def train(
    corpus: str | None = None,
    /,
    *,
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Pre-train a new BART, or continue one. The same command again resumes.

    Parameters
    ----------
    corpus
        A text or JSON Lines file, a folder of them, or a folder from `prepare` or
        fairseq-preprocess. With none, a short demo runs.
    """
    from fairseq_bart import training
    from padless.cli.result import print_result

    given = settings.model_dump(exclude_unset=True) if settings else {}
    if result := training.train(corpus, config=config, **given):
        text = "The <mask> of the Union" if corpus else "The <mask> is raised."
        print_result(result, as_json, "fairseq_bart", "fill", str(result.run), text)


class PrepareOptions(SplitOptions, VocabularyOptions, CorpusOptions):
    max_length: Annotated[int, DATA] = Field(default=1024, ge=4, le=2**31 - 1)
    """Cut a longer sentence or line into pieces. `train` packs and cuts to its own limit."""
    seed: Annotated[int, DATA] = Field(default=42, ge=0)
    """Fixes the split."""


def prepare(
    corpus: Path,
    /,
    *,
    options: Annotated[PrepareOptions | None, Parameter(name="*")] = None,
    out: Path | None = None,
    overwrite: bool = False,
    as_json: JsonFlag = False,
) -> None:
    """Encode raw text into fairseq's binary format. `train` does this itself when it must.

    Parameters
    ----------
    corpus
        A text or JSON Lines file, plain or compressed, or a folder of them.
    out
        The folder to write. By default one in the cache, where `train` finds it.
    overwrite
        Replace what was prepared there before.
    """
    # Vocabularies and word lists are many small objects, in which collecting finds nothing.
    gc.set_threshold(1_000_000)

    from fairseq_bart.corpus import prepare as preparing
    from fairseq_bart.corpus.bpe import choose_vocabulary

    options = options or PrepareOptions()
    sources = {"train": corpus} | {name: Path(path) for name, path in options.held_paths.items()}
    recipe = preparing.Recipe(
        sources,
        choose_vocabulary(options),
        options,
        options.held_shares,
        options.max_length,
        options.seed,
    )
    prepared = preparing.prepare(recipe, out, overwrite)
    size = len(prepared.vocabulary)
    if as_json:
        splits = {name: asdict(counts) for name, counts in prepared.splits.items()}
        print_json({"out": prepared.folder, "vocab_size": size, "splits": splits})
    else:
        lines = [*map(prepared.describe, prepared.splits), f"vocabulary: {size:,} tokens"]
        print(printable("\n".join([*lines, f"folder: {prepared.folder}"])))


class ShowOptions(NoiseOptions, VocabularyOptions, CorpusOptions):
    max_length: Annotated[int, DATA] = Field(default=128, ge=4)
    """The most tokens in a sample."""
    seed: Annotated[int, DATA] = Field(default=42, ge=0, lt=2**32)
    """Fixes the split and the noise."""


def noise(
    corpus: Path,
    /,
    *,
    options: Annotated[ShowOptions | None, Parameter(name="*")] = None,
    samples: AtLeastOne = 3,
    epoch: AtLeastOne = 1,
    as_json: JsonFlag = False,
) -> None:
    """Show training samples before and after the noise, and measure the share that is masked.

    Parameters
    ----------
    corpus
        Raw text or a prepared folder, as for `train`.
    samples
        How many to show.
    epoch
        Show this epoch's noise.
    """
    from fairseq_bart.data import open_corpus
    from fairseq_bart.noise import noised_samples

    options = options or ShowOptions()
    prepared = open_corpus(corpus, Settings(**options.model_dump()))
    noised = noised_samples(prepared, "train", options, options.max_length, options.seed)

    def spread(count: int) -> list[int]:
        return sorted({index * len(noised) // count for index in range(count)})

    measured = [noised.get(index, epoch) for index in spread(_MEASURED)]
    tokens = sum(len(sample.target) - 2 for sample in measured)
    share = sum(int(sample.masked.sum()) for sample in measured) / tokens
    decode = prepared.vocabulary.decode
    shown = [
        {"before": decode(sample.target).strip(), "after": decode(sample.source).strip()}
        for sample in (noised.get(index, epoch) for index in spread(min(samples, len(noised))))
    ]
    if as_json:
        print_json({"samples": shown, "masked_share": share, "tokens": tokens})
        return
    for sample in shown:
        print(printable(f"before: {sample['before']}\nafter:  {sample['after']}\n"))
    print(f"{share:.1%} of {tokens:,} tokens are masked, in {len(measured):,} samples.")


def cache(
    *,
    prune: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the prepared text that `train` keeps for reuse, and its size.

    Parameters
    ----------
    prune
        First remove what no command has opened for this many days. 0 removes all.
    """
    from fairseq_bart.corpus import cache as cached

    removed = [] if prune is None else cached.prune(prune)
    entries, folder = cached.list_entries(), cached.cache_folder()
    if as_json:
        total = sum(entry.bytes for entry in entries)
        listed = {"corpora": list(map(asdict, entries)), "removed": list(map(asdict, removed))}
        print_json({"folder": folder, "bytes": total, **listed})
        return
    for entry in entries:
        size = f"{entry.bytes / 1e6:>10,.1f} MB"
        print(f"{entry.folder.name} {size}  used {entry.unused_days:.1f} days ago")
    if prune is not None:
        print(f"Removed {cached.describe_size(removed)}.")
    print(printable(f"{folder} holds {cached.describe_size(entries)}."))
