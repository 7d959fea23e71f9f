"""Training from the labels' names and from unlabelled texts."""

import csv
import json

import pytest

from hf_trainer import Classifier
from padless import UserError
from padless.runs.record import read_record
from tiny_encoders import Unblended
from toy import reviews

# The tiny encoder is random, so only a label that is a word of its texts can mean anything to it.
SIGNALS = [("awful", "awful awful"), ("lovely", "lovely lovely"), ("slow", "slow slow")]
LABELS = [label for label, _ in SIGNALS]
TEST = reviews(90, seed=5, signals=SIGNALS)


def sheet(path, labelled=0, rows=120):
    cells = [(t, y * (at < labelled)) for at, (t, y) in enumerate(reviews(rows, signals=SIGNALS))]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *cells])
    return path


def test_names_alone_give_an_ordinary_run_that_says_it_has_no_score(encoder, command, tmp_path):
    texts = tmp_path / "texts.txt"
    texts.write_text("\n".join(text for text, _ in reviews(120, signals=SIGNALS)))
    flags = "--model", encoder, "--labels", ",".join(LABELS), "--out", tmp_path / "run", "--json"
    status, out, err = command("train", texts, *flags)
    assert (status, json.loads(out)["metrics"]) == (0, {})
    assert "no score" in err and f"hf-trainer label {texts} --labels awful,lovely,slow" in err
    model = Classifier.load(tmp_path / "run")
    assert model.evaluate(TEST).metrics["accuracy"] > 0.8
    kept = [one.familiarity >= 0.05 for one in model.predict([text for text, _ in TEST])]
    assert sum(kept) > 0.85 * len(kept)
    assert "already finished" in command("train", texts, *flags)[2]
    assert command("plan", texts, *flags)[0] == 0


def test_descriptions_stand_in_for_codes_and_name_the_run(encoder, tmp_path):
    data, codes = sheet(tmp_path / "a.csv"), {f"C{at}": word for at, word in enumerate(LABELS)}
    test = [(text, f"C{LABELS.index(label)}") for text, label in TEST]
    classifier = Unblended(encoder, out=tmp_path / "run")
    result = classifier.train(data, labels=codes, test=test)
    assert result.metrics["test"]["accuracy"] > 0.8 and not result.baseline
    with pytest.raises(UserError, match="--labels data differs"):
        classifier.train(data, labels=codes | {"C0": "cheap"}, test=test)
    with pytest.raises(UserError, match="put a description after each"):
        Unblended(encoder, out=tmp_path / "codes").train(data, labels=[*codes])


def test_names_and_empty_rows_help_with_no_flag(encoder, tmp_path):
    data = sheet(tmp_path / "a.csv", labelled=3)
    off = {"label_names": False, "unlabelled_rows": 0, "epochs": 0}
    both, neither = (
        Unblended(encoder, out=tmp_path / str(bool(flags)), **flags).train(data, test=TEST)
        for flags in ({}, off)
    )
    assert both.metrics["test"]["accuracy"] > neither.metrics["test"]["accuracy"] + 0.1
    assert read_record(both.run).data["unlabelled"].rows > 100 and both.steps == 0
    assert "left out 117 rows with no label" in " ".join(read_record(neither.run).warnings)


def test_a_file_of_unlabelled_texts_needs_no_teacher(encoder, tmp_path):
    more, rows = sheet(tmp_path / "more.csv"), reviews(12, seed=3, signals=SIGNALS)
    result = Unblended(encoder, out=tmp_path / "run").train(rows, unlabelled=str(more))
    assert read_record(result.run).data["unlabelled"].rows > 100 and "valid" in result.metrics
    with pytest.raises(UserError, match="Without --teacher"):
        Unblended(encoder, recipe="plain", out=tmp_path / "plain").train(rows, unlabelled=str(more))


@pytest.mark.parametrize("flags", [{"epochs": 2}, {"recipe": "plain"}, {"folds": 2}])
def test_what_needs_labelled_rows_is_refused_without_them(encoder, tmp_path, flags):
    with pytest.raises(UserError, match=r"row|texts"):
        Unblended(encoder, out=tmp_path / "run", labels=LABELS, **flags).train(
            sheet(tmp_path / "a.csv")
        )
    assert not (tmp_path / "run").exists()


def test_fine_tuning_is_refused_where_it_would_forget_a_label_without_rows(encoder, tmp_path):
    classifier = Unblended(encoder, out=tmp_path / "run", labels=[*LABELS, "cheap"], epochs=1)
    with pytest.raises(UserError, match=r"No row has 'cheap'.*Leave out --epochs"):
        classifier.train(sheet(tmp_path / "a.csv", labelled=30))


def test_several_labels_a_row_are_learned_from_names(encoder, tmp_path):
    classifier = Unblended(encoder, out=tmp_path / "run", labels=LABELS, task="multi-label")
    classifier.train(sheet(tmp_path / "a.csv"))
    assert classifier.evaluate([(t, [y]) for t, y in TEST]).metrics["micro_f1"] > 0.7


def test_a_labelled_round_is_scored_on_its_random_rows_alone(encoder, tmp_path):
    classifier, truth = Unblended(encoder), dict(reviews(200, signals=SIGNALS))
    classifier.label(sheet(tmp_path / "a.csv", rows=200), 60, labels=LABELS, out=tmp_path / "b.csv")
    with (tmp_path / "b.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [*csv.DictReader(file)]
    with (tmp_path / "b.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0]])
        writer.writeheader()
        writer.writerows([*(row | {"label": truth[row["text"]]} for row in rows[:60]), *rows[60:]])
    result = classifier.train(tmp_path / "b.csv", out=tmp_path / "run")
    assert "on 12 of 60 training rows, without those chosen" in result.scored["valid"]
