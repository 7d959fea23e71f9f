import csv

import pytest

from hf_trainer import Classifier, cli
from hf_trainer.learner import EncoderLearner
from tiny_encoders import save_tiny
from toy import reviews


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "reviews.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *reviews(150)])
    return path


@pytest.fixture(scope="session")
def trained(encoder, data, tmp_path_factory):
    """A finished run. Tests leave it as it is."""
    out = tmp_path_factory.mktemp("run") / "run"
    classifier = Classifier(encoder, recipe="plain", lr=3e-3, epochs=6, out=out)
    classifier.train(data)
    return classifier


@pytest.fixture
def app():
    return cli.app


@pytest.fixture
def train_whole_and_cut(encoder, data, tmp_path, monkeypatch):
    """Train into `whole`, and into `cut` with a crash at step 15 and a resume."""

    def train(settings):
        settings = settings | {"recipe": "plain"}
        Classifier(encoder, **settings, out=tmp_path / "whole").train(data)
        update = EncoderLearner.update
        with monkeypatch.context() as patch:
            patch.setattr(
                EncoderLearner, "update", lambda s, n, lr: update(s, n, lr) if n < 15 else 1 / 0
            )
            with pytest.raises(ZeroDivisionError):
                Classifier(encoder, **settings, out=tmp_path / "cut").train(data)
        Classifier(encoder, **settings, out=tmp_path / "cut").train(data)

    return train
