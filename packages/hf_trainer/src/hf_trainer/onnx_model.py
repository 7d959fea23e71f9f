"""The kind `onnx-transformers`: an export whose tokenizer only transformers can run."""

from functools import partial
from pathlib import Path

from hf_trainer.encoding import encode_windows
from hf_trainer.pretrained import load_tokenizer
from padless.devices.placement import Placement
from padless.models import onnx
from padless.models.base import Model
from padless.models.head import Head

place = onnx.place


def load(folder: Path, head: Head, placement: Placement) -> Model:
    encode = partial(encode_windows, load_tokenizer(str(folder)), head.reads_whole)
    return onnx.load(folder, head, placement, encode)
