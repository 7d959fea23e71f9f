"""Folds, the audit, updates, long texts and a teacher, with a real encoder."""

import json
import shlex
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from hf_trainer import Classifier
from hf_trainer.model import build_model
from hf_trainer.settings import Settings
from padless import UserError
from padless.classify.inputs import Inputs
from padless.studies.baseline import Baseline
from tiny_encoders import Unblended, save_tiny
from toy import WORDS, reviews

OLD, NEW = [("bad", "awful"), ("good", "lovely")], [("cheap", "cheap")]
TEXTS = [text for text, _ in reviews(12, seed=7)]


def probabilities(model, texts, *pairs):
    return np.array([list(one.probabilities.values()) for one in model.predict(texts, *pairs)])


def write(path, rows):
    path.write_text("\n".join(map(",".join, [("text", "label"), *rows])))
    return path


def advice_in(errors):
    (line,) = (line for line in errors.split("\n") if "hf-trainer train" in line)
    return shlex.split(line)[1:]


def long_reviews(rows, seed):
    """The telling word lies beyond the first window."""
    start = np.random.default_rng(seed).choice(WORDS, (rows, 14))
    return [(f"{' '.join(s)} {t}", n) for s, (t, n) in zip(start, reviews(rows, seed), strict=True)]


@pytest.mark.parametrize("recipe", [{}, {"recipe": "plain", "epochs": 1}], ids=["auto", "plain"])
def test_folds_and_their_plan(recipe, encoder, data, command, tmp_path):
    result = Unblended(encoder, folds=2, out=tmp_path, **recipe).train(data)
    assert [fold["rows"] for fold in result.folds] == [75, 75] and result.steps
    plans = [
        command("plan", data, "--model", encoder, "--json", *f)[1] for f in ([], ["--folds", 9])
    ]
    assert json.loads(plans[1])["seconds"] > 3 * json.loads(plans[0])["seconds"]


def test_the_audit_finds_a_changed_label(trained, command, tmp_path):
    rows = [(text, "good" if n == 30 else label) for n, (text, label) in enumerate(reviews(150))]
    (data := tmp_path / "a.csv").write_text("\n".join(map(",".join, [("text", "label"), *rows])))
    status, out, _ = command("audit", data, "--model", trained.run, "--json")
    first = json.loads(out)["suspects"][0]
    assert (status, first["line"], first["label"], first["suggested"]) == (0, 32, "good", "bad")
    (sheet := tmp_path / "sheet.csv").write_text("my corrections")
    again = "audit", data, "--model", trained.run, "--out", sheet
    assert (command(*again)[0], sheet.read_text()) == (2, "my corrections")
    assert "line 32: good -> bad" in command(*again, "--overwrite")[1]
    assert b"audit_score" in sheet.read_bytes()
    pairs = [("a film", text, label) for text, label in rows]
    assert Unblended(trained.run).audit(pairs).suspects[0].line == 31


def test_new_labels_leave_the_old_outputs_as_they_were(trained):
    splits = Unblended(trained.run).read(reviews(20, signals=NEW))
    network = build_model(Settings(model=str(trained.run / "best_model")), splits).network
    old = load_file(trained.run / "best_model/model.safetensors")
    assert network.config.id2label == {0: "bad", 1: "good", 2: "cheap"}
    for name, weight in network.state_dict().items():
        assert torch.equal(weight[: len(old[name])], old[name]), name


@pytest.mark.parametrize("case", ["old and new rows", "new rows", "new rows, no vectors"])
def test_an_update_learns_a_label_and_keeps_the_others(case, encoder, tmp_path):
    stored = {"familiarity_rows": 0} if "no vectors" in case else {}
    old = Unblended(encoder, out=tmp_path / "old", **stored).train(reviews(90, signals=OLD)).run
    rows = reviews(90, signals=OLD) * ("old" in case) + reviews(45, 1, NEW)
    new = Unblended(old, out=tmp_path / "new")
    result = new.train(rows, test=reviews(90, 2, OLD + NEW))
    assert new.labels == ("bad", "good", "cheap") and bool(result.steps) == ("old" in case)
    scores = new.evaluate(reviews(90, 3, OLD + NEW)).per_class
    assert min(one["recall"] for one in scores.values()) > 0.6, scores
    assert result.update["rows"] == 60
    stock = transformers.pipeline("text-classification", new.run / "best_model")
    assert [one["label"] for one in stock(TEXTS)] == [one.prediction for one in new.predict(TEXTS)]


@pytest.mark.parametrize(
    "flags",
    [["--recipe", "plain"], ["--epochs", 3], ["--max-steps", 9], ["--epochs", 1, "--folds", 2]],
    ids=str,
)
def test_fine_tuning_on_new_rows_alone_is_refused_with_the_command_to_run(
    flags, trained, data, command, tmp_path
):
    new, run = write(tmp_path / "new.csv", reviews(45, 1, NEW)), tmp_path / "run"
    for verb in ("plan", "train"):
        status, _, errors = command(verb, new, "--model", trained.run, "--out", run, *flags)
        assert status == 2 and "--drop-labels" in errors and not run.exists()
    advised = advice_in(errors)
    assert advised[:3] == ["train", str(data), str(new)] and set(map(str, flags)) < set(advised)
    assert command(*advised)[0] == 0
    assert Classifier.load(run).evaluate(reviews(60, 3, OLD)).metrics["accuracy"] > 0.9


def test_the_refusal_names_the_files_of_every_earlier_update(trained, data, command, tmp_path):
    second = write(tmp_path / "second.csv", reviews(30, 1, NEW))
    third = write(tmp_path / "third.csv", reviews(30, 2, [("slow", "slow")]))
    assert Unblended(trained.run, lr=1e-3, out=tmp_path / "run").train(second).steps == 0
    errors = command("train", third, "--model", tmp_path / "run", "--epochs", 1)[2]
    assert advice_in(errors)[1:4] == [str(data), str(second), str(third)]


def test_windows_read_what_cutting_loses(encoder, tmp_path, capsys):
    rows, test = long_reviews(150, 0), long_reviews(60, 1)
    settings = {"recipe": "plain", "max_length": 16, "lr": 3e-3, "epochs": 6}
    cut, whole = (
        Unblended(encoder, long_texts=w, out=tmp_path / w, **settings) for w in ("cut", "windows")
    )
    scores = [model.train(rows, test=test).metrics["test"]["accuracy"] for model in (cut, whole)]
    assert scores[0] < 0.7 and scores[1] > 0.9
    assert (cut.evaluate(test).cut, Classifier.load(whole.run).evaluate(test).cut) == (60, 0)
    capsys.readouterr()
    cut.predict([test[0][0], "lovely"])
    assert "1 of 2 texts are longer than the model reads" in capsys.readouterr().err

    words, folder = test[0][0].split()[:18], whole.run / "best_model"
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        [" ".join(words[:9]), " ".join(words[9:])], return_tensors="pt"
    )
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(folder)(**inputs)
    found = whole.predictor.model.scores(Inputs([" ".join(words)])).logits[0]
    np.testing.assert_allclose(found, stock.logits.mean(0).detach(), atol=1e-5)
    with pytest.raises(UserError, match="is for single texts"):
        whole.train([("a", *row) for row in rows])


def test_windows_make_the_same_update_padded_or_not(encoder, tmp_path):
    settings = {"max_length": 8, "long_texts": "windows", "max_steps": 3, "dropout": 0, "lr": 1e-3}
    found = []
    for padding, tokens in [("none", None), ("none", 30), ("longest", None), ("max", 60)]:
        model = Unblended(
            encoder, recipe="plain", padding=padding, tokens_per_pass=tokens, **settings
        )
        model.train(long_reviews(40, 0), out=tmp_path / str(len(found)), valid="none")
        found.append(probabilities(model, TEXTS))
    np.testing.assert_allclose(found[1:], [found[0]] * 3, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["windows", "pairs"])
def test_the_core_runs_an_export_as_this_package_runs_its_source(kind, tmp_path):
    encoder, rows = save_tiny(tmp_path / "encoder"), long_reviews(60, 0)
    more = {"long_texts": "windows"} if kind == "windows" else {}
    model = Unblended(encoder, max_length=16, out=tmp_path / "run", **more)
    model.train(rows if more else [(TEXTS[n % 12], *row) for n, row in enumerate(rows)])
    texts = [text for text, _ in long_reviews(8, 1)] + ["Lovely, 房间 [SEP]", "a"]
    given = [texts] if more else [texts, texts[::-1]]
    core = Baseline.load(model.export().out)
    np.testing.assert_allclose(probabilities(core, *given), probabilities(model, *given), atol=1e-4)
    shares = [[one.familiarity for one in m.predict(*given)] for m in (core, model)]
    assert shares[0] == pytest.approx(shares[1], abs=0.05)
    assert core.predictor.tally["cut"] == model.predictor.tally["cut"] and (
        core.predictor.tally["cut"] == 0
    ) == bool(more)


@pytest.mark.parametrize(
    "recipe", [{}, {"recipe": "plain", "lr": 3e-3, "epochs": 5}], ids=["auto", "plain"]
)
def test_a_student_learns_from_a_run(recipe, trained, encoder, tmp_path):
    (pool := tmp_path / "pool.txt").write_text("\n".join(text for text, _ in reviews(200, 4)))
    student = Unblended(encoder, teacher=trained.run, unlabelled=pool, out=tmp_path / "s", **recipe)
    result = student.train(reviews(6, 5), valid="none", test=reviews(60, 6))
    assert result.metrics["test"]["accuracy"] > 0.9


def test_damaged_weights_are_refused_by_every_verb(trained, data, command, tmp_path):
    run = shutil.copytree(trained.run, tmp_path / "run")
    with (run / "best_model/model.safetensors").open("r+b") as weights:
        weights.seek(-20_000, 2)
        weights.write(bytes(10_000))
    for verb in (["evaluate", run, data], ["export", run], ["train", data, "--model", run]):
        status, _, errors = command(*verb, "--out", tmp_path / f"{verb[0]}.csv")
        assert status == 2 and "model.safetensors is damaged" in errors


def test_an_update_scores_what_a_first_run_on_the_same_file_would(encoder, tmp_path):
    rows = reviews(100)
    Unblended(encoder, out=tmp_path / "old", lr=1e-2).train(rows[:60])
    update, fresh = (
        Unblended(model, out=tmp_path / name, max_steps=1).train(rows)
        for name, model in (("update", tmp_path / "old"), ("fresh", encoder))
    )
    assert "all 100 training rows" in update.scored["valid"]
    assert update.baseline["valid"] == fresh.baseline["valid"]
    # The first run's head has a tanh more, which may tip a row.
    assert update.metrics["valid"]["loss"] == pytest.approx(
        fresh.metrics["valid"]["loss"], abs=0.01
    )


def test_familiarity_keeps_its_promise_after_fine_tuning_on_few_rows(encoder, tmp_path):
    """The labels are random, so the encoder can only learn its rows by heart."""
    texts, kept = [text for text, _ in reviews(500, seed=9)], []
    for seed in range(3):
        labels = np.random.default_rng(seed).choice(["a", "b", "c"], 100).tolist()
        model = Unblended(encoder, out=tmp_path / str(seed), lr=2e-3, epochs=10)
        model.train([(text, y) for (text, _), y in zip(reviews(100, seed), labels, strict=True)])
        kept += [not one.abstained for one in model.predict(texts, min_familiarity=0.05)]
    assert 0.92 < np.mean(kept) < 0.98


def test_an_update_with_new_labels_alone_still_knows_the_old_texts(encoder, tmp_path):
    Unblended(encoder, out=tmp_path / "old", max_steps=1).train(reviews(200, signals=OLD))
    model = Unblended(tmp_path / "old", out=tmp_path / "new")
    model.train(reviews(30, 1, NEW))
    found = model.predict([text for text, _ in reviews(300, 2, OLD)], min_familiarity=0.05)
    assert np.mean([one.abstained for one in found]) < 0.1
