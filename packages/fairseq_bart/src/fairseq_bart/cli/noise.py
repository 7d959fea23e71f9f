"""`fairseq-bart noise`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from pydantic import Field

from fairseq_bart.corpus.options import CorpusOptions, VocabularyOptions
from fairseq_bart.noise_options import NoiseOptions
from fairseq_bart.settings import Settings
from padless.cli.command import JsonFlag, print_json
from padless.notices import printable
from padless.settings import DATA

_MEASURED = 2000
AtLeastOne = Annotated[int, Parameter(validator=validators.Number(gte=1))]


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
