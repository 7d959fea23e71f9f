import pytest
import torch

from faults import Faults, RandomKills, Subject


@pytest.fixture(scope="module")
def slow_imports():
    return [
        "hf_trainer.cli",
        "hf_trainer.learner",
        "transformers.models.bert.modeling_bert",
        "sklearn.linear_model",
        "sklearn.feature_extraction.text",
    ]


def checkpoint_weights(folder):
    weights = torch.load(folder / "training.pt")["model"]
    return {name: weight.numpy().tobytes() for name, weight in weights.items()}


class TestFaults(Faults):
    @pytest.fixture(scope="class")
    @classmethod
    def subject(cls, encoder, data):
        plain = ["--recipe", "plain", "--epochs", 8, "--lr", 1e-3]
        return Subject(
            "hf_trainer",
            [data, "--model", encoder, *plain, "--device", "cpu"],
            [data, "--model", encoder, "--lora-rank", 10**10, "--device", "cpu"],
            lambda run: ["predict", run, data, "--json"],
            checkpoint_weights,
        )


class TestAutomaticRecipe(RandomKills):
    @pytest.fixture(scope="class")
    @classmethod
    def subject(cls, encoder, data):
        arguments = [data, "--model", encoder, "--device", "cpu", "--keep-checkpoints"]
        return Subject("hf_trainer", arguments, [], None, checkpoint_weights)

    @pytest.fixture(scope="class")
    @classmethod
    def arguments(cls, subject):
        return lambda run: [*subject.arguments, "--save-every", 4, "--out", run]


class TestFolds(TestAutomaticRecipe):
    @pytest.fixture(scope="class")
    @classmethod
    def arguments(cls, subject):
        return lambda run: [*subject.arguments, "--folds", 2, "--save-every", 4, "--out", run]
