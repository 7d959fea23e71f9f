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

    # int8 scales activations by the largest in the call. One row a call keeps rows independent.
    int8 = INT8_MARK in session.get_modelmeta().custom_metadata_map
    return EncoderScorer(forward, load_tokenizer(str(folder)), 1 if int8 else CPU_TOKENS, pads=True)
