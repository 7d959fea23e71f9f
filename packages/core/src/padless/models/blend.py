"""The kind `blend`: a weighted sum of other models' logits. A part of weight 0 is not loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import cast

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.devices.placement import Placement
from padless.models.base import Model
from padless.models.head import Head
from padless.models.loading import Request, load_model
from padless.models.mix import Mix
from padless.models.neighbours import Neighbours
from padless.models.tfidf import Tfidf
from padless.tasks.base import Floats, Scores, Task


@dataclass(frozen=True)
class Blend:
    models: Sequence[Model]
    weights: Sequence[float]
    bias: Floats
    task: Task

    def scores(self, inputs: Inputs) -> Outputs:
        """The vectors are those of the first part that gives any."""
        found: list[Outputs] = []
        for model in self.models:
            if isinstance(model, Neighbours):
                found.append(Outputs(model.of_vectors(cast(Scores, found[0].vectors))))
            elif isinstance(model, Tfidf) and any(one.vectors is not None for one in found):
                found.append(replace(model, gives_vectors=False).scores(inputs))
            else:
                found.append(model.scores(inputs))
        logits = weighted_sum([widened(one.logits, self.task) for one in found], self.weights)
        vectors = next((one.vectors for one in found if one.vectors is not None), None)
        return Outputs(logits + self.bias, vectors, reduce(or_, (one.cut for one in found)))


def weighted_sum(logits: Sequence[Scores], weights: Sequence[float] | Floats) -> Floats:
    used = zip(logits, weights, strict=True)
    return np.asarray(sum(weight * one.astype(np.float64) for one, weight in used if weight))


def widened(logits: Scores, task: Task) -> Scores:
    """Give an earlier model's logits a neutral value for each label that was added since."""
    if not (added := task.outputs - logits.shape[1]):
        return logits
    # Where the labels compete, a new one ties with the best, and the other parts decide.
    neutral = logits.max(axis=1, keepdims=True) * (task.loss == "cross_entropy")
    return np.hstack([logits, neutral.repeat(added, axis=1)])


def place(device: str, precision: str) -> Request:
    return Request(device, precision)


def load(folder: Path, head: Head, placement: Placement | Request) -> Blend:
    mix = Mix.of(folder, head)
    first, used = mix.parts[0], [part for part in mix.parts if part.weight]
    models = [
        load_model(folder, placement, replace(head, kind=mix.kind))
        if part is first
        else load_model(folder / part.folder, placement)
        for part in used
    ]
    return Blend(models, [part.weight for part in used], np.array(mix.bias), head.schema.task_type)
