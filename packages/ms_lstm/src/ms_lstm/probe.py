"""`python -m ms_lstm.probe DEVICE`: one step of a tiny LSTM, which `padless doctor` runs."""

import sys

import numpy as np

from ms_lstm.runtime import Tensor, ms, nn


def step(name: str) -> float:
    kind, _, index = name.partition(":")
    # The LSTM picks its kernels when it is built, so the device comes first.
    if kind == "npu":
        ms.set_device("Ascend", int(index or 0))
    else:
        ms.set_device(kind.upper())
    embedding, lstm = nn.Embedding(32, 16), nn.LSTM(16, 16, batch_first=True)

    def loss_of(ids: Tensor) -> Tensor:
        states, _ = lstm(embedding(ids))
        return (states - 1).square().mean()

    weights = embedding.trainable_params() + lstm.trainable_params()
    ids = Tensor(np.array([[1, 5, 6, 2], [1, 7, 2, 0]], dtype=np.int32))
    loss, gradients = ms.value_and_grad(loss_of, None, weights)(ids)
    size = sum(float(np.abs(gradient.asnumpy()).sum()) for gradient in gradients)
    if not 0 < size < float("inf"):
        raise ArithmeticError(f"the gradients on {name} add up to {size}")
    return float(loss.asnumpy())


if __name__ == "__main__":
    print(f"loss {step(sys.argv[1] if len(sys.argv) > 1 else 'cpu'):.4f}")
