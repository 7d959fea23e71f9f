from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from hf_trainer import export
from hf_trainer.export import export_onnx, quantising
from padless.classify.inputs import Inputs
from padless.devices.placement import CPU
from padless.models.loading import load_model
from padless.models.onnx import GRAPH
from toy import reviews

pytestmark = pytest.mark.slow
TEXTS = [text for text, _ in reviews(40, seed=7)]


@pytest.fixture(autouse=True)
def traced(monkeypatch):
    """As for a family that has no packed graph. test_packed.py has the others."""
    monkeypatch.setattr(export, "can_pack", lambda network: False)


def calls_made(folder):
    """The batches for `TEXTS`, whose answers must be those of each text alone."""
    scorer, calls = load_model(folder, CPU), []
    passes = replace(scorer.passes, forward=lambda b: calls.append(b) or scorer.passes.forward(b))
    watched = replace(scorer, passes=passes)
    alone = np.concatenate([scorer.scores(Inputs([text])).logits for text in TEXTS])
    np.testing.assert_allclose(watched.scores(Inputs(TEXTS)).logits, alone, atol=1e-6)
    assert all(batch["attention_mask"].all() for batch in calls)
    return calls


def test_rows_of_one_length_share_a_call_of_fused_products(trained, tmp_path):
    folder = export_onnx(trained.run, tmp_path / "int8", int8=True).out
    assert len(calls_made(folder)) == len({len(text.split()) for text in TEXTS})
    onnx.checker.check_model(folder / GRAPH)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(folder / GRAPH, options)
    operators = {node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node}
    assert "MatMulIntegerToFloat" in operators and "MatMulInteger" not in operators


def test_an_export_with_dynamic_scales_gets_one_row_a_call(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(quantising, "_fix_scales", lambda graph: False)  # as in release 0.1
    assert len(calls_made(export_onnx(trained.run, tmp_path / "int8", int8=True).out)) == len(TEXTS)
