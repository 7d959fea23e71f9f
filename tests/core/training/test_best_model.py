"""A `best_model/` that was deleted or damaged, and then the same `train`."""

import shutil

import pytest

from padless import UserError
from padless.studies.baseline import Baseline
from toy import Toy, reviews

pytestmark = pytest.mark.slow

ROWS = reviews(110)
FLIPPED = [(text, {"bad": "good", "good": "bad"}[label]) for text, label in reviews(20, 4)]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.suffix != ".md"}


def flip_a_bit(folder):
    content = bytearray((folder / "weights.npy").read_bytes())
    content[-1] ^= 1
    (folder / "weights.npy").write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        flip_a_bit,
        lambda folder: (folder / "weights.npy").unlink(),
        lambda folder: (folder / "padless.json").unlink(),
        lambda folder: (folder / "padless.json").write_text('{"form'),
    ],
)
def test_it_is_restored_from_the_best_steps_checkpoint(tmp_path, capsys, damage):
    toy = Toy(out=tmp_path, best_metric="loss")
    first, before = toy.train(ROWS, valid=FLIPPED), contents(tmp_path / "best_model")
    assert first.best_step < first.steps
    damage(tmp_path / "best_model")
    assert toy.train(ROWS, valid=FLIPPED) == first
    assert contents(tmp_path / "best_model") == before
    assert "restored from the checkpoint of step 7" in capsys.readouterr().err


def test_training_goes_on_from_the_last_checkpoint_afterwards(tmp_path):
    for name in ("kept", "lost"):
        toy = Toy(out=tmp_path / name, best_metric="loss")
        toy.train(ROWS, valid=FLIPPED)
        if name == "lost":
            shutil.rmtree(tmp_path / "lost/best_model")
        toy.train(ROWS, valid=FLIPPED, epochs=4)
    kept, lost = (tmp_path / n / "checkpoints/step-00000028/state.npy" for n in ("kept", "lost"))
    assert kept.read_bytes() == lost.read_bytes()


def test_without_that_checkpoint_the_cure_is_named(tmp_path):
    toy = Toy(out=tmp_path, best_metric="loss", epochs=5)
    toy.train(ROWS, valid=FLIPPED)
    flip_a_bit(tmp_path / "best_model")
    with pytest.raises(UserError, match=r"no checkpoint holds that model.*--overwrite"):
        toy.train(ROWS, valid=FLIPPED)


def test_a_users_edits_are_no_damage(tmp_path, capsys):
    Toy(out=tmp_path).train(ROWS)
    for name in ("README.md", "padless.json", "notes.txt"):
        with (tmp_path / "best_model" / name).open("a") as file:
            file.write("\n")
    Toy(out=tmp_path).train(ROWS)
    assert "already finished" in capsys.readouterr().err


def test_a_baseline_is_fitted_again(tmp_path):
    first = Baseline(out=tmp_path).train(ROWS)
    (tmp_path / "best_model/tfidf.npz").write_bytes(b"")
    assert Baseline(out=tmp_path).train(ROWS).metrics == first.metrics
    assert Baseline.load(tmp_path).predict("lovely")[0].prediction == "good"
