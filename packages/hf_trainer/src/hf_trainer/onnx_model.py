"""Open an ONNX export, also one whose tokenizer only transformers can run."""

from functools import partial
from pathlib import Path

from hf_trainer.encoding import encode_windows
from hf_trainer.pretrained import load_tokenizer
from padless.classify.head import reads_whole
from padless.classify.onnx_model import holds_onnx, load_onnx_scorer
from padless.classify.passes import PassScorer


def open_export(folder: Path) -> PassScorer:
    if holds_onnx(folder):
        return load_onnx_scorer(folder)
    tokenizer = load_tokenizer(str(folder))
    return load_onnx_scorer(folder, partial(encode_windows, tokenizer, reads_whole(folder)))
