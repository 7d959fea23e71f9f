"""Model folders as people really get them."""

import inspect
import json
import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_trainer import Classifier
from hf_trainer.pretrained import load_classifier, load_config, load_tokenizer, training_tokenizer
from padless import UserError
from padless.classify.inputs import Inputs
from tiny_encoders import tiny_model, tiny_tokenizer
from toy import reviews

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 411553788\n"


def with_bert_vocabulary(folder, family, **config):
    tiny_model(family, initializer_range=0.2, **config).base_model.save_pretrained(folder)
    ids = tiny_tokenizer().get_vocab()
    (folder / "vocab.txt").write_text("\n".join(sorted(ids, key=ids.get)) + "\n")
    return str(folder)


def as_bin(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize(
    ("family", "config", "longest"),
    [
        ("albert", {}, 160),
        ("roberta", {"pad_token_id": 1, "type_vocab_size": 1}, 158),
        ("roberta", {"pad_token_id": 0}, 159),
    ],
)
def test_berts_vocabulary_trains_and_reloads_in_transformers(
    family, config, longest, tmp_path, capsys
):
    model = with_bert_vocabulary(tmp_path / "model", family, **config)
    data = tmp_path / "pairs.jsonl"
    rows = [{"sentence1": text, "sentence2": "one", "label": label} for text, label in reviews(40)]
    data.write_text("\n".join(map(json.dumps, rows)))
    classifier = Classifier(model, recipe="plain", max_steps=2, out=tmp_path / "run")
    classifier.train(data)
    assert capsys.readouterr().err.count("read with BERT's tokenizer") == 1

    saved = tmp_path / "run/best_model"
    tokenizer = AutoTokenizer.from_pretrained(saved)
    stock = AutoModelForSequenceClassification.from_pretrained(saved).eval()
    texts, pairs = ["lovely " * 300, "awful"], ["one two", "three"]
    inputs = tokenizer(texts, pairs, padding=True, truncation=True, return_tensors="pt")
    assert inputs["input_ids"].shape[1] == longest
    assert inputs["input_ids"][1, :5].tolist() == tiny_tokenizer()("awful", "three")["input_ids"]
    assert stock.config.pad_token_id == config.get("pad_token_id", 0)
    ours = torch.tensor(classifier.predictor.model.scores(Inputs(texts, pairs)).logits)
    torch.testing.assert_close(ours, stock(**inputs).logits, atol=1e-5, rtol=0)


def test_berts_special_tokens_win_over_those_of_the_declared_tokenizer(tmp_path):
    model = with_bert_vocabulary(tmp_path, "roberta")
    declared = {"tokenizer_class": "RobertaTokenizer", "cls_token": "<s>", "bos_token": "<s>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(declared))
    assert load_tokenizer(model).get_vocab() == tiny_tokenizer().get_vocab()
    assert load_tokenizer(model)("awful ?") == tiny_tokenizer()("awful ?")


def test_a_bert_that_is_called_roberta_keeps_its_weights_and_positions(tmp_path):
    model, bert = with_bert_vocabulary(tmp_path, "bert"), tiny_model("bert").eval()
    bert.save_pretrained(tmp_path)
    stated = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(stated | {"model_type": "roberta"}))
    config = load_config(model)
    tokenizer = training_tokenizer(model, config, None)
    inputs = tokenizer("lovely " * 300, truncation=True, return_tensors="pt")
    assert (config.to_dict()["model_type"], tokenizer.model_max_length) == ("bert", 160)
    assert torch.equal(load_classifier(model, config=config)(**inputs)[0], bert(**inputs)[0])


@pytest.fixture
def download(tmp_path):
    """As ModelScope's cache holds OWNER/NAME: with its own files, and `___` for a dot."""
    folder = tmp_path / "models/owner/bert-v1___5"
    with_bert_vocabulary(folder, "bert")
    as_bin(folder)
    (folder / "configuration.json").write_text('{"framework": "pytorch", "task": "fill-mask"}')
    (folder / "._____temp").mkdir()
    for name in (".msc", ".mdl", ".mv"):
        (folder / name).write_bytes(b"\x80\x04")
    return folder


def test_a_modelscope_download_trains(download, data, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    classifier = Classifier(
        "~/models/owner/bert-v1___5", recipe="plain", max_steps=1, lr=1e-9, out=tmp_path / "r"
    )
    classifier.train(data)
    key = "embeddings.word_embeddings.weight"
    torch.testing.assert_close(
        load_file(tmp_path / "r/best_model/model.safetensors")[f"bert.{key}"],
        torch.load(download / "pytorch_model.bin")[key],
    )


def test_a_modelscope_download_that_cannot_load_says_why(download, tmp_path):
    with pytest.raises(UserError, match=r"Did you mean .*bert-v1___5\?"):
        load_config(str(tmp_path / "models"))
    unfinished = Path(shutil.move(download / "pytorch_model.bin", download / "._____temp"))
    with pytest.raises(UserError, match="has not finished"):
        load_classifier(str(download))
    unfinished.unlink()
    (download / "config.json").unlink()
    with pytest.raises(UserError, match="only those in transformers' format"):
        load_config(str(download))


@pytest.mark.parametrize(
    "name", ["model.safetensors", "pytorch_model.bin", "vocab.txt", "tokenizer.json"]
)
def test_a_git_lfs_pointer_is_named(download, name):
    (download / name).write_text(POINTER)
    with pytest.raises(UserError, match=f"{name} is only a Git LFS pointer"):
        load_tokenizer(str(download)), load_classifier(str(download))


def test_a_pointer_to_weights_that_are_not_read_does_no_harm(tmp_path):
    model = with_bert_vocabulary(tmp_path, "bert")
    (tmp_path / "pytorch_model.bin").write_text(POINTER)
    assert load_classifier(model).config.model_type == "bert"


def test_damaged_bin_weights_are_named(download):
    (download / "pytorch_model.bin").write_text("<html>Sign in</html>")
    with pytest.raises(UserError, match="weights are damaged"):
        load_classifier(str(download))


def test_a_model_that_needs_its_own_code_says_so(download):
    own = {"model_type": "homemade", "auto_map": {"AutoConfig": "configuration.Homemade"}}
    (download / "config.json").write_text(json.dumps(own))
    with pytest.raises(UserError, match=r"own Python code.*\nGive a --model whose architecture"):
        load_config(str(download))


def test_a_gated_model_says_how_to_get_access(monkeypatch):
    def refuse(*args, **kwargs):
        raise GatedRepoError("403 Client Error", response=Mock(headers={}))

    monkeypatch.setattr(transformers.utils.hub, "hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"(?s)grant you access.*owner/gated.*HF_TOKEN") as refusal:
        load_config("owner/gated")
    assert "mirror" not in str(refusal.value)


def test_the_hub_is_not_asked_to_convert_weights(download, monkeypatch):
    variable = "DISABLE_SAFETENSORS_CONVERSION"
    assert f'is_env_variable_true("{variable}")' in inspect.getsource(transformers.modeling_utils)
    monkeypatch.delenv(variable, raising=False)
    load_classifier(str(download))
    assert os.environ[variable] == "1"


def test_saved_weights_are_as_readable_as_the_rest_of_the_run(tmp_path, data):
    model, run = with_bert_vocabulary(tmp_path / "model", "bert"), tmp_path / "run"
    Classifier(model, recipe="plain", max_steps=1, out=run).train(data)
    modes = {path.stat().st_mode for path in (run / "best_model").iterdir()}
    assert modes == {(run / "run.json").stat().st_mode}
