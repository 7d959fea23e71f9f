"""The layout for torch's flash kernel, as far as it can be checked without a GPU."""

import copy

import pytest
import torch

from hf_trainer import unpad
from hf_trainer.unpadding import attention
from tiny_encoders import (
    FLASH_FAMILIES,
    LENGTHS,
    assert_same_training_step,
    make_batch,
    plain_flash,
    tiny_model,
)


@pytest.fixture
def kernel(monkeypatch):
    return plain_flash(monkeypatch)


@pytest.mark.parametrize("family", FLASH_FAMILIES)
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
    mixed = attention.Ragged(torch.tensor(LENGTHS), k.device)(q, k, k, 0.1, window, first_only)
    mixed.sum().backward()
    assert (mixed.shape, k.grad.shape) == ((len(q), 32), k.shape)
