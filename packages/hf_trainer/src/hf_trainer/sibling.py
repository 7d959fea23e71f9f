"""What hf_trainer can do, for the core. This module imports no framework."""

from padless.devices.device import PRECISIONS
from padless.devices.siblings import Sibling

SIBLING = Sibling(
    name="hf_trainer",
    devices={"cuda": PRECISIONS, "npu": PRECISIONS, "mps": PRECISIONS, "cpu": ("fp32", "bf16")},
    frameworks=("torch", "torch_npu", "transformers", "accelerate"),
    libraries=("torch", "torch_npu", "transformers", "accelerate", "peft", "tokenizers"),
    kinds={
        "encoder": "hf_trainer.encoder",
        "tagger": "hf_trainer.entities.tagger",
        "onnx-transformers": "hf_trainer.onnx_model",
    },
    trial=("-m", "hf_trainer.probe"),
    install="uv sync --package hf_trainer",
    install_npu="uv sync --package hf_trainer --extra npu",
)
