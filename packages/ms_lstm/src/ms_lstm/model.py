"""The network: embeddings, LSTM layers, pooling over the real tokens, and a linear head.

Padding lies after each row's tokens, where a one-way LSTM reads it too late to matter, and the
backward LSTM is a second one-way LSTM over each row reversed in place. So the fused kernel does all
the work: given `seq_length`, MindSpore's own would loop over time in Python on a CPU.
"""

from collections.abc import Sequence

from ms_lstm.architecture import Architecture, Weights
from ms_lstm.runtime import Tensor, ms, nn, ops


class Network(nn.Cell):  # type: ignore[misc]
    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__()
        self.layer_count = architecture.num_layers
        self.bidirectional = architecture.bidirectional
        self.pools_last, self.pools_max, self.pools_mean = (
            kind in architecture.pooling for kind in ("last", "max", "mean")
        )
        self.state_size = architecture.state_size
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
        states = ops.gather(self.embedding, ids, 0)  # [time, rows, features]
        for layer in range(self.layer_count):
            if masks:
                states = states * masks[layer]
            if self.bidirectional:
                forward = self.lstms[2 * layer](states)[0]
                backward = self.lstms[2 * layer + 1](self.reverse(states, lengths))[0]
                # The top layer's stay reversed, which makes "last" the end of each one's reading.
                if layer + 1 < self.layer_count:
                    backward = self.reverse(backward, lengths)
                states = ops.concat((forward, backward), 2)
            else:
                states = self.lstms[layer](states)[0]
        pooled = self.pool(states, lengths)
        if masks:
            pooled = pooled * masks[-1]
        return ops.matmul(pooled, self.head_weight) + self.head_bias

    def pool(self, states: Tensor, lengths: Tensor) -> Tensor:
        """[time, rows, state] to [rows, state] for each kind of pooling, over the real tokens.

        Padding is left out by indexing whole states: on a CPU a broadcast mask is far slower.
        """
        steps = ops.arange(ops.shape(states)[0], dtype=ms.int32).reshape(-1, 1)
        columns = ops.arange(ops.shape(states)[1], dtype=ms.int32)
        # As a tensor: an exported graph of dynamic shape cannot do arithmetic on a size.
        rows = columns.max() + 1
        last = lengths - 1
        flat = states.reshape(-1, self.state_size)
        pooled = []
        if self.pools_last:
            pooled.append(ops.gather(flat, last * rows + columns, 0))
        if self.pools_max:
            # The last real state stands in for the padding's. Choosing outside the gradient keeps
            # the backward pass short.
            real = ops.gather(ops.stop_gradient(flat), ops.minimum(steps, last) * rows + columns, 0)
            best = ops.minimum(ops.Argmax(0, ms.int32)(real), last.reshape(-1, 1))
            pooled.append(ops.gather_elements(states, 0, best.expand_dims(0))[0])
        if self.pools_mean:
            # Padding is summed into as many spare segments.
            segments = columns + (steps > last).astype(ms.int32) * rows
            sums = ops.unsorted_segment_sum(flat, segments.reshape(-1), 2 * rows)
            pooled.append(ops.gather(sums, columns, 0) / lengths.astype(ms.float32).reshape(-1, 1))
        return ops.concat(pooled, 1)
