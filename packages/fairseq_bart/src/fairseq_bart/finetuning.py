"""From pairs to a finished run. Data and settings are checked before torch is imported."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from fairseq_bart.corpus.bpe import (
    DEFAULT_BPE,
    choose_vocabulary,
    train_vocabulary,
    vocabulary_of_run,
)
from fairseq_bart.corpus.vocabulary import Vocabulary
from fairseq_bart.model.architecture import SIZES, Architecture
from fairseq_bart.model.sources import (
    ModelFiles,
    find_start,
    read_architecture,
    with_recorded_revision,
)
from fairseq_bart.pairs.columns import PairOptions
from fairseq_bart.pairs.reading import Pairs, open_pairs, read_pairs
from fairseq_bart.pairs.samples import PairSamples
from fairseq_bart.settings import SIZE_DEFAULTS, FinetuneSettings
from padless import UserError
from padless.allocator import keep_freed_memory
from padless.config import load_settings
from padless.data.examples import Source
from padless.data.language import detect_language
from padless.data.predicting.replacing import protect
from padless.data.table import WHOLE, listed
from padless.devices.diagnosis import diagnosed
from padless.devices.placement import choose_placement
from padless.notices import chose, note, warn
from padless.runs.experiment import Experiment
from padless.runs.folder import refuse_occupied
from padless.runs.record import SEQ2SEQ, DataRecord, TrainResult
from padless.runs.resuming import with_stored_settings
from padless.schedule import Schedule
from padless.training.job import fit
from padless.training.launch import count_devices, on_devices, torch_ranks

CHINESE_BART = "fnlp/bart-base-chinese"
_MAX_LENGTH, _LONG_PAIR = 512, 256
# The peak learning rate of a trained model of up to each width.
_RATES = {128: 1e-3, 256: 5e-4, 768: 1e-4}
_WIDEST_RATE = 3e-5


def finetune(
    pairs: Source | None = None, *, config: str | Path | None = None, **settings: object
) -> TrainResult | None:
    """Train a model to write each pair's target from its source, or resume, or find the run done.

    `pairs` is a path, a hub name, a DataFrame, a Dataset or a list of (source, target). Settings
    are the flags of `finetune` with underscores. Ranks other than the first return None.
    """
    chosen, configured = load_settings(FinetuneSettings, settings, config)
    if (pairs := configured if pairs is None else pairs) is None:
        raise UserError("Give the pairs: a table with a source and a target column, or a folder.")
    refuse_occupied(chosen.out, "fairseq_bart")
    chosen = with_stored_settings(chosen)
    placement = choose_placement(
        chosen.device, chosen.devices, chosen.precision, "fairseq_bart", cpu_bf16=True
    )
    read = _read_splits(pairs, chosen)
    protect(pairs, chosen.valid, chosen.test)
    if chosen.patience and "valid" not in read:
        raise UserError("--patience needs validation pairs. Leave it out, or drop `--valid none`.")
    chosen, start, splits = _choose_model(chosen, read)
    warnings = [warning for part in read.values() for warning in part.warnings]
    warnings += [warning for name, part in splits.items() for warning in part.warnings(name)]
    for warning in (distinct := tuple(dict.fromkeys(warnings))):
        warn(warning)
    records = {
        name: DataRecord(source=part.name, rows=len(part), fingerprint=part.fingerprint())
        for name, part in read.items()
    }
    if start is None:  # a new model's vocabulary is no part of its settings
        ids = splits["train"].vocabulary.fingerprint[:8]
        records["train"].fingerprint += f"-{ids}"
    schedule = Schedule.of(chosen, len(read["train"]), count_devices(placement))
    experiment = Experiment(
        "fairseq_bart", chosen, placement, schedule, records, SEQ2SEQ, (), distinct
    )
    experiment, start = with_recorded_revision(experiment, start, chosen.bpe)
    return on_devices(partial(_run, experiment, chosen, splits, start), placement, torch_ranks)


def read_held(data: Source, split: str, options: PairOptions, like: tuple[str, ...]) -> Pairs:
    """Read pairs to score on. `like` are the columns that the model was trained on."""
    request = options.request(options.target_column, *like)
    with open_pairs(data, request) as parts:
        table = next(parts[name] for name in (split, "test", "valid", *parts) if name in parts)
        return read_pairs(table(), options, request, like)


def _read_splits(data: Source, settings: FinetuneSettings) -> dict[str, Pairs]:
    request = settings.request(settings.target_column)
    with open_pairs(data, request) as parts:
        if not (table := parts.get("train") or parts.get(WHOLE)):
            raise UserError(
                f"The data has only the splits {listed(parts)}. Name a file to train on."
            )
        read = {"train": read_pairs(table(), settings, request)}
        like = read["train"].columns
        for split in ("valid", "test"):
            if (path := getattr(settings, split)) is None and split in parts:
                read[split] = read_pairs(parts[split](), settings, request, like)
            elif path not in (None, "none"):
                read[split] = read_held(path, split, settings, like)
    rows = len(read["train"])
    counts = {"test": settings.test_fraction * rows}
    counts["valid"] = min(settings.valid_fraction * rows, settings.valid_samples)
    for split, count in counts.items():
        if count and split not in read and getattr(settings, split) is None:
            read["train"], held = read["train"].split(round(count), settings.seed)
            read[split] = replace(held, name=f"{held.name} (held out)")
            chose(f"{split} pairs", f"{len(held):,} held out", f"--{split} or --{split}-fraction")
    if len(read.get("valid", ())) > settings.valid_samples:
        chose("validation pairs", f"{settings.valid_samples:,}", "--valid-samples")
        read["valid"] = read["valid"].spread(settings.valid_samples)
    return {split: read[split] for split in ("train", "valid", "test") if split in read}


def _choose_model(
    settings: FinetuneSettings, read: dict[str, Pairs]
) -> tuple[FinetuneSettings, ModelFiles | None, dict[str, PairSamples]]:
    train, model = read["train"], settings.model
    if model is None:
        is_chinese = detect_language(train.targets) == "chinese"
        chose("model", model := CHINESE_BART if is_chinese else DEFAULT_BPE, "--model")
    start = find_start(model, settings.bpe)
    shape = _shape_of(start) if start else SIZES[model]
    longest = settings.max_length or min(_MAX_LENGTH, shape.max_position_embeddings)
    vocabulary = _vocabulary(settings, start, train)
    splits = {name: PairSamples(pairs, vocabulary, longest) for name, pairs in read.items()}
    rate = next((lr for width, lr in _RATES.items() if shape.d_model <= width), _WIDEST_RATE)
    defaults = {
        "model": model,
        "max_length": longest,
        "batch_size": 8 if splits["train"].tokens > _LONG_PAIR * len(train) else 16,
        "lr": rate if start else SIZE_DEFAULTS[model]["lr"],
        "best_metric": "loss",
    }
    columns = {"source_column": train.columns[0], "target_column": train.columns[1]}
    settings = settings.with_defaults(defaults).model_copy(update=columns)
    note(
        f"{settings.batch_size} pairs a batch, at a peak learning rate of {settings.lr:g} "
        "(change with --batch-size, --lr)"
    )
    return settings, start, splits


def _shape_of(start: ModelFiles) -> Architecture:
    if start.dictionary:  # only torch can read a fairseq checkpoint's
        with diagnosed("fairseq_bart"):
            from fairseq_bart.engine.weights import load_weights

            return load_weights(start).architecture
    return read_architecture(start)


def _vocabulary(settings: FinetuneSettings, start: ModelFiles | None, train: Pairs) -> Vocabulary:
    if start and settings.vocab_size:
        raise UserError(f"{start.name} already has its vocabulary, so --vocab-size cannot apply.")
    chosen = start.vocabulary if start else choose_vocabulary(settings)
    if isinstance(chosen, int):
        own = vocabulary_of_run(settings)
        return own or train_vocabulary([*train.sources, *train.targets], chosen)
    return chosen.closed()


def _run(
    experiment: Experiment,
    settings: FinetuneSettings,
    splits: dict[str, PairSamples],
    start: ModelFiles | None,
) -> TrainResult | None:
    keep_freed_memory()
    with diagnosed("fairseq_bart"):
        from fairseq_bart.engine.trainer import join_world
        from fairseq_bart.pair_learner import PairLearner, conclude_pairs

        placement, schedule = experiment.placement, experiment.schedule
        with join_world(placement) as world:
            build = partial(PairLearner, settings, splits, start, schedule, placement, world)
            return fit(experiment, world, build, conclude_pairs)
