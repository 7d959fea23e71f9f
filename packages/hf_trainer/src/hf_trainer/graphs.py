"""A pass, forwards and backwards, replayed as one CUDA graph.

A fast GPU runs a pass's kernels in less time than the host needs to launch them. A graph launches
them all at once, but fixes every shape. Flat tokens have only one free size, their number, so
filler tokens round it up to one of a few sizes, each with a graph.

The optimizer stays outside: the host queues it while the graph runs, and its state is the same as
without graphs. A replay reads the generator's current seed, so dropout still follows from the step.
"""

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from hf_trainer.unpadding.packing import Packing

_SMALLEST_STEP = 128
_SIZES_PER_DOUBLING = 4


@dataclass(frozen=True)
class Pass:
    inputs: dict[str, Any]
    """The classifier's arguments, on the device."""
    targets: Tensor
    tokens: int
    """The number of real tokens."""


def flat_size(tokens: int, rows: int) -> int:
    """The size of the graph for a pass. There is room for a token in each row of filler."""
    least = tokens + _filler_rows(rows)
    return -(-least // _size_step(least)) * _size_step(least)


def _size_step(tokens: int) -> int:
    return max(_SMALLEST_STEP, (1 << tokens.bit_length() - 1) // _SIZES_PER_DOUBLING)


def _filler_rows(rows: int) -> int:
    """Enough rows of filler that none is longer than a real row, as attention is quadratic."""
    return rows // _SIZES_PER_DOUBLING + 1


class FixedPass:
    """The pass that a graph records: its inputs and gradients stay at fixed addresses.

    `scale` turns the loss into what is differentiated, as fp16's gradient scaler does.
    """

    def __init__(
        self,
        objective: nn.Module,
        example: Pass,
        dtype: torch.dtype,
        row_weight: float,
        scale: Callable[[Tensor], Tensor],
    ) -> None:
        self.objective, self.dtype = objective, dtype
        self.row_weight, self.scale = row_weight, scale
        self.inputs = {name: values.clone() for name, values in example.inputs.items()}
        self.targets = example.targets.clone()
        linear = {w for m in objective.modules() if type(m) is nn.Linear for w in m.parameters()}
        trained = [(name, w) for name, w in objective.named_parameters() if w.requires_grad]
        # The weights of products come first: they are the ones that autocast would convert.
        trained.sort(key=lambda entry: entry[1] not in linear)
        self.names, self.weights = [name for name, _ in trained], [w for _, w in trained]
        self.converted = sum(weight in linear for weight in self.weights)
        self.grads = [torch.zeros_like(weight) for weight in self.weights]
        self.loss = torch.zeros((), device=self.targets.device)

    def load(self, batch: Pass) -> None:
        for name, values in batch.inputs.items():
            self.inputs[name].copy_(values)
        self.targets.copy_(batch.targets)

    def compute(self, size: int, adds: bool) -> None:
        """Write the loss and gradients of the loaded pass, or with `adds` add them to the last."""
        # Autocast's conversions, but in one kernel each way and not in one for each weight.
        parts = (slice(self.converted), slice(self.converted, None))
        full, others = ([weight.detach() for weight in self.weights[part]] for part in parts)
        halves = [torch.empty_like(weight, dtype=self.dtype) for weight in full]
        torch._foreach_copy_(halves, full)
        leaves = [leaf.requires_grad_() for leaf in halves + others]

        mask = self.inputs["attention_mask"]
        fillers = _filler_rows(len(mask))
        packing = Packing.filled(mask, size, fillers, _size_step(size) + fillers)
        arguments = (self.inputs | {"packing": packing}, self.targets)
        weights = dict(zip(self.names, leaves, strict=True))
        loss = functional_call(self.objective, weights, arguments) * self.row_weight
        grads = torch.autograd.grad(self.scale(loss), leaves)

        write: Any = torch._foreach_add_ if adds else torch._foreach_copy_
        write([self.loss], [loss.detach()])
        for part in parts:  # one call takes one format
            if self.grads[part]:
                write(self.grads[part], grads[part])

    def hand_over(self) -> Tensor:
        """Give the weights their gradients, and return the loss."""
        for weight, grad in zip(self.weights, self.grads, strict=True):
            weight.grad = grad
        return self.loss


class Graphs:
    """The graphs of a `FixedPass`, each recorded when first needed. They share their memory."""

    def __init__(self, fixed: FixedPass, most_tokens: int) -> None:
        # `most_tokens` is the size of the largest pass that is expected.
        self.fixed, self.stream = fixed, torch.cuda.Stream()
        self.graphs: dict[tuple[int, bool], torch.cuda.CUDAGraph] = {}
        rows, loaded = len(fixed.targets), int(fixed.inputs["attention_mask"].sum())
        # Libraries set themselves up on first use, which a graph cannot record.
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            fixed.compute(flat_size(loaded, rows), False)
        torch.cuda.current_stream().wait_stream(self.stream)
        self._start_over(flat_size(most_tokens, rows))

    def backward(self, passes: Sequence[Pass], seed: Callable[[], None]) -> Tensor:
        """Leave an update's gradients on the weights, and return its loss."""
        keys = [(flat_size(p.tokens, len(p.targets)), bool(n)) for n, p in enumerate(passes)]
        if (largest := max(size for size, _ in keys)) > self.largest:
            self._start_over(largest)
        for key in keys:
            if key not in self.graphs:
                self._record(*key)
        seed()
        for key, batch in zip(keys, passes, strict=True):
            self.fixed.load(batch)
            self.graphs[key].replay()
        return self.fixed.hand_over()

    def _start_over(self, largest: int) -> None:
        """Drop all graphs and record the largest first, so that smaller ones reuse its memory."""
        torch.cuda.synchronize()
        self.graphs.clear()
        torch.cuda.empty_cache()
        self.largest, self.pool = largest, torch.cuda.graph_pool_handle()
        self._record(largest, False)

    def _record(self, size: int, adds: bool) -> None:
        graph = torch.cuda.CUDAGraph()
        with ExitStack() as stack:
            if gc.isenabled():  # freeing an earlier run's graphs would spoil the recording
                gc.disable()
                stack.callback(gc.enable)
            stack.enter_context(torch.cuda.graph(graph, self.pool, self.stream))
            self.fixed.compute(size, adds)
        self.graphs[size, adds] = graph
