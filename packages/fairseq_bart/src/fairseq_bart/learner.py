"""The learner of `train`: fairseq's model and Trainer, with their data."""

import shlex
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_bart.corpus.vocabulary import BOS, EOS
from fairseq_bart.engine.bart import Bart, align_positions, build_bart, give_head_start, set_weights
from fairseq_bart.engine.options import parse_options
from fairseq_bart.engine.trainer import SteppedTrainer
from fairseq_bart.engine.unpadded import collate
from fairseq_bart.engine.weights import load_weights
from fairseq_bart.evaluation import evaluate, metrics_of, sum_losses
from fairseq_bart.export import save_for_transformers
from fairseq_bart.fill import fill_ids
from fairseq_bart.model.architecture import SIZES, with_positions
from fairseq_bart.model.sources import CHECKPOINT, ModelFiles
from fairseq_bart.noise import NoisedSamples, Split
from fairseq_bart.settings import BartSettings
from padless import UserError
from padless.batching import BatchPlan
from padless.devices.placement import Placement
from padless.runs.record import Findings
from padless.schedule import Schedule
from padless.training.job import Conclusion
from padless.training.learner import Update, World

_SHOWN, _SHOWN_TOKENS, _LONGEST_SPAN = 5, 32, 4
_SAMPLES_COUNTED = 20_000


class BartLearner:
    def __init__(
        self,
        settings: BartSettings,
        splits: Mapping[str, Split],
        start: ModelFiles | None,
        schedule: Schedule,
        placement: Placement,
        world: World,
        smoothing: float = 0.0,
    ) -> None:
        self._splits, self._schedule, self._world = splits, schedule, world
        train = splits["train"]
        self._plan = BatchPlan(np.ones(len(train), np.int64), schedule, settings.seed)
        self.bart = _build(settings, train, start, _own_options(settings, placement, world.size))
        self._trainer = SteppedTrainer(self.bart, placement.precision == "bf16", smoothing)
        self._trainer.reset_dummy_batch(collate([train.get(0)]))
        self.parameters = self.trainable = sum(p.numel() for p in self._trainer.optimizer.params)
        self._latest_metrics: Mapping[str, float] | None = None
        self.saved_metrics: Mapping[str, float] | None = None
        """The best model's validation metrics, unless it was saved before a resume."""

    def update(self, step: int, lr: float) -> Update:
        train, epoch = self._splits["train"], self._schedule.epoch(step)
        batches = [
            collate([train.get(row, epoch) for row in rows.tolist()])
            for rows in self._plan.batches(step, self._world.rank)
        ]
        return self._trainer.step(batches, lr)

    def validate(self) -> Mapping[str, float]:
        valid, world = self._splits["valid"], self._world
        share = map(valid.get, range(world.rank, len(valid), world.size))
        self._latest_metrics = metrics_of(world.total(sum_losses(self.bart, share)))
        return self._latest_metrics

    def save_checkpoint(self, folder: Path) -> None:
        """Save a fairseq checkpoint, and beside it the dictionary and BPE that it does not hold."""
        steps, per_epoch = self._trainer.get_num_updates(), self._schedule.steps_per_epoch
        place = {"epoch": steps // per_epoch + 1, "iterations_in_epoch": steps % per_epoch}
        self._trainer.save_checkpoint(str(folder / CHECKPOINT), {"train_iterator": place})
        self.bart.vocabulary.save_for_fairseq(folder)

    def load_checkpoint(self, folder: Path) -> None:
        self._trainer.restore(folder / CHECKPOINT)

    def save_model(self, folder: Path) -> None:
        save_for_transformers(self.bart.weights(), folder)
        self.saved_metrics = self._latest_metrics

    def load_model(self, folder: Path) -> Bart:
        """Load the weights that `save_model` wrote."""
        vocabulary = replace(self.bart.vocabulary, stored_ids=())
        stored = ModelFiles(str(folder), folder / "model.safetensors", vocabulary)
        set_weights(self.bart, load_weights(stored), stored.name)
        return self.bart


def _build(settings: BartSettings, train: Split, start: ModelFiles | None, own: list[str]) -> Bart:
    weights = load_weights(start) if start else None
    architecture = (
        weights.architecture
        if weights
        else with_positions(SIZES[str(settings.model)], train.max_length)
    )
    options = parse_options(architecture, own, shlex.split(settings.fairseq))
    if train.max_length > options.max_source_positions:
        raise UserError(
            f"--max-length {train.max_length} is more than the {options.max_source_positions} "
            f"positions of {settings.model}. Lower it."
        )
    bart = build_bart(options, weights.vocabulary if weights else train.vocabulary)
    if weights:
        set_weights(bart, weights, str(settings.model))
    elif settings.init == "aligned":
        give_head_start(bart.model, train.targets(_SAMPLES_COUNTED))
        align_positions(bart.model)
    return bart


def _own_options(settings: BartSettings, placement: Placement, ranks: int) -> list[str]:
    options = [
        f"--seed={settings.seed}",
        f"--lr={settings.lr}",
        f"--clip-norm={settings.clip}",
        f"--distributed-world-size={ranks}",
    ]
    if not any(word.startswith("--optimizer") for word in shlex.split(settings.fairseq)):
        options += ["--adam-betas=(0.9, 0.98)", "--adam-eps=1e-6"]
    options.append(f"--weight-decay={settings.weight_decay}")
    if settings.dropout is not None:
        kinds = ("dropout", "attention-dropout", "activation-dropout")
        options += [f"--{kind}={settings.dropout}" for kind in kinds]
    if placement.kind == "cpu":
        options.append("--cpu")
    if placement.precision == "fp16":
        # A batch that overflows is tried again at half the loss scale.
        options += ["--amp", "--amp-batch-retries=16"]
    return options


def conclude(splits: Mapping[str, NoisedSamples], learner: BartLearner, folder: Path) -> Conclusion:
    """The best model's scores, and a few filled-in samples for the report."""
    bart = learner.load_model(folder)
    metrics: dict[str, Any] = {}
    if "valid" in splits:
        metrics["valid"] = learner.saved_metrics or evaluate(bart, splits["valid"], "valid")
    began = time.perf_counter()
    if "test" in splits:
        metrics["test"] = evaluate(bart, splits["test"], "test")
    seconds = time.perf_counter() - began
    shown = "valid" if "valid" in splits else "train"
    quotes = {"samples": _filled_samples(bart, splits[shown])}
    return Conclusion(Findings(metrics=metrics, details={"samples_split": shown}), seconds, quotes)


def _filled_samples(bart: Bart, noised: NoisedSamples) -> list[dict[str, str]]:
    """The start of a few samples, each with two words in its middle masked."""
    vocabulary, samples, shown = bart.vocabulary, noised.samples.spread(_SHOWN), []
    most = min(_SHOWN_TOKENS, bart.architecture.max_position_embeddings - _LONGEST_SPAN - 2)
    for index in range(len(samples)):
        text = samples[index][0]
        words = np.append(np.flatnonzero(vocabulary.word_starts[text]), len(text))
        words = words[words <= most]
        if len(words) < 4:
            continue
        start, end = words[len(words) // 2 - 1], words[len(words) // 2 + 1]
        before, after = text[:start].tolist(), text[end : words[-1]].tolist()
        source = [BOS, *before, vocabulary.mask, *after, EOS]
        shown.append(
            {
                "source": vocabulary.decode(source).strip(),
                "filled": fill_ids(bart, source, 2, _LONGEST_SPAN)[0].text,
                "target": vocabulary.decode(text[: words[-1]]).strip(),
            }
        )
    return shown
