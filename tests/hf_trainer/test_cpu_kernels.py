"""The choice of a library for products, and bf16 on a CPU."""

import copy

import numpy as np
import pytest
import torch

from hf_trainer import unpad
from hf_trainer.unpadding import attention, kernels
from padless.devices.hardware import prefers_onednn
from tiny_encoders import FAMILIES, make_batch, tiny_model


@pytest.mark.parametrize(
    ("description", "capability", "expected"),
    [
        ("vendor_id\t: AuthenticAMD\nmodel name\t: AMD EPYC 9654", "AVX512", True),
        ("AMD64 Family 25 Model 97 Stepping 2, AuthenticAMD", "AVX512", True),  # Windows
        ("vendor_id\t: AuthenticAMD\nmodel name\t: AMD EPYC 7763", "AVX2", False),
        ("vendor_id\t: GenuineIntel\nmodel name\t: Intel(R) Xeon(R)", "AVX512", False),
        ("", "AVX512", False),
    ],
)
def test_onednn_is_chosen_only_where_mkl_leaves_avx512_unused(description, capability, expected):
    assert prefers_onednn(description, capability) is expected


def logits_and_gradient(model, batch, mixed):
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
        output = model.train()(**batch)
    gradients = torch.autograd.grad(output.loss, list(model.parameters()))
    return output.logits.detach().float(), torch.cat([part.flatten() for part in gradients])


@pytest.mark.parametrize("emulated", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_bf16_is_as_exact_as_the_stock_model_in_bf16(family, emulated, monkeypatch):
    monkeypatch.setattr(kernels, "_EMULATES_BF16", emulated)
    stock = tiny_model(family, initializer_range=0.2)
    batch = make_batch(stock, pairs=True)
    exact = logits_and_gradient(stock, batch, False)
    padded, unpadded = (
        np.array([float((a - b).norm() / b.norm()) for a, b in zip(found, exact, strict=True)])
        for model in (stock, unpad(copy.deepcopy(stock)))
        for found in [logits_and_gradient(model, batch, True)]
    )
    assert (unpadded < 2 * padded).all() and (unpadded > 1e-4).all(), (padded, unpadded)


@pytest.mark.parametrize("onednn", [False, True])
def test_widened_products_round_as_bf16_ones_do(onednn, monkeypatch):
    if onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    for name, value in (("_EMULATES_BF16", True), ("_ONEDNN", onednn), ("_SMALLEST_PRODUCT", 0)):
        monkeypatch.setattr(kernels, name, value)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(48, 24), torch.randn(50, 48, requires_grad=True)
    upstream = torch.randn(50, 24).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        found, expected = kernels.linear(layer, x), layer(x)
    assert "Widened" in found.grad_fn.name()
    assert (found == expected).float().mean() > 0.99
    grads = [torch.autograd.grad(y, (x, *layer.parameters()), upstream) for y in (found, expected)]
    torch.testing.assert_close(*grads, rtol=2**-7, atol=1e-4)


def test_in_bf16_attention_keeps_the_fast_dropout_and_fp32(monkeypatch):
    seen, mix = [], attention.mix
    monkeypatch.setattr(attention, "mix", lambda *args: seen.append(mix(*args)) or seen[-1])
    model = unpad(tiny_model("bert", dropout=0.1))
    logits, gradient = logits_and_gradient(model, make_batch(model), True)
    assert {part.dtype for part in seen} == {torch.float32}
    assert "MaskedProduct" in seen[0].grad_fn.next_functions[0][0].name()
    assert logits.isfinite().all() and gradient.isfinite().all()
