"""The core as a trainer, of the TF-IDF baseline. It needs no checks, so it has no entry point."""

from padless.devices.siblings import Sibling

SIBLING = Sibling(
    name="padless",
    devices={"cpu": ("fp32",)},
    frameworks=(),
    libraries=("scikit-learn",),
    trial=(),
    install="uv sync --package padless",
)
