"""Any classifier as a graph, by torch's tracing exporter. It computes on padding."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from hf_trainer.encoder import logits_and_vectors
from hf_trainer.export.quantising import Channels, level, save_quantised
from hf_trainer.model import output_layer
from padless.errors import UserError


def save_traced(
    network: Any,
    example: dict[str, torch.Tensor],
    channels: Mapping[torch.nn.Linear, Channels] | None,
    path: Path,
) -> None:
    """With `channels`, in eight bits. `example` needs rows of several lengths, to keep the mask."""
    with _without_warnings():
        level(channels or {})
        program = _trace(network, example)
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this machine
        if channels:
            save_quantised(program, path)
        else:
            program.save(path)


class _Outputs(torch.nn.Module):
    def __init__(self, network: Any, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, inputs: list[torch.Tensor]) -> Any:
        named = dict(zip(self.names, inputs, strict=True))
        return logits_and_vectors(self.network, named, output_layer(self.network))


def _trace(network: Any, example: dict[str, torch.Tensor]) -> Any:
    names = list(example)
    network.set_attn_implementation("eager")  # plain products, which ONNX Runtime runs best
    # torch 2.6, which an older CANN needs, takes no names for axes.
    named = {0: "batch", 1: "length"}
    axes = named if torch.__version__ >= "2.8" else dict.fromkeys(named, torch.export.Dim.DYNAMIC)
    try:
        return torch.onnx.export(
            _Outputs(network, names).eval(),
            (list(example.values()),),
            input_names=names,
            output_names=["logits", "vectors"],
            dynamic_shapes=[[axes for _ in names]],
            dynamo=True,  # the default only from torch 2.9
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        if torch.__version__ < "2.8":
            raise UserError(
                f"torch {torch.__version__} cannot write this graph. Copy the run to a machine "
                "with a newer torch, which needs no NPU, and export it there."
            ) from error
        raise UserError(
            f"torch cannot export {type(network).__name__} to ONNX. "
            "Serve the run itself, or train a BERT-style model."
        ) from error


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Silence the exporter's warnings about optional packages and its internals."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)
