"""The examples of `unpad`, each run as it is and with that one line turned off."""

import json
import runpy
import sys

import pytest
import torch
from safetensors.torch import load_file

import hf_trainer
from hf_trainer.unpadding.packing import Packing
from manual import ROOT, blocks
from tiny_encoders import tiny_model, tiny_tokenizer
from toy import reviews


@pytest.fixture
def packed(monkeypatch):
    """The batches that were computed without padding."""
    calls, pack = [], Packing.of
    monkeypatch.setattr(Packing, "of", lambda *args: calls.append(pack(*args)) or calls[-1])
    return calls


@pytest.fixture
def assert_trains_as_stock(tmp_path, monkeypatch, packed):
    model = tmp_path / "model"
    tiny_model("bert", head="", initializer_range=0.1).save_pretrained(model)
    tiny_tokenizer().save_pretrained(model)

    def run(script, *arguments):
        saved = {}
        for name, change in (("stock", lambda model: model), ("fast", hf_trainer.unpad)):
            assert not packed
            monkeypatch.setitem(vars(hf_trainer), "unpad", change)
            flags = [*arguments, "--model", model, "--out", tmp_path / name]
            monkeypatch.setattr(sys, "argv", [script, *map(str, flags)])
            torch.manual_seed(0)
            runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
            # Softmax cancels a key's bias, so only rounding error moves it, which Adam magnifies.
            weights = load_file(tmp_path / name / "model.safetensors")
            saved[name] = {k: v for k, v in weights.items() if not k.endswith("key.bias")}
        assert packed and all(packed)
        torch.testing.assert_close(saved["fast"], saved["stock"], atol=2e-5, rtol=0)

    return run


def test_the_trainer_for_named_entities(assert_trains_as_stock, tmp_path, capsys):
    def tagged(text):
        return "".join(f"{w}\t{'B-place' if w == 'room' else 'O'}\n" for w in text.split())

    file = tmp_path / "words.conll"
    file.write_text("\t\n".join(tagged(text) for text, _ in reviews(240)))
    assert_trains_as_stock("unpad_entities.py", file, file, "--lr", 3e-3)
    assert capsys.readouterr().out.count("words tagged right: 100.0%") == 2


def test_the_trainer_of_sentence_transformers(assert_trains_as_stock, tmp_path):
    pytest.importorskip("sentence_transformers")
    pairs = [{"source": text, "target": f"{text} today"} for text, _ in reviews(100)]
    file = tmp_path / "pairs.jsonl"
    file.write_text("\n".join(map(json.dumps, pairs)))
    assert_trains_as_stock("unpad_sentences.py", file)


@pytest.mark.slow
def test_the_manuals_example_runs(tmp_path, monkeypatch, packed):
    monkeypatch.chdir(tmp_path)
    (block,) = blocks("docs/unpad.md", "python")
    exec(block, {})
    assert len(packed) == 10 and (tmp_path / "runs" / "trainer" / "model.safetensors").exists()
