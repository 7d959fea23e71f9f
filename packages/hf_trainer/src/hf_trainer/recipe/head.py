"""Fit a network's head to the vectors of its frozen encoder."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from hf_trainer.encoder import torch_model
from hf_trainer.model import Network, build_model, output_layer
from hf_trainer.pooling import activated, has_fixed_pooler, pooler, set_pooler
from hf_trainer.settings import Settings
from hf_trainer.unpadding import can_unpad, unpad
from padless.batching import Indexes
from padless.classify.inputs import Inputs
from padless.data.holdout import assign_folds, out_of_fold, sample_rows
from padless.data.joining import places_in
from padless.data.splits import Splits
from padless.errors import UserError
from padless.fitting.baseline import cross_validates
from padless.fitting.distilling import labelled_only, training_targets
from padless.fitting.experiments import class_weights
from padless.fitting.few_labels import Hints, fit_with_hints
from padless.fitting.hints import names_of
from padless.fitting.linear import UNTUNED, Estimate, Frozen, fit_linear
from padless.fitting.updating import absent_labels, new_to, old_folder, origin_to_score_with
from padless.models.base import score_rows
from padless.models.familiarity import Familiarity
from padless.models.head import Head
from padless.models.mix import uses_own_model
from padless.notices import warn
from padless.tasks.base import Floats, Mask, Scores, Targets, dense
from padless.training.learner import World

ESTIMATED = f"the model on the frozen encoder{UNTUNED}"
_ORIGINAL = f"a new model on the pretrained encoder{UNTUNED}"
_MOST_STAND_INS, _MOST_SHARED = 50, 0.7


@dataclass
class FrozenHead:
    """Fits the head of a network, and keeps what it learned on the way."""

    model: Network
    settings: Settings
    splits: Splits
    world: World
    precision: str
    estimate: Estimate | None = None
    frozen: Frozen | None = None
    """For cross-validation. After an update, they are the pretrained encoder's."""
    own: Frozen | None = None
    """The training rows' vectors, as this network gives them."""

    def fit(self, count: int) -> None:
        """Fit the head on `count` of the training rows. Every rank calls it."""
        splits, network, seed = self.splits, self.model.network, self.settings.seed
        task, last = splits.schema.task_type, output_layer(self.model.network)
        train = labelled_only(splits).train if splits.unlabelled is not None else splits.train
        rows = sample_rows(train, task, count, seed) if len(train) else np.empty(0, np.int64)
        old = old_folder(self.settings) if splits.kept_labels else None
        sets_pooler = has_fixed_pooler(network) and not old
        reader = pooler(network) if sets_pooler else last
        vectors, hints = self._encode(self.model, splits, rows, reader)
        targets, prior = self.model.learned(training_targets(splits)[rows]), None
        if old:
            vectors, targets = self._with_old_rows(old, vectors, targets)
        centre, length = _centre_and_length(vectors, hints, last.bias is not None)
        floor = float(activated(network, torch.zeros(1))) if sets_pooler else 0.0

        def standardised(some: Scores) -> Scores:
            some = (some - centre) / length
            return activated(network, torch.tensor(some)).numpy() - floor if sets_pooler else some

        vectors, hints = standardised(vectors), hints and hints.map(standardised)
        if sets_pooler:
            set_pooler(network, torch.tensor(centre), length)
            centre, length = 0 * centre + floor, 1.0
        self.own = Frozen(rows, (vectors[: len(rows)] * length + centre).astype(np.float16))
        if old:
            weight, bias = _weights_of(last)
            prior = weight * length, bias + weight @ centre
        weights = class_weights(self.settings.class_weights, splits)

        def fit(chosen: Mask | slice) -> tuple[Floats, Floats]:
            if hints:
                return fit_with_hints(vectors[chosen], targets[chosen], task, hints, weights)
            has_bias = last.bias is not None
            return fit_linear(vectors[chosen], targets[chosen], task, weights, has_bias, prior)

        def held_out_logits(held: Mask) -> Scores:
            held = np.pad(held, (0, len(vectors) - len(held)))
            weight, bias = fit(~held)
            logits = vectors[held] @ weight.T + bias
            return np.asarray(logits * self.model.scale + self.model.shift)

        # The first rank's head goes to all: another machine's could differ by rounding.
        weight, bias = (self.world.total(part * (not self.world.rank)) for part in fit(slice(None)))
        with torch.no_grad():
            last.weight.copy_(torch.tensor(weight / length))
            if last.bias is not None:
                last.bias.copy_(torch.tensor(bias - weight @ centre / length))
        if splits.valid is not None or not len(rows):
            return
        # The old model knows its own rows too well to score them, so its origin stands in for it.
        fair, whose = (
            new_to(old, splits.train)[rows] if old else np.ones(len(rows), bool),
            ESTIMATED,
        )
        if (original := self._original_vectors(rows)) is not None:
            (vectors, hints), prior, fair, whose = original, None, np.ones_like(fair), _ORIGINAL
        self.frozen = Frozen(rows, vectors[: len(rows)].astype(np.float16))
        if cross_validates(splits) and fair.any() and not self.world.rank:
            logits = out_of_fold(assign_folds(splits.train, task, seed)[rows], held_out_logits)
            self.estimate = Estimate(rows[fair], logits[fair], whose)

    def vectors(self, model: Network, rows: Inputs, reader: nn.Linear) -> Scores:
        """What a layer of the head reads for each row: [rows, size]. The ranks share the work."""
        settings = self.settings
        more = settings.tokens_per_pass, settings.long_texts == "windows", reader
        scorer = torch_model(model.network, model.tokenizer, self.precision, *more)
        vectors = np.zeros((len(rows), reader.in_features))
        mine = np.arange(self.world.rank, len(rows), self.world.size)
        if len(mine):
            inputs = rows[mine.tolist()]
            vectors[mine] = score_rows(scorer, inputs, "frozen encoder", with_vectors=True).vectors
        return self.world.total(vectors) if len(rows) else vectors

    def _encode(
        self, model: Network, splits: Splits, rows: Indexes, reader: nn.Linear
    ) -> tuple[Scores, Hints | None]:
        """The vectors of these training rows, and of any label names and unlabelled texts."""
        names, pool = names_of(self.settings, splits), splits.unlabelled
        vectors = self.vectors(model, splits.train.inputs[rows.tolist()], reader)
        if not names and pool is None:
            return vectors, None
        named = np.zeros((splits.schema.outputs, reader.in_features))
        words = Inputs([name for name in names if name])
        named[np.flatnonzero([*map(bool, names)])] = self.vectors(model, words, reader)
        texts = (pool or Inputs([]))[: self.settings.unlabelled_rows]
        return vectors, Hints(named, self.vectors(model, texts, reader))

    def _original_vectors(self, rows: Indexes) -> tuple[Scores, Hints | None] | None:
        """Standardised vectors from the pretrained encoder behind the updated model."""
        if (origin := origin_to_score_with(self.settings, self.splits)) is None:
            return None
        settings = self.settings.model_copy(update={"model": origin.model, "lora_rank": None})
        afresh = replace(self.splits, kept_labels=0)
        try:
            model = build_model(settings, afresh, origin.revision)
        except UserError:
            warn(f"{origin.model} does not load, so only rows that are new to --model are scored.")
            return None
        network = model.network.to(self.model.network.device)
        reader = pooler(network) if has_fixed_pooler(network) else output_layer(network)
        if can_unpad(network):
            unpad(network)
        vectors, hints = self._encode(model, afresh, rows, reader)
        centre, length = _centre_and_length(vectors, hints, True)
        return (vectors - centre) / length, hints and hints.map(lambda x: (x - centre) / length)

    def _with_old_rows(
        self, old: Path, vectors: Scores, targets: Targets
    ) -> tuple[Scores, Targets]:
        """Add the old model's stored vectors and answers, for labels that have no row."""
        task, kept = self.splits.schema.task_type, self.splits.kept_labels
        absent = places_in(absent_labels(self.splits), task.labels)
        if not len(absent):
            return vectors, targets
        weight, bias = (part[:kept] for part in _weights_of(output_layer(self.model.network)))
        # A blend that left this encoder out has stored another part's vectors.
        stored = Familiarity.load(old) if uses_own_model(old) else None
        if stored and stored.vectors.shape[1] == weight.shape[1]:
            replayed = stored.vectors.astype(np.float64)
        else:
            each = min(len(vectors) // (task.outputs - len(absent)) + 1, _MOST_STAND_INS)
            directions = weight - weight.mean(axis=0) * (task.loss == "cross_entropy")
            replayed = _stand_ins(directions.repeat(each, 0), vectors, self.settings.seed)
        head = Head.load(old)
        answers = dense(
            task.converted(head.decide(replayed @ weight.T + bias), head.schema.task_type)
        )
        wanted = task.has_any(answers, absent)
        both = [task.as_outputs(some) for some in (targets, answers[wanted])]
        return np.concatenate([vectors, replayed[wanted]]), np.concatenate(both)


def _centre_and_length(
    vectors: Scores, hints: Hints | None, may_centre: bool
) -> tuple[Scores, float]:
    """The texts' mean vector, and their mean distance from it."""
    texts = np.concatenate([vectors, hints.unlabelled]) if hints else vectors
    centre = texts.mean(axis=0) * may_centre
    # Large weights on vectors that hardly differ would make fine-tuning unstable.
    return centre, max(float(np.linalg.norm(texts - centre, axis=1).mean()), 1.0)


def _stand_ins(directions: Floats, vectors: Scores, seed: int) -> Floats:
    """Make up vectors along each label's weights, for an old model that stored none.

    How far out the real rows lay is unknown, as is what they shared with the new `vectors`.
    """
    random = np.random.default_rng(seed)
    reach, shared = random.random((2, len(directions), 1))
    reach *= np.linalg.norm(vectors, axis=1).mean() / np.linalg.norm(directions, axis=1)[:, None]
    return np.asarray(
        reach * directions + _MOST_SHARED * shared * random.choice(vectors, len(reach))
    )


def _weights_of(layer: nn.Linear) -> tuple[Floats, Floats]:
    weight = layer.weight.detach().cpu().double().numpy()
    return weight, 0 * weight[:, 0] if layer.bias is None else layer.bias.detach().cpu().numpy()
