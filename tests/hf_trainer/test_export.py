import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from hf_trainer import Classifier, export
from hf_trainer.export.quantising import Channels, level, observe
from padless import UserError
from planted import PLANTED, files_with_secrets
from toy import reviews

pytestmark = pytest.mark.slow
TEXTS = [text for text, _ in reviews(20, seed=7)] + ["lovely", "the film was awful " * 30]


def probabilities(classifier):
    return np.array([found.probabilities["good"] for found in classifier.predict(TEXTS)])


@pytest.mark.parametrize(("flags", "tolerance"), [([], 1e-5), (["--int8"], 0.05)])
def test_an_export_stands_alone_and_agrees(command, trained, tmp_path, flags, tolerance):
    status, out, _ = command("export", trained.run, *flags, "--out", tmp_path / "a", "--json")
    assert (status, json.loads(out)["agreement"]) == (0, 1.0)
    exported = Classifier.load(shutil.move(tmp_path / "a", tmp_path / "moved"))
    assert exported.predictor.head == replace(trained.predictor.head, kind="onnx")
    assert not list(exported.run.glob("*.safetensors"))
    together = probabilities(exported)
    np.testing.assert_allclose(together, probabilities(trained), atol=tolerance)
    assert exported.predict(TEXTS[3])[0].probabilities["good"] == pytest.approx(
        together[3], abs=1e-6
    )


def test_the_classifier_exports_into_its_run(trained, tmp_path):
    run = shutil.copytree(trained.run, tmp_path / "run")
    result = Classifier.load(run).export()
    assert (result.out, result.agreement) == (run / "onnx", 1.0)
    assert (result.out / "model.onnx").is_file()
    with pytest.raises(UserError, match="no model yet"):
        Classifier().export()


def test_levelling_keeps_the_function_on_inputs_that_it_has_not_seen():
    torch.manual_seed(0)
    sizes = torch.tensor([0, 1e-3, 1, 1, 1, 300])
    seen, unseen = torch.randn(1, 9, 6) * sizes + 5, torch.randn(2, 4, 6)
    layer = torch.nn.Linear(6, 3, bias=False).double()
    inputs = torch.cat([unseen, seen.mean(1).expand(1, 4, 6)]).double()
    expected = layer(inputs)
    level(observe(torch.nn.Sequential(layer), [{"input": seen.double()}]))
    torch.testing.assert_close(layer(inputs), expected)


def test_int8_survives_the_huge_channels_of_real_encoders(trained, tmp_path, monkeypatch):
    def with_a_huge_channel(*where, load=export.load_network):
        """The same function, since the first channel's offset is taken off again."""
        network = load(*where)
        for block in network.base_model.encoder.layer:
            block.attention.output.LayerNorm.bias.data[0] += 500
            block.intermediate.dense.bias.data -= 500 * block.intermediate.dense.weight.data[:, 0]
            block.output.dense.bias.data[0] -= 500
        return network

    def unlevelled(*given):
        return {
            layer: Channels(
                0 * seen.centre, 0 * seen.spread + (seen.centre.abs() + seen.spread).max()
            )
            for layer, seen in observe(*given).items()
        }

    def difference(name):
        return export.export_onnx(trained.run, tmp_path / name, int8=True).mean_difference

    monkeypatch.setattr(export, "load_network", with_a_huge_channel)
    monkeypatch.setattr(export, "_INT8_MEAN", 1)
    levelled = difference("levelled")
    monkeypatch.setattr(export, "observe", unlevelled)
    assert levelled < difference("plain") / 3


def test_an_export_that_disagrees_fails_and_is_not_kept(trained, tmp_path, monkeypatch):
    def damaged(*where, load=export.load_network):
        network = load(*where)
        network.classifier.weight.data.neg_()
        return network

    monkeypatch.setattr(export, "load_network", damaged)
    with pytest.raises(UserError, match="not kept"):
        export.export_onnx(trained.run, tmp_path / "onnx", int8=False)
    assert not list(tmp_path.iterdir())


def test_an_export_never_replaces_other_files(trained):
    with pytest.raises(UserError, match="other than an export"):
        export.export_onnx(trained.run, trained.run / "best_model", int8=False)


def test_no_model_folder_export_or_record_holds_a_row_or_a_path(encoder, tmp_path):
    rows = [*reviews(40), (PLANTED, "bad"), (f"{PLANTED} lovely", "bad")]
    model = Classifier(encoder, out=tmp_path, max_steps=2)
    model.train(rows)
    graph = (model.export().out / "model.onnx").read_bytes()
    assert set(files_with_secrets(tmp_path)) == {"quoted_rows.json", "report.html"}
    assert b"site-packages" not in graph and b"hf_trainer" not in graph
    assert Classifier.load(tmp_path / "onnx").evaluate(rows).seen_rows == 42


def test_an_export_is_checked_on_loading_and_replaced_only_if_unchanged(command, trained, tmp_path):
    out = trained.export(tmp_path / "onnx").out
    content = bytearray((out / "model.onnx").read_bytes())
    content[-2000:-1000] = bytes(1000)
    (out / "model.onnx").write_bytes(content)
    assert "model.onnx is damaged" in command("predict", out, "--text", "a")[2]
    assert "add --overwrite" in command("export", trained.run, "--out", out)[2]
    (out / "notes.txt").write_text("mine")
    assert "'notes.txt'" in command("export", trained.run, "--out", out, "--overwrite")[2]
    (out / "notes.txt").unlink()
    assert command("export", trained.run, "--out", out, "--overwrite")[0] == 0
    assert command("predict", out, "--text", "lovely")[1].startswith("good")
