import csv

import pytest

from hf_trainer import Classifier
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
    classifier = Classifier(encoder, lr=3e-3, epochs=6, out=tmp_path_factory.mktemp("run") / "run")
    classifier.train(data)
    return classifier


@pytest.fixture
def command(capsys):
    """Run `hf-trainer` in this process, for its exit status, output and errors."""
    from hf_trainer.cli import app
    from padless.command import run_app

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            run_app(app, [str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return run
