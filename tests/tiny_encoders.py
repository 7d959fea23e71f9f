"""Real transformers models of each family, tiny and random, that need no download."""

import torch
import transformers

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
}
OTHERS = {"albert": ("albert", {"embedding_size": 16})}
SIGNALS = ["awful", "lovely", "cheap", "slow", "one", "two", "three", "four"]


def tiny_model(family, dropout=0.0, **overrides):
    kind, extra = (FAMILIES | OTHERS)[family]
    config = transformers.AutoConfig.for_model(kind, **SIZES | extra | overrides)
    for key in config.to_dict():
        if "dropout" in key:
            setattr(config, key, dropout)
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_config(config)


def tiny_tokenizer():
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *SIGNALS, "##ly", ","]
    return transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})


def save_tiny(folder, family="bert"):
    """As a pretrained encoder is published: without a head."""
    tiny_model(family, dropout=0.1, initializer_range=0.1).base_model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)
