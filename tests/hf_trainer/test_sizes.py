"""A huge text, and huge numbers."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hf_trainer import Classifier
from padless.classify.inputs import Inputs
from padless.devices.placement import CPU
from padless.models.head import Head
from padless.models.loading import load_model
from toy import reviews

STORED = Path(__file__).parent / "release_0_2"


@pytest.mark.parametrize("name", ["onnx", "multi/best_model"])
def test_windows_end_at_the_limit_and_the_text_counts_as_cut(name, monkeypatch):
    monkeypatch.setattr("padless.classify.inputs.READ_CHARACTERS", 3000)
    head, start = replace(Head.load(STORED / name), long_texts="windows"), "the room " * 400
    model = load_model(STORED / name, CPU, head)
    found = model.scores(Inputs([start[:3000], start + "and one " * 5000]))
    assert found.cut.tolist() == [False, True]
    np.testing.assert_allclose(*found.logits, atol=1e-5)


def test_numbers_near_1e30_train_and_are_printed_short(encoder, tmp_path, capsys):
    rows = [(text, (1 + n % 2 + n / 999) * 1e30) for n, (text, _) in enumerate(reviews(60))]
    model = Classifier(encoder, recipe="plain", task="regression", max_steps=2, out=tmp_path)
    model.train(rows)
    assert 1e30 < model.predict("a lovely room")[0].prediction < 2.1e30
    errors = capsys.readouterr().err
    assert re.search(r"loss \d\.\d{4}e\+59", errors) and not re.search(r"\d{25}", errors)
