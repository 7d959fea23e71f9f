"""What fairseq_bart can do, for the core. This module imports no framework."""

from padless.devices.device import PRECISIONS
from padless.devices.siblings import Sibling

SIBLING = Sibling(
    name="fairseq_bart",
    devices={"cuda": PRECISIONS, "cpu": ("fp32", "bf16")},
    frameworks=("torch", "fairseq"),
    libraries=("torch", "transformers", "tokenizers", "fairseq"),
    pipeline_tag="fill-mask",
    trial=("-m", "fairseq_bart.probe"),
    install="uv sync --package fairseq_bart",
    compiles=True,
)
