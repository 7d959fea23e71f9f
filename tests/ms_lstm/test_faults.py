import pytest

from faults import Faults, Subject


@pytest.fixture(scope="module")
def slow_imports():
    return [
        "ms_lstm.cli",
        "ms_lstm.learner",
        "sklearn.linear_model",
        "sklearn.feature_extraction.text",
    ]


class TestFaults(Faults):
    @pytest.fixture(scope="class")
    @classmethod
    def subject(cls, topics, tiny, flags):
        settings = {"num_layers": 2, "dropout": 0.3, "weight_decay": 0.01, "epochs": 8}
        settings |= {"hidden_size": 16, "embedding_size": 16, "lr": 0.003, "batch_size": 24}
        return Subject(
            "ms_lstm",
            [topics["train"], *flags(tiny | settings)],
            [topics["train"], *flags(tiny | {"hidden_size": 10**6})],
            lambda run: ["predict", run, topics["test"], "--json"],
            lambda folder: [file.read_bytes() for file in sorted(folder.glob("*.ckpt"))],
        )
