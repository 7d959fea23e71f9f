"""The verbs that open a trained model: `evaluate`, `fill` and `export`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators
from pydantic import Field

from fairseq_bart.corpus.options import CorpusOptions, NoiseOptions
from padless import UserError
from padless.cli.command import JsonFlag, print_json
from padless.notices import chose, format_metrics, printable, warn
from padless.runs.formats import RECORD
from padless.runs.record import read_record
from padless.settings import DATA

if TYPE_CHECKING:
    from fairseq_bart.engine.bart import Bart
    from fairseq_bart.model.sources import ModelFiles

_TOLERANCE = 1e-3
UpTo100 = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))]


class EvaluateOptions(NoiseOptions, CorpusOptions):
    max_length: Annotated[int | None, DATA] = Field(default=None, ge=4)
    """The most tokens in a sample. Default: the run's, or else 512."""
    source_column: Annotated[str | None, DATA] = None
    """For a fine-tuned model: the column that it reads."""
    target_column: Annotated[str | None, DATA] = None
    """The column that its outputs are scored against. With it, any model is scored on pairs."""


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
    """Score a model on a corpus with its run's noise, or a fine-tuned one on pairs.

    Parameters
    ----------
    run
        A run, a transformers folder, a hub name or a fairseq checkpoint.
    corpus
        Raw text, all of which is scored, or a prepared folder; or pairs, as for `finetune`.
    subset
        The split of a prepared folder. Default: test if it has one, or else valid.
    device
        auto, cpu or cuda, with an index if wanted.
    """
    from fairseq_bart.corpus.prepare import Recipe, prepare
    from fairseq_bart.corpus.prepared import SPLITS, is_prepared
    from fairseq_bart.data import open_for
    from fairseq_bart.model.sources import find_source, trained_columns
    from fairseq_bart.noise import HELD_OUT_SEED, noised_samples

    source = find_source(run)
    options = _with_the_runs_settings(options or EvaluateOptions(), Path(run).expanduser())
    if (like := trained_columns(run)) or options.target_column:
        _evaluate_pairs(source, corpus, options, like, subset or "test", device, as_json)
        return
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
        with _open_model(source, device) as bart:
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


def _evaluate_pairs(
    source: "ModelFiles",
    data: Path,
    options: EvaluateOptions,
    like: tuple[str, ...],
    split: str,
    device: str,
    as_json: bool,
) -> None:
    from fairseq_bart.finetuning import read_held
    from fairseq_bart.generation import open_generator
    from fairseq_bart.pairs.columns import PairOptions
    from fairseq_bart.pairs.samples import PairSamples

    reading = PairOptions(**options.model_dump(include=set(PairOptions.model_fields)))
    flagged = options.source_column or options.target_column
    pairs = read_held(data, split, reading, () if flagged else like)
    with open_generator(source, device) as generator:
        from fairseq_bart.engine.bart import load_bart
        from fairseq_bart.pair_learner import score_pairs

        bart = load_bart(source, generator.model.device)
        samples = PairSamples(pairs, bart.vocabulary, generator.longest)
        for warning in (*pairs.warnings, *samples.warnings("scored")):
            warn(warning)
        metrics, details, _ = score_pairs(bart, generator, samples, "evaluate")
    rows, copying = len(pairs), details["baseline"]["metrics"]
    if as_json:
        print_json(
            {"rows": rows, "tokens": samples.tokens, "metrics": metrics, "baseline": copying}
        )
    else:
        print(f"{rows:,} pairs: {format_metrics(metrics)}")
        print(f"  copying the source: {format_metrics(copying)}")


def _with_the_runs_settings(options: EvaluateOptions, run: Path) -> EvaluateOptions:
    if not (run / RECORD).is_file():
        return options
    names = {*NoiseOptions.model_fields, "max_length"}
    names |= {"split", "min_sentence_length", "text_column"}
    recorded = read_record(run).settings
    stored = {name: value for name, value in recorded.items() if name in names}
    return EvaluateOptions(**stored | options.model_dump(exclude_unset=True))


def fill(
    run: str,
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    top: UpTo100 = 1,
    max_span: UpTo100 = 8,
    device: str = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Generate text for each mask in a text.

    Parameters
    ----------
    run
        A run, a transformers folder, a hub name or a fairseq checkpoint.
    text
        With `<mask>` where words are missing.
    top
        Show this many answers, the likeliest first.
    max_span
        The most tokens to put in place of one mask.
    device
        auto, cpu or cuda, with an index if wanted.
    """
    from fairseq_bart.model.sources import find_source

    with _open_model(find_source(run), device) as bart:
        from fairseq_bart.fill import fill_text

        answers = fill_text(bart, text, max(top, 3), max_span)[:top]
    if as_json:
        print_json({"text": answers[0].text, "candidates": [asdict(one) for one in answers]})
    else:
        print("\n".join(printable(answer.text) for answer in answers))


def export(
    checkpoint: str,
    /,
    *,
    out: Path | None = None,
    dictionary: Path | None = None,
    bpe: str | None = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a transformers folder, with its tokenizer, from a fairseq BART checkpoint.

    Parameters
    ----------
    checkpoint
        A fairseq .pt file, or a folder that holds one.
    out
        A new folder to write. By default NAME-transformers, here.
    dictionary
        The dict.txt that the model was trained with, if it is not beside the checkpoint.
    bpe
        A folder with encoder.json and vocab.bpe, if they are not GPT-2's and not beside dict.txt.
    """
    from fairseq_bart.model.sources import find_source
    from padless.runs.atomic import write_output
    from padless.runs.model_files import write_checksums

    source = find_source(checkpoint, dictionary, bpe)
    if out is None:
        out = Path(f"{Path(checkpoint).resolve().name.removesuffix('.pt')}-transformers")
        chose("folder", out, "--out")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} exists and is left alone. Give --out a new or empty folder.")
    with _open_model(source, "cpu") as bart, write_output(out.resolve()) as draft:
        from fairseq_bart.export import largest_difference, save_for_transformers

        save_for_transformers(bart.weights(), draft)
        difference = largest_difference(bart, draft)
        if not difference <= _TOLERANCE:
            raise RuntimeError(f"The export's logits differ from fairseq's by {difference:.1e}.")
        write_checksums(draft)
    if as_json:
        print_json({"out": out, "max_logit_difference": difference})
    else:
        print(printable(f"Wrote {out}. Its logits are within {difference:.1e} of fairseq's."))


@contextmanager
def _open_model(source: "ModelFiles", device: str) -> Iterator["Bart"]:
    """Load a model. Within the block, a known set-up failure gets doctor's diagnosis."""
    from padless.allocator import keep_freed_memory
    from padless.devices.diagnosis import diagnosed
    from padless.devices.placement import choose_placement

    placement = choose_placement(device, None, "fp32", "fairseq_bart")
    keep_freed_memory()
    with diagnosed("fairseq_bart"):
        from fairseq_bart.engine.bart import load_bart
        from fairseq_bart.model.device import select_device

        yield load_bart(source, select_device(placement))
