"""`fairseq-bart prepare`."""

import gc
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from pydantic import Field

from fairseq_bart.corpus.options import CorpusOptions, SplitOptions, VocabularyOptions
from padless.cli.command import JsonFlag, print_json
from padless.notices import printable
from padless.settings import DATA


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
    gc.freeze()  # Nor need the interpreter look through them when it exits.
    size = len(prepared.vocabulary)
    if as_json:
        splits = {name: asdict(counts) for name, counts in prepared.splits.items()}
        print_json({"out": prepared.folder, "vocab_size": size, "splits": splits})
    else:
        lines = [*map(prepared.describe, prepared.splits), f"vocabulary: {size:,} tokens"]
        print(printable("\n".join([*lines, f"folder: {prepared.folder}"])))
