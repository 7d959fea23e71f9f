"""The saved model is a blend. The tiny encoder reads `[UNK]` where TF-IDF reads a new word."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

import padless
from hf_trainer import Classifier, choices
from hf_trainer.recipe import stages
from padless.classify.inputs import Inputs
from padless.cli.ending import brief_lines
from padless.errors import UserError
from padless.fitting.blend_weights import Weights
from padless.models.mix import inner_folders
from padless.report.run import ReportedRun
from tiny_encoders import save_tiny
from toy import WORDS, reviews

UNKNOWN = (("bad", "dreadful"), ("good", "splendid"))


def weights_of(result):
    return {part["name"]: part["weight"] for part in result.parts if part["weight"]}


def probabilities(model, texts):
    return np.array([[*one.probabilities.values()] for one in model.predict(texts)])


def marked(rows, seed=0):
    """Half of the rows only TF-IDF can tell apart, and half only the encoder."""
    random, made = np.random.default_rng(seed), []
    for row in range(rows):
        words = " ".join(random.choice(WORDS, 3))
        if row % 4 < 2:
            made.append((f"{words} {UNKNOWN[row % 2][1]}", UNKNOWN[row % 2][0]))
        else:  # TF-IDF reads in lower case
            made.append(
                (f"{words} {'[MASK] [MASK]' if row % 2 else '[mask] [mask]'}", UNKNOWN[row % 2][0])
            )
    return made


@pytest.fixture(scope="module")
def blended(encoder, tmp_path_factory):
    classifier = Classifier(encoder, epochs=0, label_names=False, out=tmp_path_factory.mktemp("b"))
    result = classifier.train(marked(200), valid=marked(120, 1), test=marked(120, 2))
    return classifier, result


def test_the_blend_beats_each_part_and_its_scores_are_the_saved_models(blended):
    classifier, result = blended
    scores = {part["name"]: part["metrics"]["test"]["accuracy"] for part in result.parts}
    assert {"encoder", "TF-IDF"} <= weights_of(result).keys()
    assert result.metrics["test"]["accuracy"] > 0.95 > 0.85 > max(scores.values())
    assert scores["TF-IDF"] == result.baseline["test"]["accuracy"]
    again = padless.load(classifier.run).evaluate(marked(120, 2)).metrics
    assert again == pytest.approx(result.metrics["test"], abs=1e-5)


def test_with_fast_tfidf_answers_the_rows_that_it_can(encoder, tmp_path, command, monkeypatch):
    classifier = Classifier(encoder, epochs=0, label_names=False, out=tmp_path / "run")
    classifier.train(marked(200), valid=marked(800, 1), recall="good=0.9")
    texts, labels = map(list, zip(*marked(40, 2), strict=True))
    for folder in (classifier.run, classifier.export().out):
        fast, read = padless.load(folder, fast=True), []
        scores = type(whole := fast.predictor.model.whole).scores
        with monkeypatch.context() as patch:
            patch.setattr(
                type(whole), "scores", lambda m, x, r=read, s=scores: r.extend(x.texts) or s(m, x)
            )
            assert [one.prediction for one in fast.predict(texts)] == labels
        assert {text for text in texts if "[" in text} <= {*read} < {*texts}
        assert fast.predictor.head.calibration.goals
    assert fast.predict(texts[0], explain=True)[0].evidence[0]["text"] == "dreadful"
    status, out, err = command("predict", folder, "--text", texts[1], "--fast")
    assert (status, out[:4]) == (0, "good") and "TF-IDF alone answers about" in err


def test_transformers_gives_the_encoders_answers_which_no_blend_makes_the_models(
    blended, encoder, tmp_path
):
    alone = Classifier(encoder, epochs=0, label_names=False, blend=False, out=tmp_path)
    assert not alone.train(marked(200), valid=marked(120, 1)).parts
    folder, texts = blended[0].run / "best_model", [text for text, _ in marked(8, 2)]
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(
        texts, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        stock = transformers.AutoModelForSequenceClassification.from_pretrained(folder)(**tokens)
    ours = alone.predictor.model.scores(Inputs(texts)).logits
    np.testing.assert_allclose(stock.logits, ours, atol=1e-4)


@pytest.mark.slow
def test_an_export_of_two_encoders_answers_alike_and_goes_when_its_model_does(encoder, tmp_path):
    """The first encoder reads every text alike, and TF-IDF cannot see the capitals."""
    second = save_tiny(tmp_path / "second")
    rows = [
        (f"{text} {'[MASK]' if label == 'good' else '[mask]'}", label)
        for text, label in reviews(120, signals=(("bad", "one"), ("good", "one")))
    ]
    first = shutil.copytree(encoder, tmp_path / "first")
    blind = transformers.AutoModel.from_pretrained(first)
    blind.embeddings.word_embeddings.weight.data.zero_()
    blind.embeddings.position_embeddings.weight.data.zero_()
    blind.save_pretrained(first)
    settings = {"epochs": 0, "label_names": False, "out": tmp_path / "run"}
    classifier = Classifier(first, second_model=second, **settings)
    assert weights_of(classifier.train(rows)).keys() == {"second encoder"}
    export, texts = classifier.export().out, [text for text, _ in rows[:9]]
    assert not [*export.rglob("*.safetensors")] and len([*export.rglob("model.onnx")]) == 2
    expected = probabilities(classifier, texts)
    np.testing.assert_allclose(probabilities(padless.load(export), texts), expected, atol=1e-3)
    Classifier(first, **settings, overwrite=True).train(rows)
    assert not export.exists()


def test_an_encoder_that_adds_nothing_is_left_out_and_never_loaded(encoder, tmp_path, monkeypatch):
    result = Classifier(encoder, max_steps=2, out=tmp_path).train(reviews(80, signals=UNKNOWN))
    assert weights_of(result).keys() == {"TF-IDF"} and result.metrics["valid"]["accuracy"] == 1
    monkeypatch.setattr("hf_trainer.encoder.load", lambda *_: pytest.fail("It was loaded."))
    texts = ["the room was quite dreadful today", "这间房很差"]
    usual, foreign = padless.load(tmp_path).predict(texts, min_familiarity=0.01)
    assert (usual.prediction, foreign.abstained) == ("bad", True)
    (tmp_path / "best_model/tfidf/tfidf.npz").write_bytes(b"PK")
    with pytest.raises(UserError, match=r"tfidf\.npz is damaged"):
        padless.load(tmp_path)


def test_folds_score_the_blend_and_give_the_last_model_their_weights(encoder, tmp_path):
    result = Classifier(encoder, epochs=0, label_names=False, folds=2, out=tmp_path).train(
        marked(200)
    )
    assert result.metrics["valid"]["accuracy"] > 0.9 > result.baseline["valid"]["accuracy"]
    assert {"encoder", "TF-IDF"} <= weights_of(result).keys()
    assert padless.load(tmp_path).evaluate(marked(120, 2)).metrics["accuracy"] > 0.9


def test_an_update_with_only_a_new_label_keeps_what_tfidf_knew(blended, tmp_path):
    new = [
        (f"{text} cheap cheap cheap", label)
        for text, label in reviews(30, signals=[("price", "cheap")])
    ]
    result = Classifier(blended[0].run, out=tmp_path).train(new)
    assert {"encoder", "earlier TF-IDF"} <= weights_of(result).keys()
    model = padless.load(tmp_path)
    assert model.evaluate(marked(120, 2)).metrics["accuracy"] > 0.85
    assert model.predict("we room cheap cheap cheap cheap")[0].prediction == "price"


def test_a_new_label_joins_a_blend_that_left_its_encoder_out(encoder, tmp_path):
    old = Classifier(encoder, epochs=0, out=tmp_path / "old").train(reviews(80, signals=UNKNOWN))
    assert weights_of(old).keys() == {"TF-IDF"}
    result = Classifier(old.run, out=tmp_path / "new").train(
        reviews(30, signals=[("price", "cheap")])
    )
    assert weights_of(result).keys() == {"encoder", "earlier TF-IDF"}
    assert padless.load(result.run).evaluate(reviews(40, 1, UNKNOWN)).metrics["accuracy"] > 0.5
    assert result.comparison.startswith("That says nothing of 'bad' and 'good'")


def test_a_small_update_keeps_the_scale_of_a_regressor_whose_parts_add_up(encoder, tmp_path):
    rows = [
        {"text": text, "shop": "ab"[at // 2 % 2], "label": 50.5 + 10 * (at % 2 + at // 2 % 2)}
        for at, (text, _) in enumerate(reviews(112, signals=UNKNOWN))
    ]
    flags = {"epochs": 0, "task": "regression"}
    old = Classifier(encoder, **flags, extra_columns="shop", out=tmp_path / "old").train(rows[12:])
    new = Classifier(old.run, **flags, out=tmp_path / "new").train(rows[:12])
    assert sum(weights_of(new).values()) == pytest.approx(sum(weights_of(old).values()))
    found = [one.prediction for one in padless.load(new.run).predict(rows)]
    assert sum(weights_of(old).values()) > 1.5 and np.mean(found) == pytest.approx(60.5, abs=2)


def test_no_part_of_an_update_is_scored_on_rows_that_it_trained_on(encoder, tmp_path):
    """TF-IDF can learn the second half of the labels only by heart."""
    noise = [
        (f"{text} zq{'xkj'[at % 3]}{chr(97 + at // 26)}{chr(97 + at % 26)}", label)
        for at, (text, label) in enumerate(reviews(90, 5, (("bad", "one"), ("good", "one"))))
    ]
    rows, frozen = reviews(60, signals=UNKNOWN) + noise[:60], {"epochs": 0, "label_names": False}
    old = Classifier(encoder, **frozen, out=tmp_path / "old").train(rows)
    assert "TF-IDF" in weights_of(old)
    some = Classifier(old.run, **frozen, out=tmp_path / "some").train(noise)
    scores = {part["name"]: part["metrics"]["valid"]["accuracy"] for part in some.parts}
    assert scores["earlier TF-IDF"] < 0.7

    copy = shutil.copytree(old.run / "best_model", tmp_path / "elsewhere/copy")
    again = Classifier(copy, **frozen, out=tmp_path / "again").train(rows)
    assert again.metrics["valid"]["accuracy"] < 0.9


def test_the_last_model_has_the_parts_of_folds_that_had_fewer_rows(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(choices, "FEW_ROWS", 150)
    monkeypatch.setitem(choices._SECONDS, str(encoder), str(encoder))
    monkeypatch.setattr(stages, "candidates", lambda *_: [choices.Encoder(str(encoder), "", 0)])
    monkeypatch.setattr(stages, "_CHEAP", 2)
    monkeypatch.setattr(
        "padless.fitting.blending.choose_weights",
        lambda logits, *_: Weights(np.ones(len(logits)), np.zeros(2)),
    )
    result = Classifier(epochs=0, label_names=False, folds=2, out=tmp_path).train(marked(160))
    assert weights_of(result) == {"encoder": 1, "TF-IDF": 1, "second encoder": 1, "neighbours": 1}


def test_an_export_inside_a_model_is_none_of_its_parts(blended, tmp_path):
    copy = shutil.copytree(blended[0].run / "best_model", tmp_path / "copy")
    parts = inner_folders(copy)
    shutil.copytree(blended[0].run / "best_model", copy / "onnx")
    assert inner_folders(copy) == parts and copy / "tfidf" in parts


def test_the_command_that_keeps_old_labels_keeps_every_flag(blended, tmp_path):
    flags = {"epochs": 1, "blend": False, "recall": ["good=0.8", "bad=0.7"], "valid": "none"}
    rows = reviews(30, signals=[("price", "cheap")])
    (new := tmp_path / "new.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))
    with pytest.raises(UserError, match="--no-blend") as refusal:
        Classifier(blended[0].run, **flags).train(new)
    assert "--recall good=0.8 --recall bad=0.7" in str(refusal.value)


def test_a_run_on_pairs_goes_on_with_the_rows_that_it_held_out(encoder, tmp_path):
    rows = [{"text": a, "text_pair": a[:9], "label": label} for a, label in reviews(60)]
    Classifier(encoder, epochs=0, valid_fraction=0.1, out=tmp_path).train(rows)
    stamp = (tmp_path / "run.json").stat().st_mtime_ns
    Classifier(encoder, epochs=0, out=tmp_path).train(rows)
    assert (tmp_path / "run.json").stat().st_mtime_ns == stamp


@pytest.mark.parametrize("steps", [0, 1])
def test_a_score_from_before_fine_tuning_says_so(steps, encoder, tmp_path):
    result = Classifier(encoder, max_steps=steps, blend=False, out=tmp_path).train(reviews(30))
    ending = "\n".join(brief_lines(ReportedRun.read(tmp_path)))
    assert result.scored["valid"].startswith("the model on the frozen encoder")
    assert ["before fine-tuning" in one for one in (result.scored["valid"], ending)] == [steps] * 2


def test_many_rows_and_none_held_out_give_an_even_mix(encoder, tmp_path):
    settings = {"epochs": 0, "frozen_rows": 100, "valid": "none", "out": tmp_path}
    rows = [(f"{text} n{at}x", label) for at, (text, label) in enumerate(reviews(2000, 0, UNKNOWN))]
    result = Classifier(encoder, **settings).train(rows, test=reviews(40, 1, UNKNOWN))
    assert weights_of(result) == {"encoder": 0.5, "TF-IDF": 0.5}
    assert result.metrics["test"]["accuracy"] == 1


def test_a_blend_teaches(blended, encoder, tmp_path):
    (pool := tmp_path / "pool.txt").write_text("".join(f"{t}\n" for t, _ in marked(200, 3)))
    student = Classifier(
        encoder, teacher=blended[0].run, unlabelled=str(pool), epochs=0, out=tmp_path / "s"
    )
    student.train(marked(8, 4), valid=marked(60, 1))
    assert student.evaluate(marked(120, 2)).metrics["accuracy"] > 0.7


def test_pairs_are_judged_by_what_they_share(tmp_path):
    folder = save_tiny(tmp_path / "e5-small")  # a sentence encoder, by its name
    random = np.random.default_rng(0)
    words = [" ".join(f"w{n}" for n in random.integers(10**6, size=5)) for _ in range(200)]
    rows = [
        {"text": text, "text_pair": words[row - row % 2], "label": ["same", "other"][row % 2]}
        for row, text in enumerate(words)
    ]
    result = Classifier(folder, max_steps=1, out=tmp_path / "run").train(
        rows[:150], test=rows[150:]
    )
    assert result.metrics["test"]["accuracy"] == 1
    [part] = (part for part in result.parts if part["name"] == "similarity")
    assert part["metrics"]["valid"]["accuracy"] == 1
    assert (
        padless.load(tmp_path / "run").predict(["x y z"] * 2, ["x y z", "u v"])[0].prediction
        == "same"
    )


@pytest.mark.parametrize(("place", "reading"), [("end", "windows"), ("start", "cut")])
def test_long_texts_are_read_whole_unless_their_start_tells_all(place, reading, encoder, tmp_path):
    random = np.random.default_rng(0)
    rows = [
        (" ".join([text, filler][:: 1 if place == "start" else -1]), label)
        for text, label in reviews(160)
        for filler in [" ".join(random.choice(WORDS, 30))]
    ]
    Classifier(encoder, epochs=0, max_length=16, out=tmp_path).train(rows)
    assert json.loads((tmp_path / "best_model/padless.json").read_text())["long_texts"] == reading


def test_a_slow_start_still_gives_the_frozen_encoder(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "_UNSEEN_SECONDS", 44)
    result = Classifier(encoder, time="45s", out=tmp_path).train(reviews(72))
    assert result.parts[0]["name"] == "encoder" and result.steps == 0
