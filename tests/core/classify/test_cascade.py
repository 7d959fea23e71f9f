"""--fast. The models look their logits up by a text's number."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from padless import UserError
from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.data.schema import Schema
from padless.models.blend import Blend
from padless.models.cascade import made_fast
from padless.models.head import Head
from padless.models.held_out import HeldOut
from padless.models.policy import Policy
from padless.models.predictor import Predictor
from padless.models.tfidf import Tfidf

HELD, NEW = 2000, 20_000


@dataclass(frozen=True)
class Simple(Tfidf):
    def scores(self, inputs):
        return Outputs(self.weights[[*map(int, inputs.texts)]] + self.bias)


@dataclass(frozen=True)
class Encoder:
    logits: np.ndarray
    read: list = field(default_factory=list)

    def scores(self, inputs):
        self.read.extend(inputs.texts)
        return Outputs(self.logits[[*map(int, inputs.texts)]])


def blend_of(task, shares=(1, 1, 1), strength=3.0, held=HELD):
    """Two observers who see the truth through noise. TF-IDF's logits are three times too mild."""
    random, schema, rows = np.random.default_rng(0), Schema(task, ("a", "b", "c")), HELD + NEW
    shares = np.array(shares) / sum(shares)
    if task == "single-label":
        truth = np.eye(3)[targets := random.choice(3, rows, p=shares)]
        prior = np.log(shares)
    else:
        targets = truth = (random.random((rows, 3)) < 0.5).astype(np.float32)
        truth, prior, strength = truth - 0.5, 0, 1.5 * strength
    simple, encoder = (s * (s * truth + random.normal(size=(rows, 3))) for s in (strength, 2))
    simple = (simple + prior) / 3
    parts = [Encoder(encoder), Simple([], simple, np.zeros(3), 0)]
    model = Blend(parts, [1, 3], np.zeros(3), schema.task_type)
    scores = HeldOut.of((encoder + 3 * simple)[:held], targets[:held], tfidf=simple[:held])
    return Predictor(Head("padless", "blend", schema), model, held_out=scores), targets[HELD:]


def answers(predictor):
    inputs = Inputs([*map(str, range(HELD, HELD + NEW))])
    return predictor.head.decide(predictor.model.scores(inputs).logits)


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_most_rows_skip_the_encoder_and_hardly_any_answer_is_lost(task):
    whole, targets = blend_of(task)
    fast, differs = made_fast(whole), whole.head.schema.task_type.differs
    wrong = differs(answers(fast), targets).mean()
    assert 0 < len(whole.model.models[0].read) < 0.3 * NEW
    assert wrong - differs(answers(whole), targets).mean() < 0.003
    assert differs(answers(replace(whole, model=fast.model.quick)), targets).mean() > wrong + 0.01


def test_a_rare_class_does_not_pay_for_the_speed():
    whole, targets = blend_of("single-label", shares=(30, 30, 1), strength=2.0)
    before, after = ((answers(one)[targets == 2] == 2).mean() for one in (whole, made_fast(whole)))
    assert before - after < 0.02


def test_confidence_stays_calibrated_and_targets_are_fitted_to_the_cascades_scores():
    whole, targets = blend_of("single-label", strength=2.0)
    fast = made_fast(whole)
    found = fast.predict(Inputs([*map(str, range(HELD, HELD + NEW))]))
    sure = np.mean([one.confidence for one in found])
    assert sure == pytest.approx((answers(fast) == targets).mean(), abs=0.005)
    own = fast.model.scores(Inputs([*map(str, range(HELD))])).logits
    assert np.sort(fast.held_out.logits, axis=0) == pytest.approx(np.sort(own, axis=0), abs=1e-4)


@pytest.mark.parametrize(
    ("change", "reason"), [({"held": 100}, "needs 250 held-out"), ({"strength": 0.1}, "too seldom")]
)
def test_where_it_cannot_help_it_says_so_and_changes_nothing(change, reason, capsys):
    whole = blend_of("single-label", **change)[0]
    assert made_fast(whole) is whole and reason in capsys.readouterr().err


def test_tfidf_alone_has_no_encoder_to_skip():
    whole = blend_of("single-label")[0]
    alone = replace(whole, model=replace(whole.model, models=whole.model.models[1:]))
    assert made_fast(alone) is alone


def test_familiarity_is_refused():
    with pytest.raises(UserError, match="Leave out one of the two"):
        Policy(min_familiarity=0.05).check(made_fast(blend_of("single-label")[0]))
