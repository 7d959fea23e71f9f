"""A long `predict` shares its work among processes, and goes on after a kill."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import padless
from padless import UserError
from padless.api import workers
from padless.devices import hardware
from padless.models import base
from padless.models.policy import Policy
from padless.models.predictor import Predictor
from padless.studies.baseline import Baseline
from toy import reviews

TEXTS = [text for text, _ in reviews(100, seed=5)]
TEXTS[17] = ""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Baseline(out=tmp_path_factory.mktemp("run")).train(reviews(60)).run


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_ROWS", 10)
    return write(tmp_path / "new.csv", TEXTS)


@pytest.fixture
def asked(monkeypatch):
    """The texts that this process has given to a model."""
    texts, predict = [], Predictor.predict
    monkeypatch.setattr(Predictor, "predict", lambda p, x: texts.extend(x.texts) or predict(p, x))
    return texts


@pytest.fixture
def is_long(monkeypatch):
    monkeypatch.setattr(workers, "_LONG_SECONDS", 0)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def write(path, texts):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    return path


def stop_after(chunks, run, table, out, **policy):
    running = padless.load(run).predict_chunks(table, Policy(**policy), out=out)
    for _ in range(chunks):
        next(running)
    running.close()
    return out.with_name(f".{out.name}.progress")


@pytest.mark.parametrize(("suffix", "top_k"), [(".csv", None), (".parquet", 1)])
def test_a_stopped_prediction_goes_on_to_the_same_file(run, table, asked, suffix, top_k):
    whole, out = (table.with_name(name + suffix) for name in ("whole", "out"))
    expected = padless.load(run).predict(table, out=whole, top_k=top_k)
    progress = stop_after(4, run, table, out, top_k=top_k)
    progress.write_bytes(progress.read_bytes()[:-9])  # as a kill may leave it
    assert not out.exists()
    asked.clear()
    assert padless.load(run).predict(table, out=out, top_k=top_k) == expected
    assert asked == TEXTS[30:] and out.read_bytes() == whole.read_bytes()
    assert sorted(table.parent.iterdir()) == [table, out, whole]


def test_answers_for_other_rows_flags_or_weights_are_not_used(run, table, asked, tmp_path):
    def predicted_again(model=run, **options):
        asked.clear()
        padless.load(model).predict(table, out=tmp_path / "out.csv", **options)
        return len(asked)

    stop_after(5, run, table, tmp_path / "out.csv")
    assert predicted_again(min_confidence=0.9) == 100
    stop_after(5, run, table, tmp_path / "out.csv")
    assert predicted_again(Baseline(out=tmp_path / "other").train(reviews(50, 1)).run) == 100
    stop_after(5, run, table, tmp_path / "out.csv")
    write(table, [*TEXTS[:25], "changed", *TEXTS[26:]])
    assert predicted_again() == 80


def test_entities_and_reasons_come_back_whole(run, table, tmp_path):
    rows = [{"text": "Ada met Bob", "label": [[0, 3, "person"], [8, 11, "person"]]}] * 30
    rows = [row | {"text": f"{row['text']} on day {n}"} for n, row in enumerate(rows)]
    tagger = Baseline(out=tmp_path / "tagger").train(rows).run
    write(table, [f"Bob has {n}" for n in range(20)])
    for model, policy in ((tagger, {}), (run, {"explain": True})):
        stop_after(1, model, table, out := tmp_path / "out.jsonl", **policy)
        found = padless.load(model).predict(table, out=out, **policy)
        assert found == padless.load(model).predict(table, **policy)
        assert found[0].entities or found[0].evidence is not None


def test_a_loaded_model_keeps_its_answers_when_its_folder_changes(table, is_long, monkeypatch):
    monkeypatch.chdir(table.parent)
    model = padless.load(Baseline(out="run").train(reviews(60)).run)
    expected = model.predict(TEXTS)
    swapped = reviews(60, signals=(("good", "awful"), ("bad", "lovely")))
    Baseline(out="run", overwrite=True).train(swapped)
    monkeypatch.chdir("run")
    running = model.predict_chunks(table, Policy(), out=table.with_name("out.csv"))
    assert [one for _ in range(9) for one in next(running)[1]] == expected[:90]
    running.close()
    newer = padless.load(".")
    assert newer.predict(table, out=table.with_name("out.csv")) == newer.predict(TEXTS) != expected


def test_where_no_process_can_start_this_one_does_it_all(run, table, asked, is_long, monkeypatch):
    model = padless.load(run)
    monkeypatch.setattr("padless.training.child.sys.executable", str(table.with_name("none")))
    assert model.predict(table) and asked == TEXTS


def test_free_memory_is_within_a_containers_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "_CGROUP", tmp_path)
    for name, text in (("max", "900"), ("current", "800"), ("stat", "anon 1\ninactive_file 50\n")):
        (tmp_path / f"memory.{name}").write_text(text)
    assert hardware.free_memory() == 150
    (tmp_path / "memory.max").write_text("max")
    assert hardware.free_memory() > 1e8


def test_two_commands_cannot_share_an_output(run, table):
    running = padless.load(run).predict_chunks(table, Policy(), out=table.with_name("out.csv"))
    next(running)
    with pytest.raises(UserError, match="Another command is writing"):
        padless.load(run).predict(table, out=table.with_name("out.csv"))
    assert len([*running]) == 9


@pytest.mark.slow
def test_processes_give_the_same_answers_and_one_may_die(run, table, asked, is_long, capsys):
    model, before = padless.load(run, recall="good=0.5"), psutil.Process().children()
    expected, found = model.predict(TEXTS), []
    asked.clear()
    for at, (_, part) in enumerate(model.predict_chunks(table, Policy())):
        found += part
        if at == 3:
            assert asked == TEXTS[:20]
            ours = [one for one in psutil.Process().children() if one not in before]
            ours[0].kill()
    assert found == expected and model.predictor.tally["texts"] == 2 * 99
    assert len(ours) == 2 and psutil.Process().children() == before
    assert "processes: 2, on cpu" in (err := capsys.readouterr().err) and "ended early" in err


def test_there_is_no_process_that_would_not_fit_in_memory(run, table, asked, is_long, monkeypatch):
    monkeypatch.setattr(workers, "free_memory", lambda: 2 * psutil.Process().memory_info().rss)
    padless.load(run).predict(table)
    assert asked == TEXTS


@pytest.mark.slow
def test_the_spark_example_gives_the_same_answers(run, tmp_path):
    pytest.importorskip("pyspark", reason="needs Java, and `uv run --with pyspark`")
    pd.DataFrame({"id": range(100), "text": [t or None for t in TEXTS]}).to_parquet(tmp_path / "in")
    example = Path(__file__).parents[3] / "examples" / "predict_with_spark.py"
    local = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    local["PYSPARK_SUBMIT_ARGS"] = "--master local[2] --conf spark.ui.enabled=false pyspark-shell"
    command = [sys.executable, example, run, tmp_path / "in", tmp_path / "out"]
    subprocess.run(command, env=os.environ | local, check=True, cwd=tmp_path)
    found = pd.read_parquet(tmp_path / "out").sort_values("id").prediction.fillna("")
    assert found.tolist() == [one.prediction or "" for one in padless.load(run).predict(TEXTS)]
