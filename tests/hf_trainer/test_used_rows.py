import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from hf_trainer import used_rows
from learners import open_learner, weights_of
from padless.classify.inputs import Inputs
from tiny_encoders import FAMILIES, save_tiny
from toy import reviews

UNSEEN = ["one two three, cheap and slow", "the room was four"]
# The tiny RoBERTa takes the id of [UNK] for padding, whose row must get no gradient.
ROWS = [(f"{text} unknown", label) for text, label in reviews(40)]


def train(learner, steps):
    for group in learner.optimizer.param_groups:
        group["eps"] = 1e-5  # or Adam magnifies the rounding of gradients that are near zero
    return [learner.update(step, 1e-3).loss for step in steps]


@pytest.fixture
def whole_table(monkeypatch):
    """Open a learner that trains every row."""

    def opened(*arguments, **settings):
        monkeypatch.setattr(used_rows, "_MOST_IN_USE", 0)
        return open_learner(*arguments, **settings)

    return opened


@pytest.mark.parametrize(
    ("family", "padding"), [*((family, "none") for family in FAMILIES), ("bert", "longest")]
)
def test_the_saved_model_and_unseen_tokens_are_the_plain_paths(
    family, padding, whole_table, tmp_path
):
    model, found = save_tiny(tmp_path / "model", family), []
    for opened in (open_learner, whole_table):
        # A strong decay, so that unused rows move by far more than the tolerance.
        with opened(model, ROWS, weight_decay=10, padding=padding) as learner:
            losses = train(learner, range(1, 7))
            learner.save_model(tmp_path / "saved")
            saved = {
                k: v.clone() for k, v in load_file(tmp_path / "saved/model.safetensors").items()
            }
            config = (tmp_path / "saved/config.json").read_text()
            found.append((learner, losses, learner.scores(Inputs(UNSEEN)).logits, saved, config))
    fast, plain = found
    assert plain[0].used_rows is None and len(fast[0].used_rows.weight) < 20
    assert (fast[0].parameters, fast[0].trainable) == (plain[0].parameters, plain[0].trainable)
    np.testing.assert_allclose(fast[1], plain[1], atol=1e-6)
    np.testing.assert_allclose(fast[2], plain[2], atol=1e-5)
    torch.testing.assert_close(fast[3], plain[3], atol=1e-6, rtol=0)
    assert fast[4] == plain[4]


def test_a_checkpoint_of_the_whole_table_resumes(encoder, whole_table, tmp_path, monkeypatch):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    with whole_table(encoder, weight_decay=10) as plain:
        train(plain, range(1, 4))
        plain.save_checkpoint(tmp_path / "old")
        train(plain, range(4, 8))
    monkeypatch.undo()
    for name, steps in (("old", (4, 5)), ("new", (6, 7))):
        with open_learner(encoder, weight_decay=10) as fast:
            fast.load_checkpoint(tmp_path / name)
            train(fast, steps)
            fast.save_checkpoint(tmp_path / "new")
    torch.testing.assert_close(weights_of(fast), weights_of(plain), atol=1e-6, rtol=0)
    moments = torch.load(tmp_path / "new/training.pt")["optimizer"][0]["exp_avg"]
    assert moments.shape == fast.used_rows.weight.shape


def test_a_frozen_embedding_is_left_alone(encoder):
    with open_learner(encoder, lora_rank=2) as learner:
        assert learner.used_rows is None
