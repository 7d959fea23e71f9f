"""What only a GPU can check: `scripts/test hf_trainer -- --cuda`."""

import copy

import numpy as np
import pytest
import torch
import transformers

from hf_trainer import Classifier, unpad
from hf_trainer.model import build_model
from hf_trainer.unpadding import attention
from jobs import losses
from learners import open_learner, weights_of
from tiny_encoders import FAMILIES, FLASH_FAMILIES, make_batch, save_tiny, tiny_model
from toy import reviews

pytestmark = pytest.mark.cuda
HALVES = [torch.bfloat16, torch.float16]


@pytest.fixture
def flash_calls(monkeypatch):
    calls, real = [], attention._flash
    monkeypatch.setattr(attention, "_flash", lambda *args: calls.append(1) or real(*args))
    return calls


def on_gpu(batch):
    return {name: values.cuda() for name, values in batch.items()}


def logits_and_gradient(model, batch, dtype):
    with torch.autocast("cuda", dtype, enabled=dtype is not None):
        output = model.train()(**on_gpu(batch))
    gradients = torch.autograd.grad(output.loss * 64, list(model.parameters()))
    return output.logits.detach().float(), torch.cat([part.flatten() for part in gradients])


def errors(stock, batch, dtype):
    """Of the stock and the padding-free model in `dtype`, against the stock one in fp32."""
    exact = logits_and_gradient(stock, batch, None)
    return [
        np.array([float((a - b).norm() / b.norm()) for a, b in zip(found, exact, strict=True)])
        for model in (stock, unpad(copy.deepcopy(stock)))
        for found in [logits_and_gradient(model, batch, dtype)]
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_in_fp32_logits_and_gradients_equal_the_stock_models(family, flash_calls):
    stock = tiny_model(family, initializer_range=0.2, num_hidden_layers=3).cuda()
    assert errors(stock, make_batch(stock, pairs=True), None)[1].max() < 1e-4
    assert not flash_calls


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("family", FLASH_FAMILIES)
def test_flash_attention_is_as_exact_as_the_stock_model_in_that_format(family, dtype, flash_calls):
    stock = tiny_model(family, initializer_range=0.2, num_hidden_layers=3).cuda()
    padded, unpadded = errors(stock, make_batch(stock, pairs=True), dtype)
    assert (unpadded < 3 * padded).all(), (padded, unpadded)
    assert len(flash_calls) == 3


def test_flash_attention_drops_the_same_weights_forwards_and_backwards():
    # With one-hot values the output is the attention weights themselves, after dropout.
    lengths, size, rate = torch.tensor([64, 5, 40, 17] * 8), 64, 0.25
    columns = torch.cat([torch.arange(length) for length in lengths])
    v = torch.eye(size)[columns, None].cuda().half().requires_grad_()
    q, upstream = torch.zeros_like(v), torch.randn(len(v), size, device="cuda").half()
    weights = attention.Ragged(lengths, v.device)(q, q, v, rate, None, False)
    weights.backward(upstream)
    assert int((weights != 0).sum()) / int((lengths**2).sum()) == pytest.approx(1 - rate, abs=0.01)
    parts = (x.detach().float().split(lengths.tolist()) for x in (weights, upstream, v.grad[:, 0]))
    for kept, above, found in zip(*parts, strict=True):
        assert float(kept.max()) == pytest.approx(1 / len(kept) / (1 - rate), rel=1e-2)
        torch.testing.assert_close(found, kept[:, : len(kept)].T @ above, atol=5e-3, rtol=0)


@pytest.mark.parametrize("graphs", ["on", "off"])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_resumed_run_draws_the_same_dropout(train_whole_and_cut, tmp_path, precision, graphs):
    settings = {"lr": 1e-3, "epochs": 2, "save_every": 4, "valid": "none", "precision": precision}
    train_whole_and_cut(settings | {"cuda_graphs": graphs})
    np.testing.assert_allclose(losses(tmp_path / "cut"), losses(tmp_path / "whole"), atol=1e-3)


@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
def test_a_model_learns_on_the_gpu_and_answers_alike_on_the_cpu(encoder, data, tmp_path, precision):
    classifier = Classifier(
        encoder, recipe="plain", lr=3e-3, epochs=6, precision=precision, out=tmp_path
    )
    classifier.train(data)
    rows = reviews(60, seed=9)
    assert classifier.evaluate(rows).metrics["accuracy"] > 0.95
    found, expected = (
        [answer.confidence for answer in model.predict([text for text, _ in rows])]
        for model in (Classifier.load(tmp_path, device=device) for device in ("cuda", "cpu"))
    )
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_stock_trainer_gets_flash_attention_from_unpad(encoder, tmp_path, flash_calls):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    rows = [{**tokenizer(text), "label": int(label == "good")} for text, label in reviews(150)]
    arguments = transformers.TrainingArguments(
        tmp_path, num_train_epochs=6, learning_rate=3e-3, bf16=True, save_strategy="no"
    )
    model = unpad(transformers.AutoModelForSequenceClassification.from_pretrained(encoder))
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    found = trainer.predict(rows)
    assert flash_calls and (found.predictions.argmax(axis=1) == found.label_ids).mean() > 0.95


def uneven_reviews():
    """Batches of these need graphs of several sizes, and each epoch ends in a short one."""
    return [
        (text + " it" * (row**2 % 7) ** 2 * 3, label)
        for row, (text, label) in enumerate(reviews(70))
    ]


def train_briefly(model, precision, graphs, **settings):
    """The losses, the change of the weights, and the graphs, after ten updates."""
    settings |= {"cuda_graphs": graphs, "dropout": 0, "batch_size": 8}
    with open_learner(model, uneven_reviews(), "cuda", precision, **settings) as learner:
        for group in learner.optimizer.param_groups:
            group["eps"] = 1e-3  # or Adam magnifies the rounding of gradients that are near zero
        before = weights_of(learner)
        found = [learner.update(step, 1e-3).loss for step in range(1, 11)]
        moved = [(weight - before[name]).flatten() for name, weight in weights_of(learner).items()]
        return np.array(found), torch.cat(moved), learner.graphs


@pytest.mark.parametrize(
    ("family", "precision", "settings"),
    [
        *((family, "bf16", {}) for family in FLASH_FAMILIES),
        ("bert", "fp16", {}),
        ("bert", "bf16", {"grad_accum": 2}),
        ("bert", "bf16", {"lora_rank": 2}),
        ("bert", "bf16", {"class_weights": "good=3"}),
        ("bert", "bf16", {"tokens_per_pass": 300}),
    ],
    ids=str,
)
def test_graphs_are_as_exact_as_the_ordinary_path(
    family, precision, settings, tmp_path, monkeypatch
):
    monkeypatch.setattr("hf_trainer.learner._LOOK_AHEAD", 0)  # so that larger passes surprise it
    model = save_tiny(tmp_path, family)
    exact = train_briefly(model, "fp32", "on", **settings)
    plain, replayed = (train_briefly(model, precision, on, **settings) for on in ("off", "on"))
    assert exact[2] is None and plain[2] is None and replayed[2].graphs
    np.testing.assert_allclose(replayed[0], plain[0], atol=5e-3)
    assert (replayed[1] - exact[1]).norm() < 2 * (plain[1] - exact[1]).norm()


def test_a_replays_dropout_follows_from_the_step_alone(encoder):
    def losses_at(steps):
        with open_learner(encoder, uneven_reviews(), "cuda", "bf16", cuda_graphs="on") as learner:
            learner.plan.rows = lambda step: np.arange(16)
            return [learner.update(step, 0.0).loss for step in steps]

    forwards = losses_at([1, 2, 3, 2])
    assert len(set(forwards)) == 3 and forwards[1] == forwards[3]
    assert losses_at([3, 2, 1]) == forwards[2::-1]


def test_graphs_see_frozen_layers_and_weights_that_are_written_in_place(encoder, monkeypatch):
    def frozen(*arguments):
        model = build_model(*arguments)
        model.network.bert.pooler.requires_grad_(False)
        model.network.bert.encoder.layer[-1].requires_grad_(False)
        return model

    monkeypatch.setattr("hf_trainer.learner.build_model", frozen)
    with open_learner(encoder, None, "cuda", "bf16", cuda_graphs="on") as learner:
        before = weights_of(learner)
        learner.update(1, 1e-2)
        same = {name for name, w in weights_of(learner).items() if torch.equal(w, before[name])}
        assert same == {name for name in before if ".pooler." in name or ".layer.1." in name}
        with torch.no_grad():
            for weight in learner.model.network.classifier.parameters():
                weight.zero_()
        assert learner.update(2, 0.0).loss == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("precision", "graphs"), [("bf16", "on"), ("bf16", "off"), ("fp32", "off")]
)
def test_an_update_never_waits_for_the_whole_device(encoder, precision, graphs):
    with open_learner(encoder, None, "cuda", precision, cuda_graphs=graphs) as learner:
        for mode in ("default", "error"):  # the first round records the graphs
            torch.cuda.set_sync_debug_mode(mode)
            try:
                found = [learner.update(step, 1e-3).loss for step in range(1, 6)]
            finally:
                torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(found).all()
