import pytest

from fairseq_bart import cli
from fairseq_bart.engine.weights import read_checkpoint
from faults import Faults, RandomKills, Subject
from jobs import TRAIN


@pytest.fixture
def app():
    return cli.app


@pytest.fixture(scope="module")
def slow_imports():
    return [
        "fairseq_bart.cli",
        "fairseq_bart.pair_learner",
        "fairseq_bart.training",
        "torch._dynamo",
        "transformers.models.bart.modeling_bart",
    ]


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


class TestFinetune(RandomKills):
    program = (TRAIN[0].with_name("fairseq-bart"), "finetune")

    @pytest.fixture(scope="class")
    @classmethod
    def subject(cls, trained, documents, tmp_path_factory):
        pairs = tmp_path_factory.mktemp("pairs") / "pairs.csv"
        rows = [f"{first},{second}" for first, second, *_ in documents]
        pairs.write_text("\n".join(["source,target", *rows]))
        arguments = [pairs, "--model", trained.run, "--epochs", 6, "--device", "cpu"]
        return Subject("fairseq_bart", arguments, [], None, checkpoint_weights)
