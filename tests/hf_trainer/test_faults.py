import pytest
import torch

from faults import Faults, Subject


def checkpoint_weights(folder):
    weights = torch.load(folder / "training.pt")["model"]
    return {name: weight.numpy().tobytes() for name, weight in weights.items()}


class TestFaults(Faults):
    @pytest.fixture(scope="class")
    @classmethod
    def subject(cls, encoder, data):
        return Subject(
            "hf_trainer",
            [data, "--model", encoder, "--epochs", 8, "--lr", 1e-3, "--device", "cpu"],
            [data, "--model", encoder, "--lora-rank", 10**10, "--device", "cpu"],
            lambda run: ["predict", run, data, "--json"],
            checkpoint_weights,
        )
