"""What a newcomer reads: the help, and the end of `train` with the commands that it suggests."""

import csv
import html
import re
import shlex
from pathlib import Path

import pytest

from padless import cli
from padless.cli.classifier import print_trained
from padless.runs.card import write_card
from padless.runs.record import TrainResult, read_record, write_record
from toy import Toy, reviews

DATA = "Ann's rows.csv"


@pytest.fixture
def app():
    return cli.app


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("UV_RUN_RECURSION_DEPTH", raising=False)


def write(rows):
    """The file has a second column of labels, so a command must name the right one."""
    with Path(DATA).open("w", newline="") as file:
        marked = [(*row, "xy"[at // 2 % 2]) for at, row in enumerate(rows)]
        csv.writer(file).writerows([("text", "my tag", "label"), *marked])


def suggested(printed):
    program, *arguments = shlex.split(printed.splitlines()[-1].removeprefix("Try: "))
    return program, arguments


def test_predict_shows_no_flag_of_training_and_the_full_help_describes_the_rest(command):
    status, brief, _ = command("predict", "--help")
    full = command("predict", "--help-all")[1]
    assert status == 0 and "--sheet" in brief
    assert "The sheet of a workbook" in full and "The sheet of a workbook" not in brief
    assert re.findall("--task|--label-column|--group-column|--positive-label", full) == []
    assert re.search("^  --explain  +Add", brief, re.MULTILINE)
    assert command()[1] == command("-h")[1] and "Commands:" in command()[1]


def test_training_ends_briefly_names_a_missed_rare_label_and_says_more_when_asked(command):
    rare = [(text, "odd one") for text, _ in reviews(12, seed=5)]
    write(reviews(100) + rare)
    train = "baseline", DATA, "--label-column", "my tag"
    lines = (printed := command(*train)[1]).splitlines()
    (run,) = Path("runs").iterdir()
    results = read_record(run).results
    accuracy, (low, high) = (
        results.metrics["valid"]["accuracy"],
        results.details["valid"]["intervals"]["accuracy"],
    )
    assert lines[0] == (
        f"Accuracy to expect: {accuracy:.1%} (95% interval {low:.1%} to {high:.1%}), "
        "from 112 cross-validated rows."
    )
    assert lines[1].endswith(f"which gets {50 / 112:.1%}.") and len(lines) == 7
    assert lines[2].startswith("Weakest labels, by F1: odd one 0.")
    found = round(12 * results.details["valid"]["per_class"]["odd one"]["recall"])
    assert lines[3] == f"Rare and often missed: odd one (finds {found} of 12)."
    program, arguments = suggested(printed)
    assert (program, command(*arguments)[0]) == ("padless", 0) and "odd one=0.9" in arguments

    stamp = (run / "run.json").stat().st_mtime_ns
    verbose = command(*train, "--verbose")[1]
    assert verbose.endswith(printed) and f"accuracy {accuracy:.4f}" in verbose
    assert [*Path("runs").iterdir()] == [run] and (run / "run.json").stat().st_mtime_ns == stamp


def test_a_target_and_each_level_are_in_the_ending_the_report_and_the_card(command):
    write(reviews(180, signals=[("a##x", "awful"), ("a##y", "lovely"), ("b##z", "cheap")]))
    aim = "--recall", "b##z=0.8", "--valid-fraction", 0.5, "--label-column", "my tag"
    lines = command("baseline", DATA, *aim, "--out", "run")[1].splitlines()
    results = read_record(Path("run")).results
    (target,), scores = results.targets, results.metrics["valid"]
    levels = [f"level {at} accuracy {scores[f'level_{at}_accuracy']:.1%}" for at in (1, 2)]
    assert lines[1] == f"Also: {', '.join(levels)}." and lines.count(target["sentence"]) == 1
    page = html.unescape(Path("run/report.html").read_text(encoding="utf-8"))
    assert target["sentence"] in page and "<dt>level 1 accuracy</dt>" in page
    assert target["sentence"] in Path("run/best_model/README.md").read_text()


def test_a_loser_to_tfidf_suggests_the_baseline_on_the_same_rows(command, capsys):
    write(reviews(400, signals=[(f"intent {at}", f"word{at}") for at in range(20)]))
    toy = Toy(label_column="my tag", epochs=1, valid_fraction=0.25, out="a run")
    print_trained(toy.train(DATA), as_json=False, verbose=False)
    printed = capsys.readouterr().out
    assert "worse than the TF-IDF baseline" in printed
    page = html.unescape(Path("a run/report.html").read_text(encoding="utf-8"))
    assert f"<pre>{printed.splitlines()[-1].removeprefix('Try: ')}</pre>" in page
    assert '"sentence bad">Worse than the TF-IDF baseline' in page and f">{DATA}<" in page
    program, arguments = suggested(printed)
    assert (program, command(*arguments, "--out", "simple")[0]) == ("padless", 0)
    assert read_record(Path("simple")).data == read_record(Path("a run")).data


def test_the_parts_of_a_blend_stand_beside_its_score(command, capsys):
    run = Toy(epochs=1).train(reviews(), valid=reviews(40, 1)).run
    record = read_record(run)
    record.results.parts = [
        {"name": "TF-IDF", "weight": 0, "metrics": {"valid": {"accuracy": 0.625}}},
        {"name": "encoder", "weight": 0.75, "metrics": {"valid": {"accuracy": 0.875}}},
    ]
    write_record(run, record)
    sentence = "scored alone: encoder 87.5% (weight 0.75), TF-IDF 62.5% (left out)."
    sentence = f"Each part of the blend, {sentence}"
    print_trained(TrainResult.of(run, record), as_json=False, verbose=False)
    assert sentence in capsys.readouterr().out.splitlines()
    command("report", run)
    assert sentence in (run / "report.html").read_text(encoding="utf-8")
    write_card(run, record)
    assert "| encoder | 0.75 | valid | undefined | 0.8750 |" in (run / "README.md").read_text()
