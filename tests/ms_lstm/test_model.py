"""The fast network against a plain one that reads a single unpadded row at a time."""

import numpy as np
import pytest

from ms_lstm.architecture import Architecture
from ms_lstm.encoding import pad
from ms_lstm.learner import AdamW
from ms_lstm.model import Network
from ms_lstm.runtime import Tensor, ms, start

SHAPES = [
    (1, True, "max-mean"),
    (2, True, "max"),
    (2, True, "mean"),
    (2, True, "last"),
    (2, False, "last"),
    (1, False, "max"),
]


@pytest.fixture(scope="module", autouse=True)
def cpu():
    start("cpu")


def random_model(layers, bidirectional, pooling):
    architecture = Architecture(20, 5, 6, layers, bidirectional, pooling, 3)
    rng = np.random.default_rng(0)
    shapes = architecture.weight_shapes()
    weights = {name: rng.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    rows = [rng.integers(1, 20, length).astype(np.int32) for length in (1, 11, 4, 16, 7)]
    return architecture, weights, rows


def plain_lstm(inputs, weights, name):
    w_ih, w_hh, b_ih, b_hh = (
        weights[f"{name}.{part}"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    hidden = cell = np.zeros(w_hh.shape[1])
    states = []
    for step in inputs:
        gates = np.split(w_ih @ step + b_ih + w_hh @ hidden + b_hh, 4)
        admit, keep, _, emit = (1 / (1 + np.exp(-gate)) for gate in gates)
        cell = keep * cell + admit * np.tanh(gates[2])
        hidden = emit * np.tanh(cell)
        states.append(hidden)
    return np.array(states)


def plain_logits(architecture, weights, row):
    states = weights["embedding"][row]
    for layer in range(architecture.num_layers):
        parts = [plain_lstm(states, weights, f"lstm.{layer}.forward")]
        ends = [parts[0][-1]]
        if architecture.bidirectional:
            parts.append(plain_lstm(states[::-1], weights, f"lstm.{layer}.backward")[::-1])
            ends.append(parts[1][0])
        states = np.hstack(parts)
    pooled = {"max": states.max(0), "mean": states.mean(0), "last": np.hstack(ends)}
    pooled["max-mean"] = np.hstack([pooled["max"], pooled["mean"]])
    return pooled[architecture.pooling] @ weights["head.weight"] + weights["head.bias"]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_prediction_depends_on_neither_padding_nor_the_other_rows(shape):
    architecture, weights, rows = random_model(*shape)
    network = Network(architecture, weights)
    expected = np.array([plain_logits(architecture, weights, row) for row in rows])

    ids, lengths = pad(rows)
    noisy = np.vstack([ids, ids])
    noisy[np.arange(len(noisy))[:, None] >= lengths] = 13
    for batch in (ids, noisy):
        assert network(Tensor(batch), Tensor(lengths)).asnumpy() == pytest.approx(
            expected, abs=1e-5
        )
    alone = network(*map(Tensor, pad(rows[2:3]))).asnumpy()
    assert alone == pytest.approx(expected[2:3], abs=1e-5)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_gradients_match_finite_differences_of_the_plain_network(shape):
    architecture, weights, rows = random_model(*shape)
    network = Network(architecture, weights)
    ids, lengths = map(Tensor, pad(rows))
    gradient_of = ms.grad(
        lambda: (network(ids, lengths) ** 2).sum(), None, [*network.named.values()]
    )
    gradients = dict(zip(network.named, gradient_of(), strict=True))
    assert not gradients["embedding"].asnumpy()[0].any()

    rng = np.random.default_rng(1)
    for name, gradient in gradients.items():
        nudge = 1e-6 * rng.normal(size=gradient.shape)
        up, down = (
            sum((plain_logits(architecture, moved, row) ** 2).sum() for row in rows)
            for moved in (weights | {name: weights[name] + sign * nudge} for sign in (1, -1))
        )
        change = (gradient.asnumpy() * nudge).sum()
        assert change == pytest.approx((up - down) / 2, rel=1e-3, abs=1e-10), name


def test_the_optimizer_is_adamw_on_the_clipped_mean_gradient():
    rng = np.random.default_rng(0)
    expected = rng.normal(size=(4, 3))
    parameter = ms.Parameter(Tensor(expected.astype(np.float32)))
    optimizer = AdamW({"weight": parameter}, weight_decay=0.1, clip=1.0)
    mean = variance = 0
    for step, scale in enumerate([10, 0.1, 3], 1):
        gradient = scale * rng.normal(size=(4, 3))
        assert optimizer.step(Tensor(8 * gradient.astype(np.float32).ravel()), 8, step, lr=0.05)
        gradient /= max(1, np.linalg.norm(gradient))
        mean, variance = 0.9 * mean + 0.1 * gradient, 0.999 * variance + 0.001 * gradient**2
        move = mean / (1 - 0.9**step) / np.sqrt(variance / (1 - 0.999**step))
        expected = expected * (1 - 0.05 * 0.1) - 0.05 * move
    assert not optimizer.step(Tensor(np.full(12, np.inf, np.float32)), 8, 4, lr=0.05)
    assert parameter.asnumpy() == pytest.approx(expected, abs=1e-4)
