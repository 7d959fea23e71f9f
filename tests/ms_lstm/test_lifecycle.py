"""Folds, updates, long texts, ONNX and a teacher."""

import numpy as np
import pytest

from ms_lstm import Classifier, export
from ms_lstm.architecture import Architecture, Description, first_weights
from ms_lstm.lstm import LstmModel
from ms_lstm.model import Network
from padless.classify.inputs import READ_CHARACTERS, Inputs
from padless.models.predictor import Predictor
from padless.studies.baseline import Baseline

TEXTS = ["the rice was very", "球", "so then the HOTEL of 的 zebra , it was " * 3]


def test_folds(topics, tiny, tmp_path):
    settings = {key: value for key, value in tiny.items() if key != "valid"}
    result = Classifier(folds=2, out=tmp_path, **settings).train(topics["train"])
    assert sum(fold["rows"] for fold in result.folds) == 97


def test_an_update_begins_with_the_old_answers(trained, tmp_path):
    rows = [(f"the zebra {n}", "animal") for n in range(8)]
    rows += [("the rice", "food"), ("a goal", "sport"), ("a hotel", "travel")]
    new = Classifier(trained.run, out=tmp_path, max_steps=1, lr=1e-9, device="cpu")
    new.train(rows, valid="none")
    before, after = (
        m.predictor.model.scores(Inputs(TEXTS)).logits for m in (Classifier.load(trained.run), new)
    )
    assert new.labels == ("food", "sport", "travel", "animal")
    np.testing.assert_allclose(after[:, :3], before, atol=1e-5)
    assert (after.argmax(axis=1) < 3).all()


def test_a_text_is_read_whole_if_the_model_was_trained_so(topics, tiny, tmp_path):
    texts = [f"{'a ' * 20}{word}{' a' * 20}" for word in ("rice", "goal")]
    for way, cut in (("cut", 2), ("windows", 0)):
        Classifier(max_length=8, long_texts=way, out=tmp_path / way, **tiny).train(topics["train"])
        found = Classifier.load(tmp_path / way).predictor.model.scores(Inputs(texts))
        assert (sum(found.cut), np.allclose(*found.logits)) == (cut, bool(cut))
    huge = Inputs([text.rjust(READ_CHARACTERS + len(text)) for text in texts])
    found = Classifier.load(tmp_path / "windows").predictor.model.scores(huge)
    assert found.cut.all() and np.allclose(*found.logits)


@pytest.mark.parametrize(
    "shape",
    [(2, True, "max-mean"), (2, False, "last"), (1, True, "last"), (1, False, "mean")],
    ids=str,
)
def test_every_architecture_exports_to_onnx(shape, trained, tmp_path):
    source = Classifier.load(trained.run).predictor
    vocabulary = source.model.description.vocabulary
    architecture = Architecture(len(vocabulary), 4, 5, *shape, 3)
    network = Network(architecture, first_weights(architecture, vocabulary, None, 0))
    scorer = LstmModel(Description(architecture, vocabulary, 20), network)
    export.export_model(Predictor(source.head, scorer), tmp_path / "out", as_onnx=True)
    found, expected = (
        Baseline.load(tmp_path / "out").predictor.model.scores(Inputs(TEXTS)),
        scorer.scores(Inputs(TEXTS)),
    )
    np.testing.assert_allclose(found.logits, expected.logits, atol=1e-6)
    np.testing.assert_allclose(found.vectors, expected.vectors, atol=1e-6)
    assert found.cut.tolist() == expected.cut.tolist() and sum(found.cut) == 1


def test_a_student_learns_from_an_export(trained, topics, tiny, write_topics, command, tmp_path):
    assert command("export", trained.run, "--onnx", "--out", tmp_path / "onnx")[0] == 0
    shipped, source = (
        c.load(m).predict(TEXTS)
        for c, m in ((Baseline, tmp_path / "onnx"), (Classifier, trained.run))
    )
    assert [one.familiarity for one in shipped] == [one.familiarity for one in source]
    flags = {"teacher": tmp_path / "onnx", "unlabelled": write_topics(tmp_path / "pool.jsonl", 200)}
    student = Classifier(**tiny | flags | {"epochs": 5, "dropout": 0}, out=tmp_path / "student")
    result = student.train(write_topics(tmp_path / "few.jsonl", 6, seed=6), test=topics["test"])
    assert result.metrics["test"]["accuracy"] > 0.9
