"""--extra-columns with an encoder. Only `amount` tells the labels apart."""

import numpy as np
import pandas as pd
import pytest

from hf_trainer import Classifier
from padless.errors import UserError
from padless.fitting import boosting
from toy import WORDS

SMALL_AND_LARGE = [{"text": WORDS[0], "amount": amount} for amount in (5, 95)]


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    texts, amounts = map(" ".join, random.choice(WORDS, (rows, 6))), random.uniform(0, 100, rows)
    labels = np.where(amounts > 50, "large", "small")
    return pd.DataFrame({"text": texts, "amount": amounts.round(2), "label": labels})


def answers(model):
    return [one.prediction for one in model.predict(SMALL_AND_LARGE)]


@pytest.fixture(scope="module", autouse=True)
def few_rounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(boosting, "_ROUNDS", 12)
        yield


@pytest.fixture(scope="module")
def first(few_rounds, encoder, tmp_path_factory):
    model = Classifier(encoder, epochs=0, extra_columns="amount", out=tmp_path_factory.mktemp("c"))
    model.train(table(80))
    return model


def test_an_update_inherits_the_columns_unless_it_is_told_not_to(first, tmp_path):
    updated = Classifier(first.run, epochs=0, out=tmp_path / "a")
    assert updated.train(table(60, 1), test=table(40, 2)).update["old"] > 0.9
    assert answers(first) == answers(updated) == ["small", "large"]
    without = Classifier(first.run, epochs=0, extra_columns="none", out=tmp_path / "b")
    without.train(table(60, 1), test=table(40, 2))
    assert without.predictor.head.schema.extra_columns == ()


@pytest.mark.parametrize("has_teacher", [True, False])
def test_unlabelled_texts_need_only_the_teachers_columns(first, encoder, tmp_path, has_teacher):
    pool = tmp_path / "pool.csv"
    table(40, 3)[["text", *["amount"] * has_teacher]].to_csv(pool, index=False)
    given = {"teacher": first.run} if has_teacher else {}
    model = Classifier(encoder, epochs=0, extra_columns="amount", unlabelled=str(pool), **given)
    model.train(table(80), out=tmp_path / "run")
    assert answers(model) == ["small", "large"]


def test_the_columns_join_when_there_is_no_time_for_an_encoder(tmp_path):
    model = Classifier(time="5s", extra_columns="amount", out=tmp_path)
    model.train(table(80))
    assert answers(model) == ["small", "large"]


@pytest.mark.parametrize(
    ("settings", "flag"),
    [({"blend": False}, "--no-blend"), ({"recipe": "plain"}, "--recipe plain")],
)
def test_a_model_that_is_no_blend_refuses_the_columns(settings, flag):
    with pytest.raises(UserError, match=f"Leave out that or {flag}"):
        Classifier(extra_columns="amount", **settings).train("no such file.csv")
