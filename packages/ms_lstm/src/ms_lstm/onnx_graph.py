"""The network as an ONNX graph. MindSpore's own exporter would fix the batch's size and length."""

from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ms_lstm.architecture import Architecture, Weights

_OPSET, _IR_VERSION = 17, 8
# ONNX has the gates in the order input, output, forget, cell.
_GATES = [0, 3, 1, 2]


def onnx_graph(shape: Architecture, weights: Weights) -> ModelProto:
    nodes, constants = list[NodeProto](), list[TensorProto]()

    def op(kind: str, *inputs: Any, outputs: int = 1, name: str = "", **attributes: Any) -> str:
        """Add a node, whose inputs are names or arrays, and return the name of its last output."""
        names = []
        for given in inputs:
            if not isinstance(given, str):
                constants.append(numpy_helper.from_array(np.asarray(given), f"c{len(constants)}"))
            names.append(given if isinstance(given, str) else constants[-1].name)
        made = [""] * (outputs - 1) + [name or f"{kind}{len(nodes)}"]
        nodes.append(helper.make_node(kind, names, made, **attributes))
        return made[-1]

    def stacked(layer: int, name: str) -> Any:
        ways = ("forward", "backward")[: shape.directions]
        parts = [np.split(weights[f"lstm.{layer}.{way}.{name}"], 4) for way in ways]
        return np.stack([np.concatenate([gates[at] for at in _GATES]) for gates in parts])

    mask = op("Transpose", "attention_mask")  # [time, rows], as all below
    lengths = op("Cast", op("ReduceSum", mask, [0], keepdims=0), to=TensorProto.INT32)
    states = op("Gather", weights["embedding"], op("Transpose", "input_ids"))
    for layer in range(shape.num_layers):
        biases = np.concatenate([stacked(layer, "bias_ih"), stacked(layer, "bias_hh")], axis=1)
        given = states, stacked(layer, "weight_ih"), stacked(layer, "weight_hh"), biases, lengths
        way = "bidirectional" if shape.bidirectional else "forward"
        ends = shape.pooling == "last" and layer == shape.num_layers - 1
        states = op("LSTM", *given, outputs=1 + ends, hidden_size=shape.hidden_size, direction=way)
        order, size = ([1, 0, 2], [0, -1]) if ends else ([0, 2, 1, 3], [0, 0, -1])
        states = op("Reshape", op("Transpose", states, perm=order), size)

    real = op("Unsqueeze", op("Cast", mask, to=TensorProto.FLOAT), [2])
    pooled = [states] if shape.pooling == "last" else []
    if "max" in shape.pooling:  # states lie within [-1, 1], so padding lowered by 4 never wins
        lowered = op("Add", states, op("Mul", op("Sub", real, np.float32(1)), np.float32(4)))
        pooled.append(op("ReduceMax", lowered, axes=[0], keepdims=0))
    if "mean" in shape.pooling:
        total = op("ReduceSum", op("Mul", states, real), [0], keepdims=0)
        pooled.append(op("Div", total, op("ReduceSum", real, [0], keepdims=0)))
    vectors = op("Concat", *pooled, axis=1, name="vectors")
    op("Gemm", vectors, weights["head.weight"], weights["head.bias"], name="logits")

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"])
        for name in ("input_ids", "attention_mask")
    ]
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])
        for name, size in (("logits", shape.outputs), ("vectors", shape.pooled_size))
    ]
    graph = helper.make_graph(nodes, "lstm", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
