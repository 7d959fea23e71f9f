"""What a CUDA graph records, run directly on a CPU. test_cuda.py records and replays it."""

import copy
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from hf_trainer import unpad
from hf_trainer.graphs import FixedPass, Graphs, Pass, flat_size
from hf_trainer.unpadding import device_inputs, kernels, packing
from learners import open_learner, weights_of
from tiny_encoders import (
    FLASH_FAMILIES,
    assert_same_training_step,
    make_batch,
    plain_flash,
    tiny_model,
)


class Loss(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, inputs, targets):
        return self.network(**inputs, labels=targets).loss


def as_pass(batch):
    inputs = {name: values for name, values in batch.items() if name != "labels"}
    return Pass(inputs, batch["labels"], int(batch["attention_mask"].sum()))


@pytest.mark.parametrize("family", FLASH_FAMILIES)
def test_filler_tokens_change_neither_loss_nor_gradients(family, monkeypatch):
    calls = plain_flash(monkeypatch)
    stock = tiny_model(family, initializer_range=0.2, num_hidden_layers=3).train()
    fast = unpad(copy.deepcopy(stock))
    # The second has the least filler that there can be, and the third the most.
    lengths = ([90, 9, 1, 33, 20], [90, 30, 2, 2, 2], [90, 31, 2, 2, 2])
    batches = [make_batch(stock, rows, pairs=True) for rows in lengths]
    fixed = FixedPass(Loss(fast), as_pass(batches[2]), torch.float32, 1 / 3, lambda loss: 8 * loss)
    fixed.compute(256, adds=False)  # which the next update must overwrite
    for number, batch in enumerate(map(as_pass, batches)):
        fixed.load(batch)
        fixed.compute(flat_size(batch.tokens, 5), adds=bool(number))
    expected = sum(stock(**batch).loss for batch in batches) / 3
    expected.backward()
    torch.testing.assert_close(fixed.hand_over(), expected.detach(), atol=1e-5, rtol=0)
    for found, weight in zip(fast.parameters(), stock.parameters(), strict=True):
        torch.testing.assert_close(found.grad / 8, weight.grad, atol=1e-5, rtol=0)
    assert calls[::3] == [256, 256, 128, 256]


class Unrecorded(Graphs):
    """Each replay computes afresh."""

    def __init__(self, fixed, most_tokens):
        self.fixed, self.graphs, self.largest = (
            fixed,
            {},
            flat_size(most_tokens, len(fixed.targets)),
        )

    def _record(self, size, adds):
        self.graphs[size, adds] = SimpleNamespace(replay=partial(self.fixed.compute, size, adds))


@pytest.mark.parametrize(
    "settings",
    [{}, {"batch_size": 8, "grad_accum": 2}, {"lora_rank": 2}, {"tokens_per_pass": 165}],
    ids=str,
)
def test_a_learner_makes_the_same_updates_through_fixed_passes(encoder, settings, monkeypatch):
    plain_flash(monkeypatch)
    monkeypatch.setattr("hf_trainer.learner.Graphs", Unrecorded)
    found = {}
    for graphs in ("on", "off"):
        with open_learner(encoder, cuda_graphs=graphs, dropout=0, **settings) as learner:
            for group in learner.optimizer.param_groups:
                group["eps"] = 1e-5  # or Adam magnifies the rounding of gradients near zero
            # The fifth is an epoch's short last update.
            losses = [learner.update(step, 1e-3).loss for step in range(1, 8)]
            found[graphs] = (torch.tensor(losses), weights_of(learner))
            assert bool(learner.graphs) == (graphs == "on")
    torch.testing.assert_close(found["on"], found["off"], atol=1e-5, rtol=0)


def test_a_few_sizes_serve_every_pass_with_little_filler():
    sizes = {tokens: flat_size(tokens, 16) for tokens in range(16, 8193)}
    assert len(set(sizes.values())) == 21
    assert all(5 <= size - n <= 5 + max(128, (n + 5) / 4) for n, size in sizes.items())


def test_filling_reads_no_value_back():
    # Tensors on the meta device have no values, so any read would raise.
    filled = packing.Packing.filled(torch.empty(4, 9, dtype=torch.long, device="meta"), 128, 2, 130)
    assert (len(filled.places), len(filled.attend.edges), filled.attend.longest) == (128, 7, 65)


def test_inputs_that_bring_their_packing_are_not_packed_again(monkeypatch):
    stock = tiny_model("bert", initializer_range=0.2).eval()
    fast, batch = unpad(copy.deepcopy(stock)), make_batch(stock)
    arrays = {name: values.numpy() for name, values in batch.items()}
    inputs = device_inputs(fast, arrays, torch.device("cpu"), torch.float32)
    monkeypatch.setattr(packing.Packing, "of", None)
    torch.testing.assert_close(fast(**inputs).logits, stock(**batch).logits, atol=1e-5, rtol=0)


@pytest.mark.parametrize("family", ["bert", "distilbert"])
def test_queries_keys_and_values_can_come_from_one_product(family, monkeypatch):
    plain_flash(monkeypatch)
    monkeypatch.setattr(kernels, "_JOINS_PRODUCTS", ("cpu",))
    stock = tiny_model(family, initializer_range=0.2)
    assert_same_training_step(stock, unpad(copy.deepcopy(stock)), make_batch(stock))
    x, layers = torch.ones(3, 4), [torch.nn.Linear(4, 4) for _ in range(3)]
    assert len({part.untyped_storage().data_ptr() for part in kernels.linears(layers, x)}) == 1
