"""What ms_lstm can do, for the core. This module imports no framework."""

from padless.devices.siblings import Sibling

SIBLING = Sibling(
    name="ms_lstm",
    devices={"npu": ("fp32",), "cpu": ("fp32",)},
    frameworks=("mindspore",),
    libraries=("mindspore",),
    kinds={"lstm": "ms_lstm.lstm"},
    trial=("-m", "ms_lstm.probe"),
    install="uv sync --package ms_lstm",
    install_version="uv add --frozen --package ms_lstm {name}=={version} && "
    "uv run --no-project scripts/pins.py --upgrade {name}  # in the checkout",
)
