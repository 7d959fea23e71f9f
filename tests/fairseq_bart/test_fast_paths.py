"""Each shortcut against stock fairseq or plain torch."""

import fairseq_bart.engine  # noqa: F401  # isort: skip

import runpy
import subprocess
import sys

import pytest
import torch
from fairseq.criterions.cross_entropy import CrossEntropyCriterion
from fairseq.data.denoising_dataset import collate as stock_collate
from fairseq.models.bart import BARTModel
from torch.nn import functional

from fairseq_bart.corpus.options import NoiseOptions
from fairseq_bart.corpus.vocabulary import EOS, PAD
from fairseq_bart.engine.bart import build_bart
from fairseq_bart.engine.options import _parse, parse_options
from fairseq_bart.engine.trainer import UnpaddedCrossEntropy
from fairseq_bart.engine.unpadded import collate, features
from fairseq_bart.evaluation import metrics_of, sum_losses
from fairseq_bart.model import kernels
from fairseq_bart.model.architecture import SIZES, Architecture, from_fairseq
from fairseq_bart.noise import noised_samples


@pytest.fixture(scope="module")
def samples(prepared):
    noised = noised_samples(prepared, "train", NoiseOptions(), 64, 1)
    found = [noised.get(index) for index in range(6)]
    assert len({len(sample.target) for sample in found}) > 2
    return found


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "scaled"])
def bart(prepared, request):
    architecture = Architecture(32, 2, 2, 4, 2, 48, 40, 64, scale_embedding=request.param)
    bart = build_bart(parse_options(architecture, ["--dropout=0"]), prepared.vocabulary)
    for parameter in bart.model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return bart


def gradients(model, loss):
    return torch.autograd.grad(loss, list(model.parameters()))


def assert_same_gradients(ours, theirs):
    scale = max(gradient.abs().max() for gradient in theirs)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5 * scale)


def test_batches_are_those_of_fairseqs_collater(samples):
    samples = sorted({len(s.source): s for s in samples}.values(), key=lambda s: -len(s.source))
    rows = [
        {"id": n, "source": torch.tensor(sample.source), "target": torch.tensor(sample.target)}
        for n, sample in enumerate(samples)
    ]
    ours, theirs = collate(samples), stock_collate(rows, PAD, EOS, None)
    for key in ("net_input", "target", "ntokens"):
        torch.testing.assert_close(ours[key], theirs[key])


@pytest.mark.parametrize("onednn", {False, hasattr(torch.ops.mkldnn, "_linear_pointwise")})
def test_loss_and_gradients_are_those_of_fairseqs_criterion(bart, samples, onednn, monkeypatch):
    monkeypatch.setattr(kernels, "_ONEDNN", onednn)
    monkeypatch.setattr(kernels, "SMALLEST_ONEDNN_PRODUCT", 0)
    monkeypatch.setattr(kernels, "_LOGITS_AT_ONCE", 50 * len(bart.vocabulary))
    batch, model = collate(samples), bart.model.train()
    ours, size, _ = UnpaddedCrossEntropy(bart, None, bf16=False)(model, batch)
    theirs, their_size, _ = CrossEntropyCriterion(bart.task, False)(model, batch)
    assert size == their_size
    torch.testing.assert_close(ours, theirs)
    assert_same_gradients(gradients(model, ours / 3), gradients(model, theirs / 3))


@pytest.mark.parametrize(
    ("emulated", "onednn"),
    [(False, False), (True, False), (True, hasattr(torch.ops.mkldnn, "_linear_pointwise"))],
)
def test_bf16_is_as_exact_as_stock_fairseq_in_bf16(bart, samples, emulated, onednn, monkeypatch):
    monkeypatch.setattr(kernels, "_EMULATES_BF16", emulated)
    monkeypatch.setattr(kernels, "_ONEDNN", onednn)
    monkeypatch.setattr(kernels, "SMALLEST_ONEDNN_PRODUCT", 0)
    monkeypatch.setattr(kernels, "_LOGITS_AT_ONCE", 50 * len(bart.vocabulary))
    batch, model = collate(samples), bart.model.train()
    stock = CrossEntropyCriterion(bart.task, False)
    exact, theirs, ours = (
        UnpaddedCrossEntropy(bart, criterion, bf16)(model, batch)[0]
        for criterion, bf16 in ((stock, False), (stock, True), (None, True))
    )
    assert "ProjectedLoss" in ours.grad_fn.name()
    torch.testing.assert_close(ours, exact, rtol=2**-8, atol=0)
    exact, theirs, ours = (
        torch.cat([part.flatten() for part in gradients(model, loss)])
        for loss in (exact, theirs, ours)
    )
    assert 1e-4 * exact.norm() < (ours - exact).norm() < 2 * (theirs - exact).norm()


def test_emulated_products_round_as_bf16_ones_do(monkeypatch):
    monkeypatch.setattr(kernels, "_EMULATES_BF16", True)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(48, 24), torch.randn(50, 48)
    with torch.autocast("cpu", torch.bfloat16):
        found, expected = kernels.linear(x, layer.weight, layer.bias), layer(x)
    assert found.dtype == expected.dtype and (found == expected).float().mean() > 0.99


@pytest.mark.parametrize(("vendor", "chosen"), [("GenuineIntel", False), ("AuthenticAMD", True)])
def test_with_avx512_only_amds_products_go_to_onednn(vendor, chosen, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr("padless.devices.hardware.describe_processor", lambda: vendor)
    fresh = runpy.run_path(kernels.__file__)
    assert fresh["_ONEDNN"] == (chosen and torch.backends.mkldnn.is_available())


def test_the_accelerators_attention_layout_agrees_too(bart, samples):
    batch, model = collate(samples), bart.model.train()
    ours = features(model, batch, one_by_one=False)
    theirs = model(**batch["net_input"], features_only=True)[0][batch["target"] != PAD]
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    weights = torch.randn_like(ours)
    assert_same_gradients(*(gradients(model, (x * weights).sum()) for x in (ours, theirs)))


def test_metrics_are_in_nats_and_masked_loss_covers_the_masked_tokens(bart, samples):
    batch = collate(samples)
    logits = bart.model.eval()(**batch["net_input"])[0][batch["target"] != PAD].detach()
    losses = functional.cross_entropy(logits, batch["flat"]["target"], reduction="none")
    assert metrics_of(sum_losses(bart, samples)) == pytest.approx(
        {
            "loss": losses.mean().item(),
            "perplexity": losses.mean().exp().item(),
            "masked_loss": losses[batch["flat"]["masked"]].mean().item(),
        },
        rel=1e-4,
    )


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_rate_everywhere_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(50_001, 4, requires_grad=True)
    dropped = kernels.dropout(ones, rate)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert dropped.max().item() == pytest.approx(1 / (1 - rate), rel=1e-4)
    assert torch.equal(torch.autograd.grad(dropped.sum(), ones)[0], dropped)


@pytest.mark.parametrize("size", ["base", "large"])
def test_the_named_sizes_are_fairseqs(size):
    assert (
        from_fairseq(vars(_parse([".", "--task=denoising", f"--arch=bart_{size}"])), "")
        == (SIZES[size])
    )


def test_stock_fairseq_still_carries_copies_that_we_drop(bart):
    stock = BARTModel.build_model(bart.options, bart.task)
    extra = dict(stock.named_parameters()).keys() - dict(bart.model.named_parameters()).keys()
    assert "encoder.layers.0.fc1_weight" in extra


@pytest.mark.slow
def test_fairseq_still_needs_the_compatibility_layer():
    done = subprocess.run([sys.executable, "-c", "import fairseq"], capture_output=True, text=True)
    assert "mutable default" in done.stderr
