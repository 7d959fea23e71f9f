"""The layout for torch's flash kernel, as far as it can be checked without a GPU."""

import copy
from itertools import pairwise

import pytest
import torch

from hf_trainer import unpad, unpadding
from hf_trainer.unpadding import flash
from tiny_encoders import (
    FAMILIES,
    LENGTHS,
    assert_same_training_step,
    make_batch,
    tiny_model,
)


@pytest.fixture
def kernel(monkeypatch):
    """What the flash kernel computes, in plain torch. test_cuda.py runs the real one."""
    calls = []

    def plain(q, k, v, queries, keys, rate, window):
        calls.append(len(k))
        outputs = []
        for (a, b), (c, d) in zip(*(pairwise(x[0].tolist()) for x in (queries, keys)), strict=True):
            assert 0 < b - a <= queries[1] and 0 < d - c <= keys[1]
            scores = torch.einsum("qhd,khd->hqk", q[a:b], k[c:d]) * q.shape[-1] ** -0.5
            if window is not None:  # it lines the last query up with the last key
                apart = torch.arange(a - b, 0)[:, None] - torch.arange(c - d, 0)
                scores = scores.masked_fill(apart.abs() > window, -torch.inf)
            outputs.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), v[c:d]))
        assert (b, d) == (len(q), len(k))  # it would leave garbage in any other token
        return torch.cat(outputs)

    monkeypatch.setattr(flash, "_flash", plain)
    monkeypatch.setattr(unpadding, "has_flash", lambda *_: True)
    return calls


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_and_gradients_equal_the_stock_models(family, kernel):
    stock = tiny_model(family, initializer_range=0.2, num_hidden_layers=3)
    assert_same_training_step(stock, unpad(copy.deepcopy(stock)), make_batch(stock, pairs=True))
    assert kernel == [sum(LENGTHS)] * 3


def test_a_mask_with_holes_gets_another_layout(kernel):
    stock = tiny_model("modernbert-mean", initializer_range=0.2)
    batch = make_batch(stock)
    batch["attention_mask"][:, 3:6] = 0
    assert_same_training_step(stock, unpad(copy.deepcopy(stock)), batch)
    assert not kernel


@pytest.mark.parametrize(("window", "first_only"), [(None, False), (None, True), (4, True)])
def test_the_call_fits_torchs_operator_and_reads_no_value_back(window, first_only):
    # Tensors on the meta device have no values, so any read would raise.
    k = torch.empty(sum(LENGTHS), 4, 8, dtype=torch.bfloat16, device="meta", requires_grad=True)
    q = k[: len(LENGTHS)] if first_only else k
    mixed = flash.Ragged(torch.tensor(LENGTHS), k.device)(q, k, k, 0.1, window, first_only)
    mixed.sum().backward()
    assert (mixed.shape, k.grad.shape) == ((len(q), 32), k.shape)
