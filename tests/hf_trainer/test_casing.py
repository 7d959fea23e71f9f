"""A vocabulary without capitals, whose tokenizer was published without lower-casing."""

import json
import shutil

import pytest
import transformers

from hf_trainer import Classifier, learner, pretrained
from hf_trainer.pretrained import load_tokenizer
from padless.studies.baseline import Baseline
from tiny_encoders import save_tiny, tiny_tokenizer
from toy import reviews

WHOLE = ["café", "한국", "が"]
SHOUTED = [(text.upper(), label) for text, label in reviews(150)]


def publish(folder, *more, generic=False):
    save_tiny(folder)
    ids = tiny_tokenizer().get_vocab()
    tokens = [*sorted(ids, key=ids.get), "[unused1]", "<S>", *WHOLE, *more]
    tokenizer = transformers.BertTokenizer({t: n for n, t in enumerate(tokens)}, False)
    if generic:
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer.backend_tokenizer, **tokenizer.special_tokens_map
        )
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("generic", [False, True], ids=["BERT's class", "tokenizer.json alone"])
def test_capitals_are_read_in_lower_case_also_by_transformers(generic, tmp_path):
    model = Classifier(publish(tmp_path / "model", generic=generic), out=tmp_path / "run")
    assert model.train(SHOUTED, test=reviews(60, 9)).metrics["test"]["accuracy"] > 0.9
    stock = transformers.AutoTokenizer.from_pretrained(model.run / "best_model")
    assert stock.tokenize("Lovely CAFÉ 한국 が [SEP]") == ["lovely", *WHOLE, "[SEP]"]


@pytest.mark.slow
def test_the_export_lower_cases_too(tmp_path):
    model = Classifier(publish(tmp_path / "model"), out=tmp_path / "run")
    model.train(reviews(150))
    assert Baseline.load(model.export().out).evaluate(SHOUTED).metrics["accuracy"] > 0.9


def test_tokenize_plan_and_audit_agree_with_train(command, tmp_path):
    model = publish(tmp_path / "model")
    stages = json.loads(command("tokenize", "SLOWLY", "--model", model, "--json")[1])
    assert (stages["basic"], stages["tokens"][1:-1]) == (["slowly"], ["slow", "##ly"])

    rows = [(f"{text} SLOWLY", "good" if n == 30 else c) for n, (text, c) in enumerate(SHOUTED)]
    (data := tmp_path / "a.csv").write_text("\n".join(map(",".join, [("text", "label"), *rows])))
    plan = json.loads(command("plan", data, "--model", model, "--json")[1])
    assert plan["tokens"] == sum(len(text.split()) + 3 for text, _ in rows)
    assert 32 in [one.line for one in Classifier(model).audit(data).suspects[:3]]


def test_a_vocabulary_with_capitals_keeps_them(tmp_path):
    tokenizer = load_tokenizer(publish(tmp_path, "Room"))
    assert tokenizer.tokenize("Room room") == ["Room", "room"]


def test_a_released_run_predicts_and_resumes_as_it_was_trained(tmp_path, monkeypatch):
    model, rows = publish(tmp_path / "model"), reviews(30, signals=[("a", "ONE"), ("b", "two")])

    def train(name, steps):
        settings = {"recipe": "plain", "lr_schedule": "constant", "warmup": 0, "valid": "none"}
        Classifier(model, **settings, max_steps=steps, out=tmp_path / name).train(rows)
        return Classifier.load(tmp_path / name).predict(["LOVELY", "ONE"])

    with monkeypatch.context() as released:
        released.setattr(pretrained, "lacks_capitals", lambda _: False)
        released.setattr(learner, "_adapts", lambda _: False)
        before, whole = train("cut", 2), train("whole", 4)
    assert Classifier.load(tmp_path / "cut").predict(["LOVELY", "ONE"]) == before
    shutil.rmtree(tmp_path / "cut/best_model")
    assert train("cut", 4) == whole

    Classifier(tmp_path / "whole", max_steps=1, out=tmp_path / "update").train(rows)
    assert load_tokenizer(str(tmp_path / "update/best_model")).tokenize("LOVELY") == ["lovely"]


@pytest.mark.slow
def test_chinese_bert_reads_names_in_latin_letters():
    tokenizer = load_tokenizer("google-bert/bert-base-chinese")
    assert tokenizer.tokenize("iPhone的GPS NBA DNA") == ["iphone", "的", "gps", "nba", "dna"]
