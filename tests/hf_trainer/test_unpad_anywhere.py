"""`unpad` under every head, and inside other people's modules."""

import copy
import inspect

import pytest
import torch
import transformers
from torch import nn

from hf_trainer import unpad
from hf_trainer.unpadding import can_unpad, is_unpadded
from tiny_encoders import FAMILIES, LENGTHS, make_batch, tiny_model

PADDED = len(LENGTHS) * max(LENGTHS)


def inputs_of(model):
    batch = make_batch(model, pairs=True)
    del batch["labels"]
    return batch, batch["attention_mask"] == 1


def assert_agree(stock, run, tokens=None, **options):
    """`run` gives a loss and the outputs to compare. The encoder must see `tokens` tokens."""
    fast, seen, results = unpad(copy.deepcopy(stock), **options), [], []
    embeddings = next(part for name, part in fast.named_modules() if name.endswith("embeddings"))
    embeddings.register_forward_hook(lambda _, __, out: seen.append(out[..., 0].numel()))
    for model in (stock, fast):
        loss, outputs = run(model.train())
        loss.backward()
        results.append((loss, outputs, {n: w.grad for n, w in model.named_parameters()}))
    torch.testing.assert_close(results[1], results[0], atol=1e-5, rtol=1e-5)
    assert max(grad.abs().max() for grad in results[0][2].values() if grad is not None) > 1e-2
    assert seen[0] == (tokens or sum(LENGTHS))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_bare_encoder_agrees_at_real_positions(family):
    stock = tiny_model(family, head="", initializer_range=0.2)
    batch, real = inputs_of(stock)

    def run(model):
        output = model(**batch)
        parts = [output.last_hidden_state[real], *output.to_tuple()[1:]]
        return sum(part[:, 0].mean() for part in parts), parts

    assert_agree(stock, run)


@pytest.mark.parametrize("head", ["ForTokenClassification", "ForMaskedLM"])
@pytest.mark.parametrize("family", FAMILIES)
def test_heads_that_label_tokens_agree(family, head):
    stock = tiny_model(family, head=head, initializer_range=0.2)
    batch, real = inputs_of(stock)

    def run(model):
        output = model(**batch, labels=(batch["input_ids"] % 2).masked_fill(~real, -100))
        return output.loss, output.logits[real]

    assert_agree(stock, run)


def test_labels_on_padding_get_the_padded_model():
    stock = tiny_model("mpnet", head="ForMaskedLM", initializer_range=0.2)
    batch, _ = inputs_of(stock)
    assert_agree(stock, lambda model: model(**batch, labels=batch["input_ids"])[:2], PADDED)


@pytest.mark.parametrize("family", FAMILIES)
def test_multiple_choice_agrees(family):
    stock = tiny_model(family, head="ForMultipleChoice", initializer_range=0.2)
    batch = {name: values[:6].view(2, 3, -1) for name, values in inputs_of(stock)[0].items()}
    labels = torch.tensor([2, 0])
    assert_agree(stock, lambda model: model(**batch, labels=labels)[:2], sum(LENGTHS[:6]))


ANSWERS = {
    "start_positions": torch.tensor(LENGTHS) // 3,
    "end_positions": torch.tensor(LENGTHS) // 2,
}


@pytest.mark.parametrize("family", FAMILIES)
def test_answers_agree_and_never_lie_in_the_padding(family):
    stock = tiny_model(family, head="ForQuestionAnswering", initializer_range=0.2)
    batch, real = inputs_of(stock)

    def run(model):
        logits = torch.stack(model(**batch, return_dict=False))[:, real]
        return logits.square().mean(), logits

    assert_agree(stock, run)
    assert unpad(stock)(**batch).end_logits[~real].max() < -1000


@pytest.mark.parametrize("in_peft", [False, True])
def test_the_stock_loss_for_answers_reads_the_padding_and_gets_it(in_peft, capsys):
    stock = tiny_model("bert", head="ForQuestionAnswering", initializer_range=0.2)
    batch, _ = inputs_of(stock)
    if in_peft:  # which calls `forward` past any hook
        import peft

        stock = peft.get_peft_model(stock, peft.LoraConfig(task_type="QUESTION_ANS"))
    assert_agree(stock, lambda model: model(**batch, **ANSWERS)[:2], PADDED)
    assert "mask_answer_loss=True" in capsys.readouterr().err


def test_the_masked_loss_for_answers_is_the_stock_loss_of_each_row_alone():
    stock = tiny_model("bert", head="ForQuestionAnswering", initializer_range=0.2)
    batch, _ = inputs_of(stock)

    def alone(row):
        inputs = {name: values[row, None, : LENGTHS[row]] for name, values in batch.items()}
        return stock(**inputs, **{name: at[row, None] for name, at in ANSWERS.items()}).loss

    def run(model):
        if model is stock:
            return sum(map(alone, range(len(LENGTHS)))) / len(LENGTHS), []
        return model(**batch, **ANSWERS).loss, []

    assert_agree(stock, run, mask_answer_loss=True)


def mean_of(hidden, mask):
    return (hidden * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


class TwoTowers(nn.Module):
    def __init__(self):
        super().__init__()
        towers = [tiny_model(name, head="", initializer_range=0.2) for name in ("bert", "mpnet")]
        self.towers = nn.ModuleList(towers)

    def forward(self, ids, mask):
        left, right = (mean_of(tower(ids, mask)[0], mask) for tower in self.towers)
        return (left * right).sum(dim=1)


class MeanClassifier(transformers.BertForSequenceClassification):
    def forward(self, ids, mask):
        hidden, _ = self.bert(ids, mask, return_dict=False)
        return self.classifier(mean_of(hidden, mask))


class NamedEncoder(transformers.BertModel):
    """A subclass that keeps the stock `forward`."""


class ReadsSecondToken(nn.Linear):
    def forward(self, hidden):
        return super().forward(hidden[:, 1])


@pytest.mark.parametrize("kind", [TwoTowers, MeanClassifier, NamedEncoder])
def test_a_users_own_module_or_subclass_agrees(kind):
    config = tiny_model("bert", initializer_range=0.2).config
    stock = kind() if kind is TwoTowers else kind(config)
    batch, _ = inputs_of(tiny_model("bert"))

    def run(model):
        output = model(batch["input_ids"], batch["attention_mask"])
        output = getattr(output, "pooler_output", output)
        return output.sin().mean(), output

    assert_agree(stock, run)


def test_a_replaced_head_still_gets_every_token():
    stock = tiny_model("roberta", initializer_range=0.2)
    stock.classifier = ReadsSecondToken(32, 2)
    batch = make_batch(stock, [5, 9, 2])
    assert_agree(stock, lambda model: model(**batch)[:2], 16)


class DoubledOutput(transformers.models.bert.modeling_bert.BertOutput):
    def forward(self, *arguments):
        return 2 * super().forward(*arguments)


class DoubledEncoder(transformers.BertModel):
    def forward(self, ids):
        return 2 * super().forward(ids)[0]


def test_an_encoder_with_code_of_its_own_stays_padded_and_says_so(capsys):
    model = tiny_model("bert")
    assert can_unpad(model)
    model.bert.encoder.layer[1].output = DoubledOutput(model.config)
    for changed in (model, DoubledEncoder(model.config), tiny_model("bert", is_decoder=True)):
        assert not is_unpadded(unpad(changed))
        assert "stay padded" in capsys.readouterr().err


@pytest.mark.parametrize("head", ["", "ForSequenceClassification"])
def test_the_arguments_stay_visible_also_through_accelerate(head):
    from hf_trainer.world import join_world
    from padless.devices.placement import Placement

    model = tiny_model("bert", head=head).eval()
    batch, _ = inputs_of(model)
    names = list(inspect.signature(model.forward).parameters)
    expected = unpad(model)(**batch)[0]
    assert list(inspect.signature(model.forward).parameters) == names
    with join_world(Placement("cpu", (0,), "bf16", "CPU")) as world:
        assert not torch.equal(world.accelerator.prepare(model)(**batch)[0], expected)
        assert list(inspect.signature(model.forward).parameters) == names and is_unpadded(model)
        world.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    assert list(inspect.signature(model.forward).parameters) == names
    assert torch.equal(model(**batch)[0], expected)


def test_a_replica_for_data_parallel_uses_its_own_modules():
    model, other = (
        unpad(tiny_model("bert").eval()),
        tiny_model("bert", initializer_range=0.2).eval(),
    )
    replica, batch = model._replicate_for_data_parallel(), make_batch(model)
    replica.bert, replica.classifier = model.bert._replicate_for_data_parallel(), other.classifier
    replica.bert._modules = other.bert._modules
    torch.testing.assert_close(replica(**batch).logits, other(**batch).logits, atol=1e-5, rtol=0)
