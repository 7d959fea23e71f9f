import pickle
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import padless
from estimator_checks import OF_CLASSIFIERS, run_check
from padless import TfidfClassifier, UserError
from toy import reviews

SIGNALS = (("a", "awful"), ("b", "lovely"), ("c", "middling"))
TEXTS, NAMES = map(list, zip(*reviews(60, signals=SIGNALS), strict=True))
CODES = np.arange(60) % 3
MATRIX = np.array([[1, 0, 1], [0, 1, 1], [0, 0, 0]])[CODES]


@pytest.mark.parametrize("check", OF_CLASSIFIERS)
def test_scikit_learns_own_checks(check, monkeypatch):
    run_check(check, TfidfClassifier(), monkeypatch)


@pytest.mark.parametrize(
    "y",
    [
        np.array(["pos", "Pos", "pos."])[CODES].tolist(),
        np.array(["N/A", "a,b", "1.0"])[CODES],
        np.array([10, -1, 2])[CODES].tolist(),
        np.array([5, 1, 3], dtype=np.int8)[CODES],
        np.array([2.0, 0.0, 1.0])[CODES],
        (CODES == 1).tolist(),
        pd.Series(CODES == 1, dtype="boolean"),
        pd.Series(CODES, index=np.arange(60)[::-1], dtype="Int64"),
        pd.Categorical(NAMES, categories=["c", "unused", "b", "a"]),
    ],
)
def test_labels_keep_their_spelling_and_type(y, tmp_path):
    model, wanted = TfidfClassifier().fit(TEXTS, y), np.asarray(y)
    found = model.predict(TEXTS)
    assert [*map(repr, found.tolist())] == [*map(repr, wanted.tolist())]
    assert model.classes_.tolist() == sorted(set(wanted.tolist()))
    assert (model.classes_[model.predict_proba(TEXTS).argmax(axis=1)] == found).all()
    assert model.score(TEXTS, y) == 1
    saved = padless.load(model.save(tmp_path / "model"))
    assert [one.prediction for one in saved.predict(TEXTS)] == [*map(str, wanted)]


@pytest.mark.parametrize(
    "form", [np.array, pd.Series, lambda x: pd.DataFrame({"body": x}), lambda x: np.c_[x], tuple]
)
def test_texts_come_in_any_container(form):
    assert TfidfClassifier().fit(form(TEXTS), NAMES).predict(form(TEXTS)).tolist() == NAMES


@pytest.mark.parametrize("form", [list, pd.Series, pd.DataFrame])
def test_tuples_and_two_columns_are_pairs(form):
    pairs = form([("the same", text) for text in TEXTS])
    model = TfidfClassifier().fit(pairs, NAMES)
    assert model.predict(pairs).tolist() == NAMES
    with pytest.raises(UserError, match="fitted on pairs"):
        model.predict(TEXTS)


@pytest.mark.parametrize(
    "y",
    [MATRIX, MATRIX.tolist(), MATRIX == 1, sparse.csr_matrix(MATRIX), pd.DataFrame(MATRIX)],
)
def test_a_matrix_of_labels_is_answered_with_a_matrix(y):
    model = TfidfClassifier().fit(TEXTS, y)
    assert (model.predict(TEXTS) == MATRIX).all()
    assert ((model.predict_proba(TEXTS) > 0.5) == MATRIX).all()
    assert model.score(TEXTS, y) == 1


def test_a_matrix_of_labels_is_cross_validated():
    assert cross_val_score(TfidfClassifier(), TEXTS, MATRIX, cv=2, scoring="f1_micro").min() > 0.9


def test_a_tables_columns_name_its_labels(tmp_path):
    model = TfidfClassifier().fit(TEXTS, pd.DataFrame(MATRIX, columns=["z", "y", "x"]))
    assert model.classes_.tolist() == ["z", "y", "x"]
    assert padless.load(model.save(tmp_path)).predict(TEXTS[:1])[0].prediction == ["z", "x"]


@pytest.mark.parametrize("sets", [[["x", "z"], ["y"], []], [[-1, 7], [2], []]])
def test_lists_of_labels_are_answered_with_lists(sets):
    y = [sets[code] for code in CODES]
    model = TfidfClassifier().fit(TEXTS, pd.Series(y))
    assert model.predict(TEXTS).tolist() == y
    assert model.score(TEXTS[:2], [sets[0][::-1], ["new"]]) == 0.5


def test_an_empty_text_is_a_row_like_any_other():
    model = TfidfClassifier().fit([*TEXTS, *[""] * 20], [*NAMES, *["empty"] * 20])
    assert model.predict([TEXTS[0], " ", TEXTS[1]]).tolist() == ["a", "empty", "b"]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (["one", None], ["a", "b"], "None at position 1"),
        (pd.Series(["one", None]), ["a", "b"], "nan at position 1"),
        ("one text", ["a", "b"], "type is str"),
        ([], [], "empty"),
        (np.full((2, 3), "text"), ["a", "b"], r"shape \(2, 3\)"),
        (sparse.eye(2), ["a", "b"], "texts themselves"),
        (["", " "], ["a", "b"], "empty text"),
        (["one", "two"], ["a", None], "missing .* at position 1"),
        (["one", "two"], ["a", ""], "empty label"),
        (["one", "two"], ["1", 1], "mixes int and str"),
        (["one", "two"], [0.5, 1.5], "TextRegressor"),
        (["one", "two"], ["a", "a"], "only one class"),
        (["one", "two"], ["a", "b", "c"], "X has 2 rows, and y has 3"),
        (["one", "two"], np.array([[0, 2], [1, 0]]), "only 0 and 1"),
    ],
)
def test_wrong_arrays_are_refused_with_the_cause(x, y, message):
    with pytest.raises(UserError, match=message):
        TfidfClassifier().fit(x, y)


def test_settings_are_checked():
    with pytest.raises(UserError, match="Did you mean 'seed'"):
        TfidfClassifier(random_state=1)
    with pytest.raises(UserError, match="Did you mean 'valid_fraction'"):
        TfidfClassifier().set_params(valid_fracton=0.2)
    with pytest.raises(UserError, match="does not use 'epochs'"):
        TfidfClassifier(epochs=1)
    with pytest.raises(UserError, match="group_column is for files"):
        TfidfClassifier(group_column="user").fit(TEXTS, NAMES)
    with pytest.raises(UserError, match="y is single-label"):
        TfidfClassifier(task="regression").fit(TEXTS, NAMES)
    assert repr(clone(TfidfClassifier(seed=1))) == "TfidfClassifier(seed=1)"


@pytest.mark.slow
def test_a_grid_search_reaches_the_settings_through_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), TfidfClassifier())
    grid = {"tfidfclassifier__seed": np.arange(2), "tfidfclassifier__positive_label": [True]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(np.char.upper(TEXTS), CODES == 1).best_score_ == 1
    found = cross_val_predict(TfidfClassifier(folds=2), TEXTS, NAMES, cv=2, method="predict_proba")
    assert (found.argmax(axis=1) == CODES).mean() > 0.9


def test_fit_is_quiet_and_leaves_no_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = TfidfClassifier().fit(TEXTS, NAMES)
    assert pickle.loads(pickle.dumps(model)).predict(TEXTS).tolist() == NAMES
    assert not list(tmp_path.iterdir())
    assert capsys.readouterr() == ("", "")
    TfidfClassifier(verbose=True, out="run").fit(TEXTS, NAMES)
    assert "Validation" in capsys.readouterr().err
    assert (tmp_path / "run" / "report.html").is_file()


def test_save_replaces_nothing(tmp_path):
    model = TfidfClassifier().fit(TEXTS, NAMES)
    (tmp_path / "README.md").write_text("mine")
    for path in (tmp_path, tmp_path / "README.md"):
        with pytest.raises(UserError, match="left alone"):
            model.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_saved_model_evaluates_a_file_with_its_own_labels(tmp_path):
    table = pd.DataFrame({"body": TEXTS, "mood": np.array(["pos", "Pos", "neg"])[CODES]})
    table.to_csv(tmp_path / "rows.csv", index=False)
    for at, (x, y) in enumerate([(table["body"], table["mood"]), (TEXTS, list(table["mood"]))]):
        saved = padless.load(TfidfClassifier().fit(x, y).save(tmp_path / str(at)))
        assert saved.evaluate(tmp_path / "rows.csv").metrics["accuracy"] == 1


@pytest.mark.slow
def test_estimators_travel_between_processes_and_load_on_first_use():
    code = f"""
import sys, padless
assert "sklearn" not in sys.modules
from sklearn.model_selection import cross_validate
x, y = {TEXTS}, {NAMES}
found = cross_validate(padless.TfidfClassifier(), x, y, cv=2, n_jobs=2, return_estimator=True)
assert all(model.score(x, y) > 0.9 for model in found["estimator"])
"""
    subprocess.run([sys.executable, "-c", code], check=True)
