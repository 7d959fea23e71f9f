"""The network: embeddings, LSTM layers, pooling over the real tokens, and a linear head.

Padding lies after each row's tokens, where a one-way LSTM reads it too late to matter, and the
backward LSTM is a second one-way LSTM over each row reversed in place. So the fused kernel does all
the work: given `seq_length`, MindSpore's own would loop over time in Python on a CPU.

Masks are spread to their full size first, since a CPU takes ten times as long to broadcast them.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ms_lstm.architecture import GRAPH, WEIGHTS, Architecture, Weights, read_description
from ms_lstm.runtime import Tensor, ms, nn, ops
from padless import UserError
from padless.runs.model_files import check_readable


class Network(nn.Cell):  # type: ignore[misc]
    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__()
        self.layer_count = architecture.num_layers
        self.bidirectional = architecture.bidirectional
        self.pools_last, self.pools_max, self.pools_mean = (
            kind in architecture.pooling for kind in ("last", "max", "mean")
        )
        self.hidden_size = architecture.hidden_size
        self.zeros_and_ones = Tensor(np.array([[0], [1]], np.float32).repeat(self.hidden_size, 1))
        self.reverse = ops.ReverseSequence(seq_dim=0, batch_dim=1)

        self.embedding = ms.Parameter(Tensor(weights["embedding"].copy()))
        self.lstms = nn.CellList(
            [
                nn.LSTM(architecture.input_size(layer), architecture.hidden_size)
                for layer in range(architecture.num_layers)
                for _ in range(architecture.directions)
            ]
        )
        self.head_weight = ms.Parameter(Tensor(weights["head.weight"].copy()))
        self.head_bias = ms.Parameter(Tensor(weights["head.bias"].copy()))

        parameters = [self.embedding]
        for lstm in self.lstms:
            parameters += [*lstm.w_ih_list, *lstm.w_hh_list, *lstm.b_ih_list, *lstm.b_hh_list]
        parameters += [self.head_weight, self.head_bias]
        self.named = dict(zip(architecture.weight_shapes(), parameters, strict=True))
        self.set_weights(weights)

    def get_weights(self) -> Weights:
        return {name: parameter.asnumpy().copy() for name, parameter in self.named.items()}

    def set_weights(self, weights: Weights) -> None:
        for name, parameter in self.named.items():
            parameter.set_data(Tensor(weights[name].copy()))

    def construct(self, ids: Tensor, lengths: Tensor, masks: Sequence[Tensor] = ()) -> Tensor:
        """Ids [time, rows] and lengths [rows] give logits [rows, outputs].

        Dropout's `masks`, each [rows, features], scale the input of each layer and of the head.
        """
        pooled = self.read(ids, lengths, masks)
        if masks:
            pooled = pooled * masks[-1]
        return self.answer(pooled)

    def answer(self, pooled: Tensor) -> Tensor:
        return ops.matmul(pooled, self.head_weight) + self.head_bias

    def read(self, ids: Tensor, lengths: Tensor, masks: Sequence[Tensor] = ()) -> Tensor:
        """Each row's vector."""
        states = [ops.gather(self.embedding, ids, 0)]  # [time, rows, features] for each direction
        for layer in range(self.layer_count):
            inputs = states[0]
            if layer and self.bidirectional:
                inputs = ops.concat((inputs, self.reverse(states[1], lengths)), 2)
            if masks:
                inputs = inputs * ops.tile(masks[layer], (ids.shape[0], 1, 1))
            if self.bidirectional:
                forward = self.lstms[2 * layer](inputs)[0]
                states = [forward, self.lstms[2 * layer + 1](self.reverse(inputs, lengths))[0]]
            else:
                states = [self.lstms[layer](inputs)[0]]
        # The backward states stay reversed, which makes "last" the end of each one's reading.
        return ops.concat(self.pool(states, lengths), 1)

    def pool(self, states: list[Tensor], lengths: Tensor) -> list[Tensor]:
        """Pool each [time, rows, hidden] over its real tokens, to one or two [rows, hidden]."""
        if self.pools_last:
            last = ops.tile((lengths - 1).reshape(1, -1, 1), (1, 1, self.hidden_size))
            return [ops.gather_elements(one, 0, last)[0] for one in states]
        steps = ops.arange(ops.shape(states[0])[0], dtype=ms.int32).reshape(-1, 1)
        real = ops.gather(self.zeros_and_ones, (steps < lengths).astype(ms.int32), 0)
        pooled = []
        if self.pools_max:
            # States lie within [-1, 1], so real ones raised by 4 always win. Choosing outside the
            # gradient keeps the backward pass short.
            bonus = real * 4.0
            for one in states:
                best = ops.Argmax(0, ms.int32)(ops.stop_gradient(one) + bonus)
                pooled.append(ops.gather_elements(one, 0, best.expand_dims(0))[0])
        if self.pools_mean:
            counts = lengths.astype(ms.float32).reshape(-1, 1)
            pooled += [(one * real).sum(0) / counts for one in states]
        return pooled


def write_arrays(path: Path, arrays: Weights) -> None:
    """Write arrays in MindSpore's `.ckpt` format, which is protobuf and holds no code."""
    entries = [{"name": name, "data": Tensor(array)} for name, array in arrays.items()]
    # MindSpore leaves the file readable by its owner alone. Give it a new file's usual mode.
    path.touch()
    mode = path.stat().st_mode
    ms.save_checkpoint(entries, str(path), crc_check=True)
    path.chmod(mode)


def read_arrays(path: Path) -> Weights:
    check_readable(path)
    try:
        stored = ms.load_checkpoint(str(path), crc_check=True)
        return {name: parameter.asnumpy().copy() for name, parameter in stored.items()}
    except (OSError, ValueError, RuntimeError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is missing or damaged. Copy it again, or train again.") from error


def read_weights(folder: Path) -> Weights:
    # A MindIR graph can call Python code, so one from elsewhere is never opened.
    if (folder / GRAPH).exists() and not (folder / WEIGHTS).exists():
        raise UserError(f"{folder} is an export, for MindSpore itself. Give the run it came from.")
    weights = read_arrays(folder / WEIGHTS)
    shapes = {name: array.shape for name, array in weights.items()}
    if shapes != read_description(folder).architecture.weight_shapes():
        raise UserError(f"{folder / WEIGHTS} is not this model's. Copy the whole folder again.")
    return weights
