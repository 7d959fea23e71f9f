"""Sentence encoders are read as their makers read them, here and in stock transformers."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from hf_trainer import Classifier
from padless.classify.inputs import Inputs
from tiny_encoders import save_tiny, tiny_model, tiny_tokenizer
from toy import reviews

TEXTS = [text for text, _ in reviews(40)]


def sentence_encoder(folder, family="bert", first=False, length=None):
    save_tiny(folder, family)
    (folder / "1_Pooling").mkdir()
    modes = {"pooling_mode_cls_token": first, "pooling_mode_mean_tokens": not first}
    (folder / "1_Pooling/config.json").write_text(json.dumps(modes))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": length}))
    return folder


def frozen(folder, out):
    classifier = Classifier(folder, epochs=0, blend=False, label_names=False, out=out)
    classifier.train(reviews(40))
    return classifier


@pytest.mark.parametrize(
    ("family", "first"), [("mpnet", False), ("distilbert", False), ("bert", True)]
)
def test_the_head_reads_the_vector_that_the_encoder_was_trained_for(family, first, tmp_path):
    folder = sentence_encoder(tmp_path / "model", family, first)
    if family == "mpnet":  # as large as a trained one's
        model = transformers.AutoModel.from_pretrained(folder)
        torch.nn.init.normal_(model.encoder.relative_attention_bias.weight, std=4)
        model.save_pretrained(folder)
    ours = frozen(folder, tmp_path / "run").predictor.model.scores(Inputs(TEXTS))

    tokens = tiny_tokenizer()(TEXTS, padding=True, return_tensors="pt", return_token_type_ids=False)
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state
        saved = transformers.AutoModelForSequenceClassification.from_pretrained(
            tmp_path / "run/best_model"
        )
        np.testing.assert_allclose(saved(**tokens).logits, ours.logits, atol=1e-4)
    mask = tokens["attention_mask"][..., None]
    theirs = states[:, 0] if first else torch.layer_norm((states * mask).sum(1), [32])
    centred = [(one - one.mean(0)).ravel() for one in (theirs.numpy(), ours.vectors)]
    assert np.corrcoef(*centred)[0, 1] > 0.99


def test_a_sentence_encoder_keeps_the_last_layer_that_a_masked_word_model_loses(tmp_path):
    model = tiny_model("bert", head="ForMaskedLM", num_hidden_layers=12)
    sentence_encoder(tmp_path / "sentences")
    for name, layers in (("sentences", 13), ("words", 12)):
        model.save_pretrained(tmp_path / name)
        tiny_tokenizer().save_pretrained(tmp_path / name)
        run = frozen(tmp_path / name, tmp_path / f"{name}-run").run
        config = json.loads((run / "best_model/config.json").read_text())
        assert config["num_hidden_layers"] == layers


def test_the_saved_tokenizer_has_the_prefix_of_e5_and_the_makers_length(tmp_path):
    run = frozen(sentence_encoder(tmp_path / "e5-small-v2", length=24), tmp_path / "run").run
    saved, plain = transformers.AutoTokenizer.from_pretrained(run / "best_model"), tiny_tokenizer()
    assert saved(TEXTS[0])["input_ids"] == plain(f"query: {TEXTS[0]}")["input_ids"]
    assert saved.model_max_length == 24
    stated = json.loads(Path(run, "best_model/tokenizer_config.json").read_text())
    assert stated["tokenizer_class"] == "PreTrainedTokenizerFast"
