"""Write an ONNX graph node by node. A value in it is known by its name."""

from itertools import count
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
_OPSET, _IR_VERSION = 20, 9


class Graph:
    """`graph.Add(x, 1.0)` adds a node of that operator, and returns the name of its output.

    An input that is not a name becomes a constant. Keywords are the node's attributes.
    """

    def __init__(self) -> None:
        self.model = helper.make_model(
            helper.make_graph([], "encoder", [], []),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )
        self._numbers = count()

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, domain: str = "", **attributes: Any) -> str:
            return self.node(operator, inputs, 1, domain, **attributes)[0]

        return add

    def node(
        self, operator: str, inputs: Any, outputs: int, domain: str = "", **attributes: Any
    ) -> list[str]:
        names = [f"{operator}_{next(self._numbers)}" for _ in range(outputs)]
        given = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        node = helper.make_node(operator, given, names, names[0], domain=domain, **attributes)
        self.model.graph.node.append(node)
        if all(known.domain != domain for known in self.model.opset_import):
            self.model.opset_import.append(helper.make_opsetid(domain, 1))
        return names

    def input(self, name: str, shape: list[str | int]) -> None:
        self.model.graph.input.append(helper.make_tensor_value_info(name, INT64, shape))

    def output(self, name: str, value: str, shape: list[str | int]) -> None:
        self.model.graph.node.append(helper.make_node("Identity", [value], [name], name))
        self.model.graph.output.append(helper.make_tensor_value_info(name, FLOAT, shape))

    def _constant(self, value: Any) -> str:
        array = np.asarray(value.detach().cpu() if isinstance(value, torch.Tensor) else value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = f"constant_{next(self._numbers)}"
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name
