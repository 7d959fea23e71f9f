"""The kind `encoder`: a transformers classifier."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hf_trainer.encoding import encode_windows
from hf_trainer.model import output_layer
from hf_trainer.objectives import LOSSES
from hf_trainer.pooling import freeze_pooling
from hf_trainer.pretrained import load_classifier, load_tokenizer
from hf_trainer.unpadding import can_unpad, device_inputs, is_unpadded, unpad
from hf_trainer.world import DTYPES, open_device
from padless.batching import Indexes
from padless.devices.placement import Placement, choose_placement
from padless.models.familiarity import Familiarity
from padless.models.head import Head
from padless.models.mix import uses_own_model
from padless.models.passes import (
    ACCELERATOR_TOKENS,
    CPU_TOKENS,
    NEARLY_FULL,
    Forward,
    Passes,
    PassModel,
)
from padless.runs.model_files import require_all_weights
from padless.tasks.base import Scores

KIND = "encoder"


def torch_model(
    network: Any,
    tokenizer: Any,
    precision: str,
    tokens_per_pass: int | None = None,
    whole: bool = False,
    reader: torch.nn.Module | None = None,
) -> PassModel:
    """Wrap a network as a `Model`, whose vectors are the input of `reader` or the head."""
    forward = partial(run_batch, network, reader or output_layer(network), precision)
    encode = partial(encode_windows, tokenizer, whole)
    return PassModel(torch_passes(network, forward, tokens_per_pass), encode)


def run_batch(
    network: Any, reader: torch.nn.Module, precision: str, batch: dict[str, Indexes]
) -> list[Scores]:
    """A padded batch's logits, and the input of `reader`."""
    device, mixed = network.device, precision != "fp32"
    inputs = device_inputs(network, batch, device, DTYPES[precision])
    network.eval()
    with torch.no_grad(), torch.autocast(device.type, DTYPES[precision] if mixed else None, mixed):
        found = logits_and_vectors(network, inputs, reader)
    return [values.float().cpu().numpy() for values in found]


def torch_passes(network: Any, forward: Forward, most: int | None) -> Passes:
    usual = CPU_TOKENS if network.device.type == "cpu" else ACCELERATOR_TOKENS
    return Passes(forward, min(usual, most or usual), None if is_unpadded(network) else NEARLY_FULL)


def logits_and_vectors(
    network: Any, inputs: dict[str, Any], reader: torch.nn.Module
) -> tuple[Tensor, Tensor]:
    seen: list[Tensor] = []
    hook = reader.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    try:
        logits, vectors = network(**inputs).logits, seen[-1]
    finally:
        hook.remove()
    if vectors.ndim > logits.ndim:  # a decoder scores every token, and answers with the last
        last = inputs["attention_mask"].sum(dim=1) - 1
        vectors = vectors.gather(1, last[:, None, None].expand(-1, 1, vectors.shape[2]))[:, 0]
    return logits, vectors


def load_network(folder: Path, per_token: bool = False) -> Any:
    options = {"use_safetensors": True, "output_loading_info": True}
    network, report = load_classifier(str(folder), None, per_token, **options)
    require_all_weights(folder, {*report["missing_keys"], *report["unexpected_keys"]})
    freeze_pooling(network)
    return network


def place(device: str, precision: str) -> Placement:
    return choose_placement(device, None, precision, "hf_trainer")


def load(folder: Path, head: Head, placement: Placement) -> PassModel:
    network = load_network(folder).to(open_device(placement))
    if can_unpad(network):
        unpad(network)
    # A regressor's last layer works in the user's units, which half precision may not hold.
    precision = "fp32" if LOSSES[head.schema.task_type.loss].standardises else placement.precision
    more = None, head.reads_whole, former_reader(network, folder)
    return torch_model(network, load_tokenizer(str(folder)), precision, *more)


def former_reader(network: Any, folder: Path) -> torch.nn.Module | None:
    """For an XLM-R of release 0.2: the inner layer whose inputs it stored as its vectors."""
    if network.config.model_type != "xlm-roberta" or not (stored := Familiarity.load(folder)):
        return None
    is_wider = (
        uses_own_model(folder) and stored.vectors.shape[1] != output_layer(network).in_features
    )
    return network.base_model.encoder.layer[-1].output.dense if is_wider else None
