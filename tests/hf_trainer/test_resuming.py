"""What may change between two jobs of one run: the hub's model, the device, `best_model/`."""

import json
import shutil

import pytest
from huggingface_hub import constants

from hf_trainer import Classifier, pretrained
from hf_trainer.learner import EncoderLearner
from padless.runs.record import read_record
from toy import reviews

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def publish(encoder, tmp_path, monkeypatch):
    """Make a commit the newest of `owner/tiny`, in a cache of the hub."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(pretrained, "_hub_answers", pretrained.cache(lambda: False))
    repository = tmp_path / "hub/models--owner--tiny"

    def publish(commit):
        config = shutil.copytree(encoder, repository / "snapshots" / commit) / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"commit": commit}))
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)

    return publish


@pytest.mark.parametrize("recipe", ["plain", "auto"])
def test_a_run_goes_on_with_the_commit_that_it_began_with(publish, tmp_path, recipe):
    def train(**settings):
        run = Classifier("owner/tiny", recipe=recipe, out=tmp_path / "run", **settings)
        folder = run.train(reviews(40)).run
        config = json.loads((folder / "best_model/config.json").read_text())
        return read_record(folder).model_revision, config["commit"]

    publish(OLD)
    assert train(max_steps=1, valid="none") == (OLD, OLD)
    publish(NEW)
    assert train(max_steps=2, valid="none") == (OLD, OLD)
    assert train(max_steps=1, valid="none", overwrite=True) == (NEW, NEW)


def test_a_lost_model_from_before_the_first_update_is_fitted_again(encoder, tmp_path, monkeypatch):
    losses = iter(range(1, 100))
    monkeypatch.setattr(
        "padless.tasks.base.Task.all_metrics", lambda *_: {"loss": float(next(losses))}
    )
    classifier = Classifier(encoder, max_steps=3, best_metric="loss", out=tmp_path)
    first = classifier.train(reviews(40), valid=reviews(20, 1))
    assert (first.best_step, first.steps) == (0, 3)
    weights = tmp_path / "best_model/model.safetensors"
    before = weights.read_bytes()
    weights.write_bytes(before[:100])
    classifier.train(reviews(40), valid=reviews(20, 1))
    assert weights.read_bytes() == before


def test_a_librarys_prints_stay_off_standard_output(encoder, tmp_path, monkeypatch, capsys):
    """torch_npu's GradScaler prints at each overflow."""
    update = EncoderLearner.update
    monkeypatch.setattr(
        EncoderLearner, "update", lambda *given: print("overflow") or update(*given)
    )
    Classifier(encoder, max_steps=1, out=tmp_path).train(reviews(40))
    out, err = capsys.readouterr()
    assert out == "" and "overflow" in err
