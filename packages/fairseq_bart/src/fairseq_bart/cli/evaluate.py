"""`fairseq-bart evaluate`."""

import tempfile
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from pydantic import Field

from fairseq_bart.corpus.options import CorpusOptions
from fairseq_bart.noise_options import NoiseOptions
from padless import UserError
from padless.cli.command import JsonFlag, print_json
from padless.notices import chose
from padless.settings import DATA


class EvaluateOptions(NoiseOptions, CorpusOptions):
    max_length: Annotated[int | None, DATA] = Field(default=None, ge=4)
    """The most tokens in a sample. Default: the run's, or else 512."""


def evaluate(
    run: str,
    corpus: Path,
    /,
    *,
    options: Annotated[EvaluateOptions | None, Parameter(name="*")] = None,
    subset: Literal["train", "valid", "test"] | None = None,
    device: str = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Score a model on a corpus, in nats a token. A run's own noise settings are the defaults.

    Parameters
    ----------
    run
        A run, a transformers folder, a hub name or a fairseq checkpoint.
    corpus
        Raw text, all of which is scored, or a prepared folder.
    subset
        The split of a prepared folder. Default: test if it has one, or else valid.
    device
        auto, cpu or cuda, with an index if wanted.
    """
    from fairseq_bart.corpus.prepare import Recipe, prepare
    from fairseq_bart.corpus.prepared import SPLITS, is_prepared
    from fairseq_bart.data import open_for
    from fairseq_bart.inference import opened
    from fairseq_bart.noise import HELD_OUT_SEED, noised_samples
    from fairseq_bart.sources import find_source
    from padless.notices import format_metrics

    source = find_source(run)
    options = _with_the_runs_settings(options or EvaluateOptions(), Path(run).expanduser())
    with tempfile.TemporaryDirectory() as scratch:
        if is_prepared(corpus):
            prepared = open_for(corpus, source.vocabulary, options)
            last = max(prepared.splits, key=SPLITS.index)
            split: str = subset or last
            if split not in prepared.splits:
                raise UserError(f"{corpus} has no {split} split: {', '.join(prepared.splits)}.")
            if subset is None:
                chose("split", split, "--subset")
        elif subset:
            raise UserError(f"--subset is for a prepared folder, and {corpus} is raw text.")
        else:
            split = "test"
            prepared = prepare(Recipe({split: corpus}, source.vocabulary, options), Path(scratch))
        with opened(source, device) as bart:
            from fairseq_bart import evaluation

            positions = bart.architecture.max_position_embeddings
            length = options.max_length or min(512, positions)
            if length > positions:
                raise UserError(f"--max-length {length} is more than the model's {positions}.")
            samples = noised_samples(prepared, split, options, length, HELD_OUT_SEED)
            metrics = evaluation.evaluate(bart, samples, "evaluate")
        rows, tokens = len(samples), prepared.splits[split].tokens
        del samples  # A folder with a mapped file in it cannot be removed everywhere.
    if as_json:
        print_json({"rows": rows, "tokens": tokens, "metrics": metrics})
    else:
        print(f"{rows:,} samples, {tokens:,} tokens: {format_metrics(metrics)}")


def _with_the_runs_settings(options: EvaluateOptions, run: Path) -> EvaluateOptions:
    from padless.runs.record import RECORD, read_record

    if not (run / RECORD).is_file():
        return options
    names = {*NoiseOptions.model_fields, "max_length"}
    names |= {"split", "min_sentence_length", "text_column"}
    stored = {name: value for name, value in read_record(run).settings.items() if name in names}
    return EvaluateOptions(**stored | options.model_dump(exclude_unset=True))
