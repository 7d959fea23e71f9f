"""How much the automatic recipe does, with or without --time, and how long a plan will take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_trainer.choices import wants_neighbours
from hf_trainer.entities import plan as tagging
from hf_trainer.recipe.speed import Speed
from hf_trainer.settings import LORA_LR, Settings
from padless.data.splits import Splits
from padless.fitting.distilling import labelled_only
from padless.fitting.folds import pooled_of
from padless.fitting.hints import why_frozen
from padless.fitting.parts import MOST_PAIRS
from padless.fitting.settings import FEW_ROWS
from padless.schedule import Schedule

Plan = dict[str, Any]
"""The settings that the recipe chose. Given as flags, they repeat the run."""

_BASE_SIZE = 12 * 768
_BASE_LR, _PAIR_LR, _SMALL_LR = 2e-5, 5e-5, 5e-5
# A base-size encoder makes 2 epochs, so that with the frozen pass it takes no longer than the plain
# recipe. A small one can afford more. Pairs gain little from the frozen head, and keep all 3.
_BASE_EPOCHS, _EPOCHS, _FEWEST_UPDATES = 2, 3, 40
_BRIEF_LABELS, _BRIEF_ROWS_A_LABEL = 40, 15
_MOST_EPOCHS, _MOST_UPDATES = 20, 300
"""With time to spare, it stops at the later of these two."""
_FEWEST_TIMED_UPDATES = 10
_FROZEN_ROWS, _TIMED_FROZEN_ROWS, _FEWEST_ROWS = 4000, 10_000, 100
_UNLABELLED_BYTES, _FEWEST_UNLABELLED = 800_000, 300
"""The unlabelled text that a small encoder reads, which is about a minute's work for two cores."""
_MOST_CELLS = 20_000_000
"""Rows times outputs, in fitting the head."""
_HEAD_SECONDS = 7e-7
"""For each of those."""
_VALIDATION_SHARE, _MOST_VALIDATIONS = 0.05, 20
_FAMILIARITY_SHARE, _NEIGHBOURS_SHARE = 0.03, 0.1
_REPORT_SECONDS, _LOAD_SECONDS = 2.5, 3


def untimed_plan(settings: Settings, splits: Splits, config: Any, devices: int) -> Plan:
    """The plan without --time, from the data and the model. The user's settings stay."""
    rows, pairs = len(splits.train), splits.schema.pairs
    size = getattr(config, "num_hidden_layers", 12) * getattr(config, "hidden_size", 768)
    small = size < _BASE_SIZE * 0.75
    lr = _PAIR_LR if pairs else _SMALL_LR if small else _BASE_LR
    if rows >= FEW_ROWS and not pairs:  # with few rows, a higher rate only memorises them
        lr *= 2
    is_brief = small and _gains_in_one_epoch(settings, splits)
    lr *= 2 if is_brief else 1
    plan: Plan = {"lr": LORA_LR if settings.lora_rank else lr}
    plan["batch_size"] = 32 if small and rows >= 5000 and not pairs else 16
    wanted = max(_FEWEST_ROWS, rows // 20) if is_blind(splits, config) else _FROZEN_ROWS
    if tags_words := splits.schema.task_type.tags_words:
        plan["lr"] = LORA_LR if settings.lora_rank else tagging.lr(config, settings.layers)
        plan["batch_size"], wanted = tagging.batch_size(splits), tagging.frozen_rows(splits)
    # Without fine-tuning, a row that the head leaves out would never be learned from.
    plan["frozen_rows"] = _bounded(rows if settings.stays_frozen else min(rows, wanted), splits)
    if (pool := splits.unlabelled) is not None:
        budget = _UNLABELLED_BYTES / (1 if small else 4)
        sizes = np.cumsum([len(text.encode(errors="replace")[:2000]) for text in pool.texts])
        fewest = max(_FEWEST_UNLABELLED, 10 * splits.schema.outputs)
        plan["unlabelled_rows"] = min(max(int(sizes.searchsorted(budget)), fewest), len(pool))
    if wants_neighbours(settings, splits) and not why_frozen(settings, splits):
        plan["familiarity_rows"] = rows  # the neighbours read the same vectors
    plan = _unless_given(settings, plan)
    schedule = Schedule.of(settings.model_copy(update=plan), rows, devices)
    epochs = 1 if is_brief else _EPOCHS if small or pairs else _BASE_EPOCHS
    steps = epochs * schedule.steps_per_epoch
    if small:
        steps = max(steps, min(_FEWEST_UPDATES, _MOST_EPOCHS * schedule.steps_per_epoch))
    if tags_words:
        steps = tagging.updates(schedule.steps_per_epoch)
    steps = schedule.steps if settings.sets_length else 0 if why_frozen(settings, splits) else steps
    eval_rows = settings.eval_rows or (len(splits.valid) if splits.valid else None)
    eval_every = _eval_every(steps, schedule.rows_per_step, eval_rows)
    return plan | {"max_steps": steps} | _unless_given(settings, {"eval_every": eval_every})


def _gains_in_one_epoch(settings: Settings, splits: Splits) -> bool:
    """With many labels of few rows each, the neighbours gain what further epochs would."""
    rows, labels = len(splits.train), splits.schema.outputs
    is_thin = labels >= _BRIEF_LABELS and rows <= min(_BRIEF_ROWS_A_LABEL * labels, FEW_ROWS - 1)
    is_chosen = not (
        settings.seconds or settings.sets_length or settings.lora_rank or settings.gives("lr")
    )
    return is_thin and is_chosen and not splits.kept_labels and wants_neighbours(settings, splits)


def is_blind(splits: Splits, config: Any) -> bool:
    """Whether the frozen encoder tells little: on pairs, unless it was trained to judge pairs."""
    judges = any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ())
    return splits.schema.pairs and not judges


def token_cost(config: Any) -> float:
    """In proportion to what a token costs in an encoder."""
    return float(
        getattr(config, "num_hidden_layers", 12) * getattr(config, "hidden_size", 768) ** 2
    )


@dataclass(frozen=True)
class Budget:
    """Forecasts how long the parts of one run take on this machine."""

    splits: Splits
    speed: Speed
    schedule: Schedule
    is_blind: bool = False
    second_cost: float = 0
    """Of a row in the second encoder, as a share of its cost in the first."""

    def seconds(self, settings: Settings, schedule: Schedule) -> float:
        """The seconds from the start of the frozen pass to the report."""
        pauses = sum(map(schedule.pauses, range(schedule.steps + 1)))
        work = schedule.steps * self.speed.update + pauses * self.pause(settings.eval_rows)
        work += self._timed_saves(settings, work, pauses - schedule.pauses(0))
        work -= self.speed.checkpoint * schedule.pauses(0)  # there is none before the first update
        trained = schedule.steps * schedule.rows_per_step or 3 * (settings.frozen_rows or 0)
        return self.frozen_pass(settings) + work + self.ending(settings, trained)

    def frozen_pass(self, settings: Settings) -> float:
        labelled = min(settings.frozen_rows or 0, len(labelled_only(self.splits).train))
        rows = labelled if self.splits.unlabelled is not None else settings.frozen_rows or 0
        return self.frozen(rows + (settings.unlabelled_rows or 0)) + rows * self.head_row

    @property
    def head_row(self) -> float:
        """The seconds that a row adds to fitting the head. They matter only with many labels."""
        return _HEAD_SECONDS * self.splits.schema.outputs

    def frozen(self, rows: int) -> float:
        return rows * self.speed.row["train"] / self.schedule.devices

    def pause(self, eval_rows: int | None) -> float:
        """The seconds that it takes to validate and save once."""
        return self._scoring("valid", eval_rows) + self.speed.model + self.speed.checkpoint

    def ending(self, settings: Settings, trained: int = 0) -> float:
        """The seconds for the final scores, familiarity and report, all on the first rank."""
        work = self._scoring("test") + (self._scoring("valid") if settings.eval_rows else 0)
        if self.splits.kept_labels:  # the old model is scored too
            work += (self._scoring("test") or self._scoring("valid")) + self.speed.model
        stored, held_out = settings.vector_rows(len(self.splits.train), trained)
        is_fold = settings.folds and not pooled_of(self.splits)
        if stored and (not is_fold or stored == len(self.splits.train)):
            work += self.frozen(stored) + self._scoring("valid", held_out)
        return work * self.schedule.devices + self.speed.model + self.second() + _REPORT_SECONDS

    def second(self) -> float:
        """The seconds that the second encoder takes, on the first rank."""
        rows = min(len(self.splits.train), MOST_PAIRS if self.splits.schema.pairs else _FROZEN_ROWS)
        work = self.frozen(rows) + self._scoring("valid") + self._scoring("test")
        return self.second_cost and self.second_cost * work * self.schedule.devices + _LOAD_SECONDS

    def plan_frozen_pass(self, settings: Settings, seconds: float) -> Plan | None:
        """The rows to fit the head and to validate on, or None if even the fewest take too long."""
        rows, valid = len(self.splits.train), self.splits.valid
        tags_words, eval_rows = self.splits.schema.task_type.tags_words, None
        fewest = tagging.fewest_rows(self.splits) if tags_words else _FEWEST_ROWS
        if valid is not None:
            affordable = max(int(0.04 * seconds / self._scoring("valid", 1)), fewest)
            # A part has to be small to pay, as the whole is then scored once more at the end.
            eval_rows = settings.eval_rows or (affordable if affordable < len(valid) / 2 else None)
        stored = int(_FAMILIARITY_SHARE * seconds / self.frozen(self.schedule.devices))
        stored = min(stored, settings.vector_rows(rows, 3 * rows)[0])
        is_cheap = self.frozen(rows * self.schedule.devices) <= _NEIGHBOURS_SHARE * seconds
        stored = rows if is_cheap and wants_neighbours(settings, self.splits) else stored
        plan = _unless_given(settings, {"eval_rows": eval_rows, "familiarity_rows": stored})
        spare = (
            seconds
            - self.ending(settings.model_copy(update=plan))
            - self._scoring("valid", eval_rows)
        )
        affordable = int((spare - self.speed.model) / (self.frozen(1) + self.head_row))
        if affordable < min(rows, max(fewest, 0 if tags_words else 2 * self.splits.schema.outputs)):
            return None
        # A frozen row costs a third of a trained one and teaches more, until there are many.
        wanted = min(1000 * max(self.splits.schema.outputs, 2), _TIMED_FROZEN_ROWS)
        if self.is_blind:
            wanted = max(_FEWEST_ROWS, affordable // 20)
        if tags_words:
            wanted = min(max(fewest, affordable // 10), tagging.frozen_rows(self.splits))
            wanted = rows if why_frozen(settings, self.splits) else wanted
        wanted = min(wanted, rows, affordable)
        if (pool := self.splits.unlabelled) is not None:
            left = affordable - min(wanted, len(labelled_only(self.splits).train))
            left //= 1 if why_frozen(settings, self.splits) else 3
            plan |= _unless_given(settings, {"unlabelled_rows": max(min(len(pool), left), 1)})
        return plan | _unless_given(settings, {"frozen_rows": _bounded(wanted, self.splits)})

    def plan_updates(self, settings: Settings, plan: Plan, seconds: float) -> Plan:
        """Plan as many updates as fit into the `seconds` left after the frozen pass."""
        eval_rows, valid = plan.get("eval_rows", settings.eval_rows), self.splits.valid
        pause = self.pause(eval_rows)
        seconds -= self.ending(settings.model_copy(update=plan)) + pause - self.speed.checkpoint
        pauses = min(max(int(_VALIDATION_SHARE * seconds / pause), 1), _MOST_VALIDATIONS)
        pauses = 1 if valid is None else pauses
        seconds -= self._timed_saves(settings, seconds, pauses)
        steps = int((seconds - pauses * pause) / self.speed.update)
        if settings.eval_every:
            steps = int((seconds - pause) / (self.speed.update + pause / settings.eval_every))
        steps = min(steps, self.most_updates(settings)) if steps >= _FEWEST_TIMED_UPDATES else 0
        every = {"eval_every": max(1, math.ceil(steps / pauses))}
        return {"max_steps": steps} | _unless_given(settings, every)

    def most_updates(self, settings: Settings) -> int:
        if why_frozen(settings, self.splits):
            return 0
        return max(_MOST_EPOCHS * self.schedule.steps_per_epoch, _MOST_UPDATES)

    def _timed_saves(self, settings: Settings, seconds: float, pauses: int) -> float:
        """The seconds for the checkpoints that --save-minutes adds between validations."""
        return (
            pauses
            * (seconds / max(pauses, 1) // (60 * settings.save_minutes))
            * self.speed.checkpoint
        )

    def _scoring(self, split: str, rows: int | None = None) -> float:
        whole = len(getattr(self.splits, split) or ())
        return min(rows or whole, whole) * self.speed.row.get(split, 0) / self.schedule.devices


def _eval_every(steps: int, rows_per_step: int, eval_rows: int | None) -> int:
    """Updates between validations, so that they cost a twentieth of training.

    A scored row costs a third of a trained one.
    """
    count = 3 * _VALIDATION_SHARE * steps * rows_per_step / eval_rows if eval_rows else 1
    return max(1, math.ceil(steps / min(max(round(count), 1), _MOST_VALIDATIONS)))


def _bounded(rows: int, splits: Splits) -> int:
    return min(rows, max(_FEWEST_ROWS, _MOST_CELLS // splits.schema.outputs))


def _unless_given(settings: Settings, plan: Plan) -> Plan:
    return {name: value for name, value in plan.items() if not settings.gives(name)}
