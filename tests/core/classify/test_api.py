import csv
import io
import json
import logging
import sys

import datasets
import pandas as pd
import pytest

from padless import UserError
from padless.cli.classifier import add_verbs
from padless.cli.command import new_app
from padless.runs.record import read_record
from toy import Toy, reviews

COLUMNS = {"id": ["007", "008", "009"], "text": ["so lovely", "", "=awful() awful"]}


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    classifier = Toy(out=tmp_path_factory.mktemp("run"))
    classifier.train(pd.DataFrame(reviews(), columns=["text", "label"]))
    return classifier


@pytest.fixture
def app():
    app = new_app("toy", "")
    add_verbs(app, Toy)
    return app


def test_a_dataframe_comes_back_with_new_columns_and_is_not_changed(toy):
    frame = pd.DataFrame(COLUMNS | {"prediction": [1, 2, 3]}, index=[5, 3, 9])
    found = toy.predict(frame)
    assert list(found.columns) == [*frame.columns, "prediction_2", "confidence"]
    assert found["prediction_2"].fillna("").to_dict() == {5: "good", 3: "", 9: "bad"}
    assert "confidence" not in frame


def test_a_dataset_comes_back_with_new_columns(toy):
    found = toy.predict(datasets.Dataset.from_dict(COLUMNS))
    assert list(found["prediction"]) == ["good", None, "bad"]


def test_a_misspelled_file_name_is_not_taken_for_a_text(toy):
    with pytest.raises(UserError, match=r"reviws\.csv"):
        toy.predict("reviws.csv")


def test_an_untrained_classifier_says_what_to_do():
    with pytest.raises(UserError, match=r"train\(\)"):
        Toy().predict("hello")


def test_the_temperature_is_recorded_and_travels_with_the_model(toy):
    details = read_record(toy.run).results.details
    errors = details["valid"]["calibration_error"]
    assert errors["after"] < errors["before"]
    alone = Toy.load(toy.run / "best_model").predictor.head
    assert alone.calibration.temperature == details["temperature"] != 1


def test_overlap_with_training_gets_a_score_on_unseen_rows(tmp_path):
    seen, wrong = reviews(60), [(text, "good") for text, _ in reviews(10, 8, [("", "awful")])]
    classifier = Toy(out=tmp_path, epochs=30)
    metrics = classifier.train(seen, valid="none", test=seen[:30] + wrong).metrics
    assert (metrics["test"]["accuracy"], metrics["test_unseen"]["accuracy"]) == (0.75, 0)
    assert classifier.evaluate(seen[:30] + wrong).unseen.rows == 10


def test_predict_writes_every_row_with_its_own_cells(toy, command, tmp_path):
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "in.csv", index=False)
    status, out, _ = command("predict", toy.run, tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    assert (status, out) == (0, "")
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row[0], row[2]) for row in rows[1:]] == [("007", "good"), ("008", ""), ("009", "bad")]


def test_predict_joins_columns_and_keeps_phone_numbers_exact_on_request(toy, command, tmp_path):
    file, out = tmp_path / "in.csv", tmp_path / "out.csv"
    file.write_text("phone,title,body\n+44 20 7946 0000,so lovely,\n+44 20 7946 0001,,so awful\n")
    for flags, mark in (([], "'"), (["--exact"], "")):
        arguments = toy.run, file, "--text-column", "title,body", "--out", out, *flags
        assert ("in front of 2 cells" in command("predict", *arguments)[2]) == bool(mark)
        rows = list(csv.reader(out.read_text("utf-8-sig").splitlines()))[1:]
        assert [row[0] for row in rows] == [f"{mark}+44 20 7946 000{n}" for n in (0, 1)]
        assert [row[3] for row in rows] == ["good", "bad"]


def test_predict_streams_standard_input_as_one_json_object(toy, command, monkeypatch):
    lines = "so lovely\nso awful\n" * 1500
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    found = json.loads(command("predict", toy.run, "-", "--json")[1])["predictions"]
    assert [one["prediction"] for one in found] == ["good", "bad"] * 1500


def test_a_text_stays_text_on_the_command_line_and_the_terminal(toy, command):
    out = command("predict", toy.run, "--text", '["a"]', "--text", "-1 \x1b[2J\nlovely")[1]
    assert [line.split("\t")[2] for line in out.splitlines()] == ['["a"]', r"-1 \x1b[2J lovely"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--text", "a", "--text-pair", "b"], "single texts"),
        (["--text", "two", "words"], "Quote a text"),
        (["--txet", "a"], "--text"),
        (["--text", "a", "--task", "magic"], "--task"),
    ],
)
def test_a_users_mistake_exits_with_2_and_one_message(toy, command, arguments, words):
    status, out, err = command("predict", toy.run, *arguments)
    assert (status, out, err.count("error:")) == (2, "", 1)
    assert words in err


@pytest.mark.parametrize("kind", [int, float, bool])
def test_predictions_compare_equal_to_labels_that_are_not_strings(tmp_path, kind):
    frame = pd.DataFrame(reviews(signals=[(0, "awful"), (1, "lovely")]), columns=["text", "label"])
    frame = frame.astype({"label": kind})
    classifier = Toy(out=tmp_path)
    classifier.train(frame)
    assert (classifier.predict(frame).prediction == frame.label).mean() > 0.9


def test_reading_options_given_to_load_are_used(toy):
    frame = pd.DataFrame({"text": ["so awful"], "body": ["so lovely"]})
    assert Toy.load(toy.run, text_column="body").predict(frame).prediction[0] == "good"


def test_a_loaded_classifier_does_not_quietly_train_another_model(toy):
    with pytest.raises(UserError, match="only evaluates and predicts"):
        Toy.load(toy.run).train(reviews())


def test_predictions_never_replace_their_input(toy, command, tmp_path):
    file = tmp_path / "in.xlsx"
    pd.DataFrame(COLUMNS).to_excel(file)
    before = file.read_bytes()
    status, _, errors = command("predict", toy.run, file, "--out", file)
    assert (status, file.read_bytes()) == (2, before) and "would replace the input" in errors


def test_the_model_card_has_no_folder_of_this_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "acme").mkdir()
    pd.DataFrame(reviews(), columns=["text", "label"]).to_csv("acme/rows.csv")
    card = (Toy(out="run").train("acme/rows.csv").run / "best_model" / "README.md").read_text()
    assert "rows.csv" in card and "acme" not in card


def test_data_that_is_read_once_trains_many_times(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(reviews(), columns=["text", "label"]).to_csv("rows.csv")
    direct = Toy(valid_fraction=0.3).train("rows.csv", lr=0.5)
    splits = Toy().read("rows.csv", valid_fraction=0.3)
    (tmp_path / "rows.csv").unlink()
    same, other = (Toy().train(splits, lr=lr) for lr in (0.5, 0.1))
    assert same.metrics == direct.metrics != other.metrics


def test_splits_with_another_positive_label_get_another_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good, bad = (Toy().read(reviews(), positive_label=label) for label in ("good", "bad"))
    assert Toy().train(good).run != Toy().train(bad).run


@pytest.mark.parametrize("given", [{"test": reviews()}, {"valid_fraction": 0.5}, {"sheet": "2"}])
def test_splits_refuse_what_only_reading_could_use(given):
    with pytest.raises(UserError, match="already read"):
        Toy().train(Toy().read(reviews()), **given)


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.slow
def test_the_logger_silences_messages_and_bars(tmp_path, capsys, caplog, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)

    def printed(level):
        caplog.set_level(level, "padless")
        classifier = Toy(out=tmp_path / str(level))
        classifier.train(reviews(40) * 2, test=reviews(20, 1))
        classifier.evaluate(reviews(20, 2))
        return "".join(capsys.readouterr()).splitlines()

    everything, warnings = printed(logging.INFO), printed(logging.WARNING)
    assert any("tokens/s" in line for line in everything)
    assert warnings == [line for line in everything if line.startswith("warning: ")] != []
    assert printed(logging.ERROR) == []


def test_a_word_is_a_text_even_beside_a_folder_or_a_file_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    classifier = Toy(out="run")
    classifier.train(reviews(40))
    (tmp_path / "cache").mkdir()
    for name in ("cache/new.txt", "lovely", "my texts.txt"):
        (tmp_path / name).write_text("it was awful\nit was lovely\n")
    for text in ("cache", "lovely", ".", "and/or"):
        assert classifier.predict(text) == classifier.predict([text])
    for path in (tmp_path / "lovely", "./lovely", "cache/new.txt", "my texts.txt"):
        assert [found.prediction for found in classifier.predict(path)] == ["bad", "good"]
