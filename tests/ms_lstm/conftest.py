import json
import random

import pytest

from ms_lstm import cli

CUES = {"food": ["rice", "面"], "sport": ["goal", "球"], "travel": ["hotel", "船"]}
FILLER = "a the of and it was very so then we 的 了 是 , !".split()  # noqa: SIM905


@pytest.fixture(scope="session")
def write_topics():
    """Write a file of texts in which one word among fillers decides the label."""

    def write(path, rows, labels=tuple(CUES), seed=0):
        rng = random.Random(seed)
        with path.open("w", encoding="utf-8") as file:
            for row in range(rows):
                label = labels[row % len(labels)]
                words = rng.choices(FILLER, k=rng.randint(3, 14))
                words.insert(rng.randint(0, len(words)), rng.choice(CUES[label]))
                print(json.dumps({"text": " ".join(words), "label": label}), file=file)
        return str(path)

    return write


@pytest.fixture(scope="session")
def topics(write_topics, tmp_path_factory):
    """Sizes that no batch size divides: 97 rows leave one for an epoch's last update."""
    folder = tmp_path_factory.mktemp("topics")
    return {
        split: write_topics(folder / f"{split}.jsonl", rows, seed=rows)
        for split, rows in (("train", 97), ("valid", 23), ("test", 31))
    }


@pytest.fixture(scope="session")
def tiny(topics):
    settings = {"hidden_size": 8, "embedding_size": 8, "batch_size": 16, "lr": 0.03, "epochs": 2}
    return settings | {"valid": topics["valid"], "device": "cpu"}


@pytest.fixture(scope="session")
def trained(topics, tiny, tmp_path_factory):
    from ms_lstm import Classifier

    classifier = Classifier(**tiny | {"hidden_size": 16, "epochs": 10, "dropout": 0})
    out = tmp_path_factory.mktemp("trained") / "run"
    return classifier.train(topics["train"], test=topics["test"], out=out)


@pytest.fixture(scope="session")
def flags():
    return lambda settings: [
        f"--{key.replace('_', '-')}={value}" for key, value in settings.items()
    ]


@pytest.fixture
def app():
    return cli.app


@pytest.fixture(scope="session")
def weights():
    """The bytes of a run's best model and of its last checkpoint, with the optimizer's state."""

    def read(run):
        last = max((run / "checkpoints").glob("step-*"))
        files = [run / "best_model" / "model.ckpt", last / "model.ckpt", last / "optimizer.ckpt"]
        return [file.read_bytes() for file in files]

    return read
