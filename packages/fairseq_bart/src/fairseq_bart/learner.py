"""What the core's loop drives: fairseq's model and Trainer, with their data."""

import fairseq_bart.compat  # noqa: F401  # isort: skip

import shlex
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from fairseq_bart.architecture import SIZES, with_positions
from fairseq_bart.criterion import build_criterion
from fairseq_bart.evaluation import metrics_of, sum_losses
from fairseq_bart.export import save_for_transformers
from fairseq_bart.head_start import give_head_start
from fairseq_bart.model import Bart, build_bart, set_weights
from fairseq_bart.noise import NoisedSamples
from fairseq_bart.options import parse_options
from fairseq_bart.settings import Settings
from fairseq_bart.sources import CHECKPOINT, Source
from fairseq_bart.task import collate
from fairseq_bart.trainer import SteppedTrainer
from fairseq_bart.weights import load_weights
from padless import UserError
from padless.batching import BatchPlan
from padless.devices.placement import Placement
from padless.schedule import Schedule
from padless.training.learner import Update, World


class BartLearner:
    def __init__(
        self,
        settings: Settings,
        splits: Mapping[str, NoisedSamples],
        start: Source | None,
        schedule: Schedule,
        placement: Placement,
        world: World,
    ) -> None:
        self._splits, self._schedule, self._world = splits, schedule, world
        train = splits["train"]
        self._plan = BatchPlan(np.diff(train.samples.bounds)[:, 0], schedule, settings.seed)
        self.bart = _build(settings, train, start, _own_options(settings, placement, world.size))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # hydra 1.0 warns of how fairseq calls it
            config = convert_namespace_to_omegaconf(self.bart.options)
        criterion = build_criterion(self.bart, config, placement.precision == "bf16")
        self._trainer = SteppedTrainer(config, self.bart.task, self.bart.model, criterion)
        self._trainer.reset_dummy_batch(collate([train.get(0)]))
        self.parameters = self.trainable = sum(p.numel() for p in self._trainer.optimizer.params)
        self._latest_metrics: Mapping[str, float] | None = None
        self.saved_metrics: Mapping[str, float] | None = None
        """Those of the best model, unless it was saved before a resume."""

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
        """With its dictionary and BPE, which a fairseq checkpoint does not hold."""
        steps, per_epoch = self._trainer.get_num_updates(), self._schedule.steps_per_epoch
        place = {"epoch": steps // per_epoch + 1, "iterations_in_epoch": steps % per_epoch}
        self._trainer.save_checkpoint(str(folder / CHECKPOINT), {"train_iterator": place})
        self.bart.vocabulary.save_for_fairseq(folder)

    def load_checkpoint(self, folder: Path) -> None:
        self._trainer.restore(folder / CHECKPOINT)

    def save_model(self, folder: Path) -> None:
        save_for_transformers(self.bart.weights(), folder)
        self.saved_metrics = self._latest_metrics


def _build(settings: Settings, train: NoisedSamples, start: Source | None, own: list[str]) -> Bart:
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
    elif settings.init == "head-start":
        give_head_start(bart.model, train.samples)
    return bart


def _own_options(settings: Settings, placement: Placement, ranks: int) -> list[str]:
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
