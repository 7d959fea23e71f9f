import pickle
import tempfile

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from transformers import pipeline

import padless
from estimator_checks import OF_CLASSIFIERS, OF_REGRESSORS, run_check
from hf_trainer import Classifier, TextClassifier, TextRegressor
from hf_trainer.recipe import budget
from padless import UserError
from padless.runs.record import read_record
from toy import reviews

TEXTS, NAMES = map(list, zip(*reviews(60), strict=True))
GOOD = np.array(NAMES) == "good"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "check"),
    [(TextClassifier, name) for name in OF_CLASSIFIERS]
    + [(TextRegressor, name) for name in OF_REGRESSORS],
)
def test_scikit_learns_own_checks(kind, check, encoder, monkeypatch):
    run_check(check, kind(str(encoder), recipe="plain", max_steps=1, device="cpu"), monkeypatch)


def test_a_fitted_classifier_needs_no_folder(encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for unwanted in ("training.job.save_checkpoint", "models.tfidf.Tfidf.fit"):
        monkeypatch.setattr(f"padless.{unwanted}", lambda *_: pytest.fail("Work is thrown away."))
    y = np.where(GOOD, "Pos", "pos")
    model = TextClassifier(encoder, lr=3e-3, epochs=12, blend=False).fit(TEXTS, y)
    copy = pickle.loads(pickle.dumps(model))
    texts = [*TEXTS[:4], ""]
    assert copy.predict_proba(texts) == pytest.approx(model.predict_proba(texts))
    assert model.score(TEXTS, y) > 0.9
    assert not [*tmp_path.glob("padless*"), *tmp_path.glob("runs")]
    assert capsys.readouterr() == ("", "")

    stock = pipeline("text-classification", str(copy.save("saved")), device="cpu")
    assert [one["label"] for one in stock(TEXTS)] == model.predict(TEXTS).tolist()
    found = [[*one.probabilities.values()] for one in padless.load("saved").predict(TEXTS)]
    assert np.array(found) == pytest.approx(model.predict_proba(TEXTS))


def test_a_regressor_answers_in_the_units_of_y(encoder):
    y = np.where(GOOD, 5, 1)
    assert TextRegressor(encoder, lr=3e-3, epochs=12).fit(TEXTS, y).score(TEXTS, y) > 0.8
    with pytest.raises(UserError, match="finite number"):
        TextRegressor(encoder).fit(TEXTS, NAMES)


def test_a_grid_search_reaches_the_settings_of_train(encoder):
    grid = {"lr": [1e-9, 3e-3]}
    model = TextClassifier(encoder, recipe="plain", epochs=20)
    assert GridSearchCV(model, grid, cv=2, refit=False).fit(TEXTS, GOOD).best_params_["lr"] == 3e-3
    with pytest.raises(UserError, match="Did you mean 'lr'"):
        model.set_params(learning_rate=1)


def test_going_on_from_a_model_keeps_the_order_of_classes(trained):
    signals = (("bad", "awful"), ("good", "lovely"), ("average", "quite " * 9))
    texts, y = map(list, zip(*reviews(60, signals=signals), strict=True))
    model = TextClassifier(trained.run, lr=3e-3, epochs=8).fit(texts, y)
    assert model.classes_.tolist() == ["average", "bad", "good"]
    assert model.score(texts, y) > 0.8
    assert (model.classes_[model.predict_proba(texts).argmax(axis=1)] == model.predict(texts)).all()
    with pytest.raises(UserError, match="differ in the labels 'good'"):
        model.fit(TEXTS, np.where(GOOD, "average", "bad"))


def test_no_epochs_fits_the_head_on_every_row_and_makes_no_update(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "_FROZEN_ROWS", 10)
    assert Classifier(encoder, epochs=0, out=tmp_path).train(reviews(60)).steps == 0
    assert read_record(tmp_path).plan["frozen_rows"] == 60
    ran = [[*one.probabilities.values()] for one in padless.load(tmp_path).predict(TEXTS)]
    fitted = TextClassifier(encoder, epochs=0).fit(TEXTS, NAMES)
    assert fitted.predict_proba(TEXTS) == pytest.approx(np.array(ran))
    with pytest.raises(UserError, match="--epochs 0: must be 1 or more"):
        fitted.set_params(recipe="plain").fit(TEXTS, NAMES)
