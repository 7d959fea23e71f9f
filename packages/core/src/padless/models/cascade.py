"""--fast: a blend's TF-IDF part answers where it is sure, and the whole blend reads the rest.

How sure it must be is set on the held-out rows. Its mistakes among the surest rows are too rare to
count well, so two estimates of the loss must both be small: one from the rows that the blend
answers otherwise, and one from TF-IDF's own doubts.
"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.models.base import Model
from padless.models.head import Head
from padless.models.held_out import HeldOut
from padless.models.tfidf import Tfidf
from padless.notices import note, warn
from padless.tasks.base import Floats, Mask, Scores

if TYPE_CHECKING:
    from padless.models.predictor import Predictor
    from padless.tasks.classification import Classification

_MOST_LOSS = 0.002
"""Of each estimate. That leaves room for chance below the 0.3 points that are promised."""
_UNSEEN_LOSS = 0.5
"""Added to the held-out rows' total, for the costly row that they happened to lack."""
_FEWEST_ROWS = math.ceil(_UNSEEN_LOSS / _MOST_LOSS)
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Cascade:
    quick: Tfidf
    """With its logits in the units of the blend's."""
    whole: Model
    head: Head
    """Without targets, which are fitted to the cascade's own scores."""
    threshold: float

    def scores(self, inputs: Inputs) -> Outputs:
        first = self.quick.scores(inputs)
        logits, cut = first.logits.astype(np.float64), np.zeros(len(inputs), bool) | first.cut
        if unsure := np.flatnonzero(~self._is_sure(logits)).tolist():
            rest = self.whole.scores(inputs[unsure])
            logits[unsure], cut[unsure] = rest.logits, rest.cut
        return Outputs(logits, None, cut)

    def answering(self, row: Inputs) -> Model:
        """The model that answers this one row."""
        return self.quick if self._is_sure(self.quick.scores(row).logits)[0] else self.whole

    def _is_sure(self, logits: Scores) -> Mask:
        return _confidences(self.head, logits) > self.threshold


def made_fast(predictor: "Predictor") -> "Predictor":
    """The predictor with a cascade as its model, if one helps. Its targets then need refitting."""
    model, held = predictor.model, predictor.held_out
    parts = getattr(model, "models", ())
    tfidf = next((one for one in parts if isinstance(one, Tfidf)), None)
    if tfidf is None or len(parts) == 1 or held is None or held.tfidf is None:
        why = "it needs a blend of TF-IDF and an encoder that gives texts labels"
    elif len(held.targets) < _FEWEST_ROWS:
        why = f"it needs {_FEWEST_ROWS} held-out rows, and this run had {len(held.targets)}"
    else:
        cascade, own, share = fit_cascade(tfidf, model, predictor.head, held)
        if share >= _LEAST_SHARE:
            note(f"--fast: TF-IDF alone answers about {share:.0%} of texts like the held-out rows.")
            return replace(predictor, model=cascade, familiarity=None, held_out=own)
        why = "TF-IDF is too seldom sure and right on this data"
    warn(f"--fast changes nothing here: {why}. For speed, serve an export made with --int8.")
    return predictor


def fit_cascade(
    tfidf: Tfidf, whole: Model, head: Head, held: HeldOut
) -> tuple[Cascade, HeldOut, float]:
    """The cascade, its own held-out scores, and the share of those rows that TF-IDF answers."""
    assert held.tfidf is not None
    task = head.schema.task_type
    head = replace(head, calibration=replace(head.calibration, goals=()))
    scale = head.calibration.temperature / task.calibrate(held.tfidf, held.targets).temperature
    logits = np.float32(scale) * held.tfidf
    sureness = _confidences(head, logits)
    order = np.argsort(-sureness, kind="stable")
    allowed = int((_losses(head, held.logits[order], logits[order]) <= _MOST_LOSS).sum())
    threshold = float(sureness[order[allowed - 1 : allowed + 1]].mean()) if allowed else 1.0
    scaled = {"weights": tfidf.weights * np.float32(scale), "bias": tfidf.bias * np.float32(scale)}
    cascade = Cascade(replace(tfidf, gives_vectors=False, **scaled), whole, head, threshold)
    sure = sureness > threshold
    own = replace(held, logits=np.where(sure[:, None], logits, held.logits), tfidf=None)
    return cascade, own, float(sure.mean())


def _losses(head: Head, whole: Scores, quick: Scores) -> Floats:
    """For each row: the loss in accuracy or in mean recall, if TF-IDF answered up to that row."""
    task = cast("Classification", head.schema.task_type)
    beliefs, guesses = head.expected(whole), head.expected(quick)
    answers, own = head.decide(whole), head.decide(quick)
    lost = np.abs(task.confidence(beliefs, answers) - task.confidence(beliefs, own))
    doubts = 1 - task.confidence(guesses, own)
    repaired = min(lost.sum() / max(doubts.sum(), 1e-9), 1)  # of TF-IDF's mistakes, by the blend
    missed = guesses * (1 - task.as_outputs(own)) / np.maximum(beliefs.sum(axis=0), 1)
    estimates = [
        (lost.cumsum() + _UNSEEN_LOSS) / len(lost),
        repaired * doubts.cumsum() / len(lost),
        repaired * missed.mean(axis=1).cumsum(),
    ]
    return np.asarray(np.max(estimates, axis=0))


def _confidences(head: Head, logits: Scores) -> Scores:
    task = cast("Classification", head.schema.task_type)
    return task.confidence(head.expected(logits), head.decide(logits))
