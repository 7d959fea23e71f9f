import json
import shutil

import numpy as np
import pytest

from hf_trainer import Classifier, export
from padless import UserError
from toy import reviews

pytestmark = pytest.mark.slow
TEXTS = [text for text, _ in reviews(20, seed=7)] + ["lovely", "the film was awful " * 30]


def chances(classifier):
    return np.array([found.probabilities["good"] for found in classifier.predict(TEXTS)])


@pytest.mark.parametrize(("flags", "tolerance"), [([], 1e-5), (["--int8"], 0.05)])
def test_an_export_stands_alone_and_agrees(command, trained, tmp_path, flags, tolerance):
    status, out, _ = command("export", trained.run, *flags, "--out", tmp_path / "a", "--json")
    assert (status, json.loads(out)["agreement"]) == (0, 1.0)
    exported = Classifier.load(shutil.move(tmp_path / "a", tmp_path / "moved"))
    assert exported.predictor.head == trained.predictor.head
    assert not list(exported.run.glob("*.safetensors"))
    together = chances(exported)
    np.testing.assert_allclose(together, chances(trained), atol=tolerance)
    assert exported.predict(TEXTS[3])[0].probabilities["good"] == pytest.approx(
        together[3], abs=1e-6
    )


def test_an_export_that_disagrees_fails_and_is_not_kept(trained, tmp_path, monkeypatch):
    def damaged(folder, load=export.load_network):
        network = load(folder)
        network.classifier.weight.data.neg_()
        return network

    monkeypatch.setattr(export, "load_network", damaged)
    with pytest.raises(UserError, match="not kept"):
        export.export_onnx(trained.run, tmp_path / "onnx", int8=False)
    assert not list(tmp_path.iterdir())


def test_an_export_never_replaces_other_files(trained):
    with pytest.raises(UserError, match="other than an export"):
        export.export_onnx(trained.run, trained.run / "best_model", int8=False)
