"""What only a GPU can check: `scripts/test fairseq_bart -- --cuda`."""

import numpy as np
import pytest

from fairseq_bart.learner import BartLearner
from jobs import losses

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("error:.*(apex|torch.cuda.amp)")]


@pytest.fixture
def train(cli, prepared, quick, tmp_path):
    def run(name, device, *flags):
        usual = [*quick[:-1], device, "--epochs", 4, "--batch-size", 8, "--lr", 0.003]
        cli("train", prepared.folder, *usual, *flags, "--out", tmp_path / name)
        return losses(tmp_path / name)

    return run


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1e-3), ("fp16", 0.02), ("bf16", 0.05)])
def test_the_gpu_learns_what_the_cpu_learns(train, precision, limit):
    expected = train("cpu", "cpu", "--dropout", 0)
    found = train("cuda", "cuda", "--dropout", 0, "--precision", precision)
    assert expected[-1] < expected[0] - 0.5
    np.testing.assert_allclose(found, expected, atol=limit)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_a_resumed_run_draws_the_same_dropout(train, monkeypatch, precision):
    flags = ["--precision", precision, "--save-every", 2]
    expected, update = train("whole", "cuda", *flags), BartLearner.update
    with monkeypatch.context() as patch:
        patch.setattr(BartLearner, "update", lambda s, n, lr: update(s, n, lr) if n < 8 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train("cut", "cuda", *flags)
    np.testing.assert_allclose(train("cut", "cuda", *flags), expected, atol=5e-3)


def test_a_model_from_the_gpu_scores_and_fills_alike_on_both(train, cli, prepared, tmp_path):
    train("run", "cuda")
    run, text = tmp_path / "run", "In 1901 the <mask> repaired the old bridge."
    scores, fills = [], []
    for device in ("cuda", "cpu"):
        scores.append(cli("evaluate", run, prepared.folder, "--device", device, "--json").json)
        fills.append(cli("fill", run, text, "--device", device).out)
    assert scores[0]["metrics"] == pytest.approx(scores[1]["metrics"], rel=1e-3)
    assert fills[0] == fills[1]
