"""The whole of `train` against transformers.Trainer: loss, clipping, decay and schedule."""

import runpy

import pytest

from hf_trainer.settings import Settings
from manual import ROOT
from toy import reviews


@pytest.mark.parametrize("pairs", [False, True], ids=["texts", "pairs"])
def test_train_learns_what_a_stock_trainer_learns(encoder, pairs):
    compare = runpy.run_path(str(ROOT / "benchmarks" / "agreement.py"))["compare"]
    rows = [("the room", *row) if pairs else row for row in reviews(120)]
    settings = Settings(model=encoder, batch_size=8, lr=3e-3, weight_decay=0.5, max_length=12)
    found = compare(settings, rows[:96], rows[96:])
    assert len(found["losses"]) == 12
    assert found["largest_loss_difference"] < 1e-5
    assert found["largest_probability_difference"] < 1e-5
