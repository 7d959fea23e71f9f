import copy
import pickle

import pytest
import torch
import transformers

from hf_trainer import unpad
from hf_trainer.unpadding import attention, is_unpadded, kernels, packing
from tiny_encoders import (
    FAMILIES,
    LENGTHS,
    assert_same_training_step,
    make_batch,
    tiny_model,
    tiny_tokenizer,
)
from toy import reviews


def as_on_an_accelerator(monkeypatch):
    monkeypatch.setattr(packing, "attention_layout", lambda *_: attention.Bucketed)
    monkeypatch.setattr(attention, "_cpu_buckets", attention._buckets)
    monkeypatch.setattr(attention, "_BROADCASTS_MASKS", ())


@pytest.fixture(params=[attention.RowByRow, attention.Bucketed, None])
def layout(request, monkeypatch):
    monkeypatch.setattr(packing, "attention_layout", lambda *_: request.param)
    if request.param is None:
        as_on_an_accelerator(monkeypatch)


def tokens_seen(model, batch):
    """How many tokens each norm in the encoder worked on."""
    seen = []
    for module in model.base_model.modules():
        if isinstance(module, torch.nn.LayerNorm):
            module.register_forward_hook(lambda _, __, out: seen.append(out[..., 0].numel()))
    model(**batch)
    return seen


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_logits_and_gradients_equal_the_stock_models(family, pairs, layout):
    # Large weights make attention sharp, so that a wrong mask or position would show.
    stock = tiny_model(family, initializer_range=0.2, num_hidden_layers=3)
    fast = unpad(copy.deepcopy(stock))
    batch = make_batch(stock, pairs=pairs)
    assert_same_training_step(stock, fast, batch)
    assert max(tokens_seen(fast, batch)) == sum(LENGTHS)


@pytest.mark.parametrize("family", ["bert", "roberta", "modernbert-mean", "mpnet"])
def test_a_mask_with_holes_keeps_positions(family, layout):
    stock = tiny_model(family, initializer_range=0.2)
    batch = make_batch(stock)
    batch["attention_mask"][:, 3:6] = 0
    assert_same_training_step(stock, unpad(copy.deepcopy(stock)), batch)


def test_alberts_groups_of_shared_layers_run_in_the_stock_order():
    shape = {"num_hidden_layers": 5, "num_hidden_groups": 2, "inner_group_num": 2}
    stock = tiny_model("albert", initializer_range=0.1, **shape)
    assert_same_training_step(stock, unpad(copy.deepcopy(stock)), make_batch(stock))


def test_mpnets_bias_is_added_under_dropout_too(layout):
    # A rate that drops nothing takes the path for dropout, and can be compared exactly.
    stock = tiny_model("mpnet", dropout=1e-12, initializer_range=0.2)
    assert_same_training_step(stock, unpad(copy.deepcopy(stock)), make_batch(stock))


def test_the_fast_matrix_products_agree_with_torchs(monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    calls, product = [], kernels._product
    monkeypatch.setattr(kernels, "_ONEDNN", True)
    monkeypatch.setattr(kernels, "_SMALLEST_PRODUCT", 0)
    monkeypatch.setattr(kernels, "_product", lambda *args: calls.append(1) or product(*args))
    stock = tiny_model("bert", initializer_range=0.2)
    assert_same_training_step(stock, unpad(copy.deepcopy(stock)), make_batch(stock))
    assert calls


def test_the_last_layer_runs_for_the_pooled_token_alone():
    model = unpad(tiny_model("bert"))
    assert tokens_seen(model, make_batch(model))[-2:] == [len(LENGTHS)] * 2


def test_the_accelerator_layout_makes_few_calls_with_boolean_masks(monkeypatch):
    calls, real = [], attention.scaled_dot_product_attention

    def record(q, k, v, mask, rate):
        calls.append((k.shape[2] % 32, mask.dtype, mask.shape[2] == q.shape[2]))
        return real(q, k, v, mask, rate)

    as_on_an_accelerator(monkeypatch)
    monkeypatch.setattr(attention, "scaled_dot_product_attention", record)
    model = unpad(tiny_model("bert", num_hidden_layers=2))
    model(**make_batch(model, lengths=list(range(1, 150, 2))))
    assert calls == [(0, torch.bool, True)] * 3 * 2


def test_a_cpu_groups_short_rows_and_reads_long_or_sorted_ones_as_they_are():
    def layout_of(lengths):
        mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        return packing.Packing.of(mask, torch.device("cpu"), False).attend

    assert len(layout_of([9, 14, 40, 11, 8, 12, 15, 10]).rows) == 2
    assert type(layout_of([90, 140, 400, 110])) is attention.RowByRow
    assert layout_of([12] * 40 + [11] * 50 + [10] * 9).rows == [40, 50, 9]


def test_the_accelerator_layout_never_reads_a_value_back():
    # Tensors on the meta device have no values, so any read in a layer would raise.
    lengths = torch.tensor(LENGTHS)
    columns = torch.cat([torch.arange(length) for length in LENGTHS])
    attend = attention.Bucketed(lengths, columns, torch.device("meta"))
    q = torch.empty(sum(LENGTHS), 4, 8, device="meta")
    assert attend(q, q, q, 0.1, 4, False).shape == (sum(LENGTHS), 32)


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert-cls"])
def test_with_dropout_the_logits_have_the_stock_distribution(family, layout):
    stock = tiny_model(family, dropout=0.3, initializer_range=0.2).train()
    fast = unpad(copy.deepcopy(stock))
    batch = make_batch(stock, lengths=[12, 5])
    draws = 3000
    batch = {name: values.repeat_interleave(draws, dim=0) for name, values in batch.items()}
    with torch.no_grad():
        expected, found = (model(**batch).logits.view(2, draws, 2) for model in (stock, fast))
    error = expected.std(dim=1) * (2 / draws) ** 0.5
    assert ((expected.mean(dim=1) - found.mean(dim=1)).abs() < 4 * error).all()
    torch.testing.assert_close(found.std(dim=1), expected.std(dim=1), rtol=0.07, atol=0)


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert-mean", "albert"])
def test_every_dropout_of_the_stock_model_is_applied(family, layout):
    config = tiny_model(family).config
    rates = [key for key in config.to_dict() if "dropout" in key and key != "qa_dropout"]
    assert len(rates) >= 3
    for key in rates:
        changed = copy.deepcopy(config)
        setattr(changed, key, 0.5)
        model = unpad(transformers.AutoModelForSequenceClassification.from_config(changed)).train()
        batch = make_batch(model)
        assert not torch.equal(model(**batch).logits, model(**batch).logits), key


def test_fast_dropout_has_the_rate_scale_gradient_and_seed_of_torchs():
    x = torch.ones(999, 1001, requires_grad=True)
    torch.manual_seed(3)
    y = kernels.drop(x, 0.1)
    y.sum().backward()
    assert (y == 0).float().mean().item() == pytest.approx(0.1, abs=0.001)
    assert y.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert torch.equal(x.grad, y)
    assert not torch.equal(kernels.drop(x, 0.1), y)
    torch.manual_seed(3)
    assert torch.equal(kernels.drop(x, 0.1), y)


def test_attention_dropout_agrees_with_dropping_and_then_multiplying():
    weights = torch.rand(2, 3, 17, 19, requires_grad=True)
    values = torch.randn(2, 3, 19, 8, requires_grad=True)
    upstream, results = torch.randn(2, 3, 17, 8), []
    for mix in (kernels.mix, lambda w, v, rate: kernels.drop(w, rate) @ v):
        torch.manual_seed(5)
        mixed = mix(weights, values, 0.3)
        results.append((mixed, *torch.autograd.grad(mixed, (weights, values), upstream)))
    torch.testing.assert_close(*results)
    assert not torch.allclose(results[0][0], weights @ values)


def test_another_architecture_stays_padded_and_says_so(capsys):
    stock = tiny_model("roformer", initializer_range=0.2)
    fast = unpad(copy.deepcopy(stock))
    assert "RoFormerForSequenceClassification has no padding-free path" in capsys.readouterr().err
    assert not is_unpadded(fast)
    assert_same_training_step(stock, fast, make_batch(stock))


def test_calls_that_depend_on_padding_get_the_stock_answer():
    stock = tiny_model("bert", initializer_range=0.2).eval()
    fast = unpad(copy.deepcopy(stock))
    batch = make_batch(stock)
    left = {name: values.flip(-1) for name, values in batch.items()}
    assert torch.equal(fast(**left).logits, stock(**left).logits)
    states = [model(**batch, output_hidden_states=True).hidden_states for model in (stock, fast)]
    torch.testing.assert_close(*states)


def test_the_encoder_alone_still_returns_every_real_token():
    stock = tiny_model("bert", initializer_range=0.2).eval()
    fast = unpad(copy.deepcopy(stock))
    ids, mask, _ = make_batch(stock).values()
    expected, found = (m.bert(ids, attention_mask=mask)[0][mask == 1] for m in (stock, fast))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


def test_it_runs_on_a_torch_that_cannot_tell_whether_it_exports(monkeypatch):
    """As torch 2.6 cannot."""
    stock = tiny_model("bert").eval()
    batch = make_batch(stock)
    expected = stock(**batch).logits
    monkeypatch.delattr(torch.compiler, "is_exporting", raising=False)
    torch.testing.assert_close(unpad(stock)(**batch).logits, expected)


def test_gradient_checkpointing_replays_the_same_dropout():
    plain = unpad(tiny_model("bert", dropout=0.2)).train()
    saving = copy.deepcopy(plain)
    saving.activation_checkpointing_enable()
    for model in (plain, saving):
        torch.manual_seed(0)
        model(**make_batch(model)).loss.backward()
    for expected, found in zip(plain.parameters(), saving.parameters(), strict=True):
        torch.testing.assert_close(found.grad, expected.grad)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_uses_its_own_weights(duplicate):
    model = unpad(unpad(tiny_model("bert").eval()))
    batch, twin = make_batch(model), duplicate(model)
    before = model(**batch).logits
    model.bert.embeddings.word_embeddings.weight.data.zero_()
    assert is_unpadded(twin)
    assert torch.equal(twin(**batch).logits, before)


def test_one_line_makes_a_real_trainer_padding_free(tmp_path):
    tokenizer = tiny_tokenizer()
    rows = [{**tokenizer(text), "label": int(label == "good")} for text, label in reviews(40)]
    found = {}
    for name, change in (("stock", lambda model: model), ("fast", unpad)):
        arguments = transformers.TrainingArguments(
            tmp_path / name, max_steps=6, learning_rate=1e-3, use_cpu=True, disable_tqdm=True
        )
        model = change(tiny_model("bert", initializer_range=0.2))
        trainer = transformers.Trainer(
            model, arguments, train_dataset=rows, processing_class=tokenizer
        )
        trainer.train()
        trainer.save_model()
        found[name] = torch.tensor(trainer.predict(rows).predictions)
    torch.testing.assert_close(found["fast"], found["stock"], atol=1e-4, rtol=0)

    loaded = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "fast")
    assert not is_unpadded(loaded)
    batch = tokenizer([text for text, _ in reviews(40)], padding=True, return_tensors="pt")
    torch.testing.assert_close(loaded(**batch).logits, found["fast"], atol=1e-5, rtol=0)
    saved = [(tmp_path / name / "config.json").read_text() for name in found]
    assert saved[0] == saved[1]
    assert max(tokens_seen(trainer.model, batch)) == batch["attention_mask"].sum()
