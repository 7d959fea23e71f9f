import pytest

from fairseq_bart import cli
from fairseq_bart.engine.weights import read_checkpoint
from faults import Faults, Subject


@pytest.fixture
def app():
    return cli.app


def checkpoint_weights(folder):
    weights = read_checkpoint(folder / "checkpoint.pt")["model"]
    return {name: weight.numpy().tobytes() for name, weight in weights.items()}


class TestFaults(Faults):
    @pytest.fixture(scope="class")
    @classmethod
    def subject(cls, prepared, quick):
        return Subject(
            "fairseq_bart",
            [prepared.folder, *quick, "--batch-size", 24, "--epochs", 8],
            [prepared.folder, "--model", "tiny", "--fairseq", f"--encoder-ffn-embed-dim {10**10}"],
            lambda run: ["fill", run, "The farmer <mask> the old bridge.", "--json"],
            checkpoint_weights,
        )
