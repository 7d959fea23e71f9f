"""The recipe's other models, which need no fine-tuning: they are offered to the blend."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch

from hf_trainer.choices import SECOND, wants_neighbours
from hf_trainer.encoder import KIND, torch_model
from hf_trainer.makers import usable_length, usage_of
from hf_trainer.model import Network, build_model
from hf_trainer.pooling import has_fixed_pooler, set_pooler
from hf_trainer.pretrained import load_config
from hf_trainer.recipe.head import FrozenHead
from hf_trainer.recipe.learner import FrozenHeadLearner
from hf_trainer.settings import Settings
from hf_trainer.unpadding import can_unpad, unpad
from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.data.holdout import sample_rows
from padless.data.splits import Splits
from padless.devices.placement import for_scoring
from padless.errors import UserError
from padless.fitting.distilling import labelled_only
from padless.fitting.linear import Frozen
from padless.fitting.parts import Candidate, neighbours_of, similarity_of
from padless.fitting.trainer import Fitted
from padless.models.base import score_rows
from padless.models.head import Head
from padless.models.passes import PassModel
from padless.notices import warn
from padless.runs.experiment import Experiment
from padless.tasks.base import Scores
from padless.training.job import Job
from padless.training.learner import Alone


def with_other_parts(job: Job, learner: FrozenHeadLearner, fitted: Fitted) -> Fitted:
    """On the first rank, once the updates are made."""
    experiment = job.experiment
    settings, splits, head = cast(Settings, experiment.settings), learner.splits, fitted.head
    second = _second_encoder(experiment, splits, head, learner.model.network.device)
    if splits.schema.pairs:
        return replace(fitted, others=(similarity_of(splits, head, settings.seed, second),))
    others, own = [second] if second else [], None
    if wants_neighbours(settings, splits) and settings.given.get("familiarity_rows") != 0:
        train = labelled_only(splits).train
        is_frozen = not (job.run and job.run.state.best_step)
        stores_all = (settings.familiarity_rows or 0) >= len(train)
        count = len(train) if stores_all else (settings.frozen_rows or 0) * is_frozen
        if (
            is_frozen
            and (known := learner.own_vectors)
            and len(known.rows) >= min(count, len(train))
        ):
            own = known
        elif count and len(train):
            rows = sample_rows(train, splits.schema.task_type, count, settings.seed)
            found = score_rows(fitted.model, train.inputs[rows.tolist()], "training rows", True)
            own = Frozen(rows, cast(Scores, found.vectors))
        others += neighbours_of(own, learner.frozen, splits, head, settings.seed) if own else []
    return replace(fitted, others=tuple(others), own_vectors=own)


@dataclass(frozen=True)
class _Frozen:
    kind = KIND

    model: Network
    scoring: PassModel

    def scores(self, inputs: Inputs) -> Outputs:
        found = self.scoring.scores(inputs)
        return replace(found, logits=found.logits * self.model.scale + self.model.shift)

    def save_model(self, folder: Path) -> None:
        self.model.save(folder)


def _second_encoder(
    experiment: Experiment, splits: Splits, head: Head, device: torch.device
) -> Candidate | None:
    """--second-model, frozen: with a head for single texts, and for its vectors alone for pairs."""
    settings, pairs = cast(Settings, experiment.settings), splits.schema.pairs
    if (name := settings.second_model) in (None, "none"):
        return None
    singles = replace(splits, schema=replace(splits.schema, pairs=False), kept_labels=0)
    try:
        length = settings.given.get("max_length") or usable_length(
            usage_of(name), load_config(name)
        )
        changes = {"model": name, "layers": None, "lora_rank": None, "max_length": length}
        model = build_model(own := settings.model_copy(update=changes), singles)
    except UserError:
        if "second_model" in settings.given:
            raise
        warn(f"{name} does not load, so the blend has no second encoder.")
        return None
    network, logits = model.network.to(device), {}
    if can_unpad(network):
        unpad(network)
    if not pairs:
        fitted = FrozenHead(model, own, singles, Alone(), experiment.placement.precision)
        fitted.fit(settings.frozen_rows or len(splits.train))
        if estimate := fitted.estimate:
            logits["valid"] = np.zeros((len(labelled_only(splits).train), splits.schema.outputs))
            logits["valid"][estimate.rows] = estimate.logits
    elif has_fixed_pooler(network):
        size = network.config.hidden_size
        set_pooler(network, torch.zeros(size), size**0.5)
    precision = for_scoring(experiment.placement, settings.precision).precision
    scoring = torch_model(network, model.tokenizer, precision, whole=head.reads_whole)
    return Candidate.of(
        SECOND, _Frozen(model, scoring), replace(head, schema=singles.schema), logits
    )
