"""Quantise an encoder's matrix products to eight bits without changing its answers.

A few channels and a few tokens of an encoder's activations are far larger than the rest. They would
take the whole eight-bit range, and magnify the rounding of the weights that they meet.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from padless.models.onnx import FIXED, INT8_MARK


@dataclass(frozen=True)
class Channels:
    """What sample texts showed of each input of a linear layer."""

    centre: Tensor
    spread: Tensor
    """The furthest that it lay from its centre."""

    @property
    def size(self) -> Tensor:
        """What passes from the input to the weights, after SmoothQuant (Xiao et al., 2022)."""
        # The floor is for a channel that the samples happened to leave constant.
        return self.spread.clamp(min=0.1 * self.spread.median() + 1e-6).sqrt()


@torch.no_grad()
def observe(network: nn.Module, samples: Iterable[dict[str, Tensor]]) -> dict[nn.Linear, Channels]:
    """Run samples, which must have no padding, and describe the inputs of each linear layer."""
    seen: dict[nn.Linear, list[Tensor]] = defaultdict(list)

    def note(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        tokens = inputs[0].reshape(-1, layer.in_features)
        seen[layer].append(torch.stack([tokens.mean(0), tokens.amin(0), tokens.amax(0)]))

    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    for sample in samples:
        network(**sample)
    for hook in hooks:
        hook.remove()
    found = {}
    for layer, summaries in seen.items():
        means, lows, highs = torch.stack(summaries, dim=1)
        centre = means.mean(0)
        found[layer] = Channels(
            centre, torch.maximum(highs.amax(0) - centre, centre - lows.amin(0))
        )
    return found


@torch.no_grad()
def level(channels: Mapping[nn.Linear, Channels]) -> None:
    """Rewrite each linear layer as the same function, with its product's inputs scaled to [-1, 1].

    Channels are centred and evened out. Each token is then divided by its largest value.
    """
    for layer, seen in channels.items():
        layer.register_buffer("levelled_bias", layer(seen.centre))
        layer.register_buffer("levelled_weight", (layer.weight * seen.size).T.contiguous())
        layer.register_buffer("centre", seen.centre)
        layer.register_buffer("shrink", 1 / seen.size)
        layer.forward = partial(_levelled, layer)  # type: ignore[method-assign]


def _levelled(layer: Any, inputs: Tensor) -> Tensor:
    even = (inputs - layer.centre) * layer.shrink
    largest = even.abs().amax(-1, keepdim=True).clamp(min=1e-6)
    scaled, weight = even * (1 / largest), layer.levelled_weight
    if torch.__version__ < "2.8":  # 2.6 cannot export the product of a batch with one matrix
        product = scaled.flatten(0, -2).mm(weight).reshape(*inputs.shape[:-1], weight.shape[1])
    else:
        product = scaled @ weight
    outputs: Tensor = product * largest + layer.levelled_bias
    return outputs


def save_quantised(program: Any, path: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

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
    model = onnx.load(path)
    model.metadata_props.add(key=INT8_MARK, value=FIXED if _fix_scales(model.graph) else "dynamic")
    onnx.save(model, path)


def _fix_scales(graph: Any) -> bool:
    """Give the inputs of products a fixed scale, if all are levelled and so lie in [-1, 1].

    The quantiser would search each input for its range, which costs a pass over it and makes a
    row's answer depend on the other rows in the call.
    """
    from onnx import TensorProto, helper, numpy_helper

    products = [node for node in graph.node if node.op_type == "MatMulInteger"]
    if not all("levelled_weight" in node.input[1] for node in products):
        return False
    graph.initializer.append(numpy_helper.from_array(np.array(1 / 127, np.float32), "int8_step"))
    graph.initializer.append(numpy_helper.from_array(np.array(128, np.uint8), "int8_zero"))
    renamed: dict[str, str] = {}
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        if node.op_type == "DynamicQuantizeLinear":
            integers, scale, zero = node.output
            renamed |= {scale: "int8_scale", zero: "int8_zero"}
            inputs = [node.input[0], "int8_step", "int8_zero"]
            node.CopyFrom(helper.make_node("QuantizeLinear", inputs, [integers], node.name))
    # The step again, in a form that is not constant. ONNX Runtime 1.32 would fold a constant into
    # the weights' scales, and then no longer fuse a product with its scaling.
    hidden = [
        helper.make_node("Size", ["input_ids"], ["int8_size"]),
        helper.make_node("Cast", ["int8_size"], ["int8_float"], to=TensorProto.FLOAT),
        helper.make_node("Clip", ["int8_float", "int8_step", "int8_step"], ["int8_scale"]),
    ]
    for node in reversed(hidden):
        graph.node.insert(0, node)
    return True
