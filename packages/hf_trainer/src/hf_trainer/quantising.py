"""Eight-bit matrix products that keep a model's answers.

A few channels and a few tokens of an encoder's activations are far larger than the rest. They
would take the whole eight-bit range, and magnify the rounding of the weights that they meet.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hf_trainer.onnx_model import INT8_MARK


@torch.no_grad()
def level(network: nn.Module, samples: Iterable[dict[str, Tensor]]) -> None:
    """Rewrite each linear layer as the same function, whose product sees inputs of one size.

    Channels are centred, and pass the root of their spread to the weights, after SmoothQuant (Xiao
    et al., 2022). Each token is then divided by its largest value. `samples` must have no padding.
    """
    seen: dict[nn.Linear, list[Tensor]] = defaultdict(list)

    def observe(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        tokens = inputs[0].reshape(-1, layer.in_features)
        seen[layer].append(torch.stack([tokens.mean(0), tokens.amin(0), tokens.amax(0)]))

    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(observe) for layer in layers]
    for sample in samples:
        network(**sample)
    for hook in hooks:
        hook.remove()

    for layer, summaries in seen.items():
        means, lows, highs = torch.stack(summaries, dim=1)
        centre = means.mean(0)
        spread = torch.maximum(highs.amax(0) - centre, centre - lows.amin(0))
        # The floor is for a channel that the samples happened to leave still.
        size = spread.clamp(min=0.1 * spread.median() + 1e-6).sqrt()
        layer.register_buffer("levelled_bias", layer(centre))
        layer.register_buffer("levelled_weight", (layer.weight * size).T.contiguous())
        layer.register_buffer("centre", centre)
        layer.register_buffer("shrink", 1 / size)
        layer.forward = partial(_levelled, layer)  # type: ignore[method-assign]


def _levelled(layer: Any, inputs: Tensor) -> Tensor:
    even = (inputs - layer.centre) * layer.shrink
    largest = even.abs().amax(-1, keepdim=True).clamp(min=1e-6)
    outputs: Tensor = (even * (1 / largest)) @ layer.levelled_weight * largest + layer.levelled_bias
    return outputs


def save_quantised(program: Any, path: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    program.model.metadata_props[INT8_MARK] = "dynamic"
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        full = Path(scratch) / path.name
        program.save(full, external_data=True)
        # The exporter's notes on shapes contradict the quantiser's own inference.
        graph = onnx.load(full, load_external_data=False)
        del graph.graph.value_info[:]
        onnx.save(graph, full)
        quantize_dynamic(
            full,
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            # Seven bits: with eight, sums overflow on processors without VNNI.
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
