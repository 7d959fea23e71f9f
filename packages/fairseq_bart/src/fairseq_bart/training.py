"""From a corpus to a finished run. Data and settings are checked before torch is imported."""

import os
import re
import tempfile
from functools import partial
from pathlib import Path

from fairseq_bart.data import TrainingData, load_data
from fairseq_bart.model.architecture import SIZES
from fairseq_bart.model.sources import ModelFiles, find_start, with_recorded_revision
from fairseq_bart.settings import CHECKPOINT_DEFAULTS, SIZE_DEFAULTS, Settings
from padless import UserError
from padless.allocator import keep_freed_memory
from padless.config import load_settings
from padless.data.predicting.replacing import protect
from padless.devices.diagnosis import diagnosed
from padless.devices.placement import Placement, choose_placement
from padless.notices import chose, note
from padless.runs.experiment import Experiment
from padless.runs.folder import refuse_occupied
from padless.runs.record import TrainResult
from padless.runs.resuming import stored_data, with_stored_settings
from padless.schedule import Schedule
from padless.training.job import fit
from padless.training.launch import count_devices, on_devices, torch_ranks

# The demo is done in about a minute on two cores.
DEMO_SETTINGS = {"model": "tiny", "max_length": 64}
DEMO_VOCABULARY = 2000


def train(
    corpus: str | os.PathLike[str] | None = None,
    *,
    config: str | Path | None = None,
    **settings: object,
) -> TrainResult | None:
    """Train, resume, or find the run finished. With no corpus, run the demo.

    Settings are the flags of `train` with underscores. Anything wrong with them or with the corpus
    raises `padless.UserError`. Under torchrun, ranks other than the first return None.
    """
    chosen, configured = load_settings(Settings, settings, config)
    refuse_occupied(chosen.out, "fairseq_bart")
    chosen = with_stored_settings(chosen)
    corpus = configured or stored_data(chosen) if corpus is None else corpus
    protect(corpus, chosen.valid, chosen.test)
    placement = choose_placement(chosen.device, chosen.devices, chosen.precision, "fairseq_bart")
    if corpus is None:
        note("No corpus given: this is a demo on the language reference that comes with Python.")
        chosen = _for_the_demo(chosen)
    chosen, start = _choose_model(chosen, placement)
    if corpus is None:
        with tempfile.TemporaryDirectory() as folder:
            data = load_data(_write_demo(Path(folder)), "demo", chosen, start)
    else:
        data = load_data(Path(corpus).expanduser(), os.fspath(corpus), chosen, start)
    if chosen.patience and "valid" not in data.splits:
        raise UserError("--patience needs validation text. Leave it out, or give --valid FILE.")
    if chosen.best_metric == "masked_loss" and not chosen.mask:
        raise UserError("--best-metric masked_loss needs masked tokens, and --mask is 0.")
    schedule = Schedule.of(chosen, len(data.splits["train"]), count_devices(placement))
    experiment = Experiment(
        "fairseq_bart", chosen, placement, schedule, data.records, "denoising", (), data.warnings
    )
    experiment, start = with_recorded_revision(experiment, start, chosen.bpe)
    job = partial(_run, experiment, chosen, data, start)
    return on_devices(job, placement, torch_ranks)


def _for_the_demo(settings: Settings) -> Settings:
    settings = settings.with_defaults(DEMO_SETTINGS)
    if settings.model in SIZES and settings.bpe is None:
        settings = settings.with_defaults({"vocab_size": DEMO_VOCABULARY})
    return settings


def _choose_model(settings: Settings, placement: Placement) -> tuple[Settings, ModelFiles | None]:
    model = settings.model
    if model is None:
        model, device = ("small", "CPU") if placement.kind == "cpu" else ("base", "GPU")
        chose("model", model, "--model", f"to suit a {device}")
    start = find_start(model, settings.bpe)
    defaults = SIZE_DEFAULTS.get(model, CHECKPOINT_DEFAULTS)
    settings = settings.with_defaults({"model": model, "best_metric": "loss", **defaults})
    note(
        f"{settings.batch_size} samples a batch, of up to {settings.max_length} tokens, at a peak "
        f"learning rate of {settings.lr:g} (change with --batch-size, --max-length, --lr)"
    )
    return settings, start


def _run(
    experiment: Experiment, settings: Settings, data: TrainingData, start: ModelFiles | None
) -> TrainResult | None:
    keep_freed_memory()
    with diagnosed("fairseq_bart"):
        from fairseq_bart.engine.trainer import join_world
        from fairseq_bart.learner import BartLearner, conclude

        placement, schedule = experiment.placement, experiment.schedule
        with join_world(placement) as world:
            build = partial(BartLearner, settings, data.splits, start, schedule, placement, world)
            return fit(experiment, world, build, partial(conclude, data.splits))


def _write_demo(folder: Path) -> Path:
    """The prose of Python's language reference: a topic is a document, a paragraph a line."""
    from pydoc_data.topics import topics

    seen: set[str] = set()
    documents = []
    for _, topic in sorted(topics.items()):
        paragraphs = (" ".join(part.split()) for part in re.split(r"\n\s*\n", topic))
        # The large topics quote the small ones, which would put held-out text into training.
        prose = [p for p in paragraphs if p.endswith(".") and p[0].isupper() and p not in seen]
        seen.update(prose)
        documents.append("\n".join(prose))
    path = folder / "python-reference.txt"
    path.write_text("\n\n".join(filter(None, documents)), encoding="utf-8")
    return path
