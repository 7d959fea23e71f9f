import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from hf_trainer.encoder import logits_and_vectors
from hf_trainer.export import export_onnx
from hf_trainer.export.nodes import FLOAT, Graph
from hf_trainer.export.packed import can_pack, save_packed
from hf_trainer.export.products import Int8Products
from hf_trainer.export.quantising import Channels, observe
from hf_trainer.model import output_layer
from hf_trainer.pooling import add_mean_pooling, freeze_pooling
from padless.classify.inputs import Inputs
from padless.devices.placement import CPU
from padless.models import onnx as core_onnx
from padless.models.loading import load_model
from tiny_encoders import FAMILIES, LENGTHS, make_batch, tiny_model
from toy import reviews

PACKED = ["bert", "roberta", "xlm-roberta", "electra", "ernie", "distilbert"]
CASES = [(family, head) for family in PACKED for head in ("first", "mean", "tags")]
CASES.remove(("electra", "mean"))


def network_and_batch(family, head, pairs=True):
    kind = "ForTokenClassification" if head == "tags" else "ForSequenceClassification"
    network = tiny_model(family, head=kind, initializer_range=0.2).eval()
    for weight in network.parameters():  # biases and norms would all be 0 or 1
        weight.data += 0.1 * torch.randn(weight.shape) * (weight.ndim == 1)
    if head == "mean":
        add_mean_pooling(network)
        freeze_pooling(network)
    batch = make_batch(network, pairs=pairs)
    del batch["labels"]
    return network, batch


def run(path, batch):
    given = {name: values.numpy() for name, values in batch.items()}
    return onnxruntime.InferenceSession(path).run(None, given)


def test_other_families_and_activations_are_left_to_tracing():
    assert [family for family in FAMILIES if can_pack(tiny_model(family))] == PACKED
    assert not can_pack(tiny_model("bert", hidden_act="relu"))


@pytest.mark.parametrize(("family", "head"), CASES)
def test_the_graph_gives_the_stock_models_logits_and_vectors(family, head, tmp_path):
    network, batch = network_and_batch(family, head, pairs=head != "tags")
    save_packed(network, batch, None, path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert {one.domain for one in onnx.load(path).opset_import} == {""}
    expected = logits_and_vectors(network, batch, output_layer(network))
    real = batch["attention_mask"].numpy() > 0 if head == "tags" else slice(None)
    for found, wanted in zip(run(path, batch), expected, strict=True):
        np.testing.assert_allclose(found[real], wanted.detach().numpy()[real], atol=3e-5)
    products = sum(node.op_type == "Gemm" for node in onnx.load(path).graph.node)
    assert products == 2 * 4 + {"first": 3, "mean": 2, "tags": 1}[head] + (family == "electra")


@pytest.mark.parametrize("head", ["first", "mean"])
def test_in_int8_a_row_is_near_its_source_and_does_not_depend_on_the_others(head, tmp_path):
    network, batch = network_and_batch("bert", head)
    rows = [{k: v[[row], :n] for k, v in batch.items()} for row, n in enumerate(LENGTHS)]
    save_packed(network, batch, observe(network, rows), path := tmp_path / "model.onnx")
    together = run(path, batch)[0]
    np.testing.assert_allclose(together, network(**batch).logits.detach(), atol=0.1)
    np.testing.assert_allclose(together, [run(path, row)[0][0] for row in rows], atol=2e-5)


def test_int8_sums_do_not_overflow_on_the_largest_inputs():
    torch.manual_seed(0)
    layer, graph = torch.nn.Linear(1001, 64), Graph()
    layer.weight.data.abs_()
    graph.model.graph.input.append(onnx.helper.make_tensor_value_info("x", FLOAT, [8, 1001]))
    seen = Channels(torch.zeros(1001), torch.ones(1001))
    with torch.no_grad():
        graph.output("y", Int8Products(graph, {layer: seen}).linear([layer], "x"), [8, 64])
        found = run(graph.model.SerializeToString(), {"x": torch.ones(8, 1001)})[0]
        np.testing.assert_allclose(found, layer(torch.ones(8, 1001)), rtol=2e-3)


def test_passes_side_by_side_give_the_answers_of_one_at_a_time(trained, tmp_path, monkeypatch):
    folder = export_onnx(trained.run, tmp_path / "int8", int8=True).out
    inputs, found, used = Inputs([text for text, _ in reviews(600, seed=3)]), [], []
    opened = core_onnx._open

    class Counted:
        def __init__(self, graph, threads):
            self.session, self.threads = opened(graph, threads), threads

        def __getattr__(self, name):
            used.extend([self.threads] * (name == "run"))
            return getattr(self.session, name)

    monkeypatch.setattr(core_onnx, "_open", Counted)
    for threads in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        found.append((model := load_model(folder, CPU)).scores(inputs).logits)
    np.testing.assert_allclose(*found, atol=1e-6)
    model.scores(inputs[:1])
    assert set(used[:-1]) == {1} and used[-1] == 2
