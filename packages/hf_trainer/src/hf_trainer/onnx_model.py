"""Score texts with an ONNX export, on ONNX Runtime's CPU kernels."""

import os
from pathlib import Path

from hf_trainer.pretrained import load_tokenizer
from hf_trainer.scorer import CPU_TOKENS, EncoderScorer
from padless.batching import Indexes
from padless.classify.head import Scores
from padless.errors import UserError

GRAPH = "model.onnx"
INT8_MARK = "padless.int8"
FIXED = "fixed"
"""The mark's value where activations have a fixed scale."""


def load_onnx_scorer(folder: Path) -> EncoderScorer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        options.intra_op_num_threads = int(threads)
    try:
        session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise UserError(f"{folder / GRAPH} does not load ({error}). Export it again.") from error
    names = [entry.name for entry in session.get_inputs()]

    def forward(batch: dict[str, Indexes]) -> Scores:
        logits: Scores = session.run(["logits"], {name: batch[name] for name in names})[0]
        return logits

    # A row's answer must not depend on the others. Dynamic int8 scales activations by the largest
    # in the call, so it takes one row a call. With fixed scales, padding would still change the
    # order of sums, and rounding to eight bits magnifies that.
    int8 = session.get_modelmeta().custom_metadata_map.get(INT8_MARK)
    tokens = CPU_TOKENS if int8 in (None, FIXED) else 1
    tokenizer = load_tokenizer(str(folder))
    return EncoderScorer(forward, tokenizer, tokens, pads=True, equal_lengths=int8 is not None)
