"""Real transformers models of each family, tiny and random, that need no download."""

from itertools import pairwise

import torch
import transformers

from hf_trainer import Classifier, unpadding
from hf_trainer.unpadding import attention
from toy import WORDS

SIZES = {
    "vocab_size": 64,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
    "max_position_embeddings": 160,
    "pad_token_id": 0,
}
# Layer 0 of ModernBERT is global, and the next two see 4 tokens to each side.
MODERNBERT = {"local_attention": 8, "bos_token_id": 2, "eos_token_id": 3}
MODERNBERT |= {"cls_token_id": 2, "sep_token_id": 3}
FAMILIES = {
    "bert": ("bert", {}),
    "roberta": ("roberta", {"pad_token_id": 1}),
    "xlm-roberta": ("xlm-roberta", {"pad_token_id": 1}),
    "electra": ("electra", {"embedding_size": 16}),
    "ernie": ("ernie", {"use_task_id": True}),
    "distilbert": ("distilbert", {"hidden_dim": 64}),
    "modernbert-cls": ("modernbert", MODERNBERT | {"classifier_pooling": "cls"}),
    "modernbert-mean": ("modernbert", MODERNBERT | {"classifier_pooling": "mean"}),
    "mpnet": ("mpnet", {"pad_token_id": 1}),
    "albert": ("albert", {"embedding_size": 16}),
}
FLASH_FAMILIES = [family for family in FAMILIES if family != "mpnet"]
OTHERS = {"roformer": ("roformer", {"embedding_size": 16})}
LENGTHS = [70, 9, 9, 33, 1, 130, 20]
SIGNALS = ["awful", "lovely", "cheap", "slow", "one", "two", "three", "four"]


class Unblended(Classifier):
    """For tests of the encoder. In a blend, TF-IDF would answer the toy rows in its place."""

    def __init__(self, model=None, **settings):
        super().__init__(model, **{"blend": False} | settings)


def tiny_model(family, dropout=0.0, head="ForSequenceClassification", **overrides):
    kind, extra = (FAMILIES | OTHERS)[family]
    config = transformers.AutoConfig.for_model(kind, **SIZES | extra | overrides)
    for key in config.to_dict():
        if "dropout" in key:
            setattr(config, key, dropout)
    torch.manual_seed(0)
    return getattr(transformers, f"AutoModel{head}").from_config(config)


def tiny_tokenizer():
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *SIGNALS, "##ly", ","]
    return transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})


def save_tiny(folder, family="bert"):
    """As a pretrained encoder is published: without a head."""
    tiny_model(family, dropout=0.1, initializer_range=0.1).base_model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)


def make_batch(model, lengths=LENGTHS, pairs=False):
    random = torch.Generator().manual_seed(1)
    columns, sizes = torch.arange(max(lengths)), torch.tensor(lengths)[:, None]
    mask = (columns < sizes).long()
    ids = torch.randint(5, 64, mask.shape, generator=random)
    batch = {
        "input_ids": ids.masked_fill(mask == 0, model.config.pad_token_id),
        "attention_mask": mask,
        "labels": torch.arange(len(lengths)) % 2,
    }
    if pairs and hasattr(model.config, "type_vocab_size"):
        batch["token_type_ids"] = (columns > sizes // 2) * mask
    elif pairs:
        batch["input_ids"][torch.arange(len(lengths)), sizes[:, 0] // 2] = 3  # the separator
    return batch


def assert_same_training_step(stock, fast, batch):
    outputs = [model.train()(**batch) for model in (stock, fast)]
    for output in outputs:
        output.loss.backward()
    torch.testing.assert_close(outputs[1].logits, outputs[0].logits, atol=1e-5, rtol=0)
    torch.testing.assert_close(outputs[1].loss, outputs[0].loss, atol=1e-5, rtol=0)
    expected, found = (
        {name: weight.grad for name, weight in model.named_parameters()} for model in (stock, fast)
    )
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
    assert max(grad.abs().max() for grad in expected.values() if grad is not None) > 1e-2


def plain_flash(monkeypatch):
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

    monkeypatch.setattr(attention, "_flash", plain)
    monkeypatch.setattr(unpadding, "has_flash", lambda *_: True)
    return calls
