import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jobs import history
from ms_lstm import Classifier
from ms_lstm.architecture import read_description
from ms_lstm.model import read_weights
from ms_lstm.settings import Settings
from padless import UserError
from padless.classify.inputs import Inputs
from padless.config import load_settings
from toy import reviews

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "ms_lstm"
TUTORIAL = """{"hidden_size": 256, "output_size": 1, "num_layers": 2, "lr": 0.001,
"num_epochs": 10, "batch_size": 64, "report_interval": 10}"""


def record(run):
    return json.loads((run / "run.json").read_text())


def test_it_learns_a_signal_in_english_and_chinese(trained):
    assert trained.metrics["test"]["accuracy"] > 0.95
    found = Classifier.load(trained.run).predict(["it was RICE!", "是球的", "<b>船</b> zebra", ""])
    assert [one.prediction for one in found] == ["food", "sport", "travel", None]


def test_the_command_line_gives_the_runs_own_scores(trained, topics, command):
    status, out, _ = command("evaluate", trained.run, topics["test"], "--json")
    assert (status, json.loads(out)["rows"]) == (0, 31)
    assert json.loads(out)["metrics"] == pytest.approx(trained.metrics["test"], abs=1e-6)
    status, out, _ = command("predict", trained.run, "--text", "the hotel was so", "--json")
    assert json.loads(out)["predictions"][0]["prediction"] == "travel"


def test_a_table_comes_back_with_its_predictions(trained):
    table = pd.DataFrame({"id": [7, 9], "text": ["a goal of the", "so very 面"]})
    assert Classifier.load(trained.run).predict(table)["prediction"].tolist() == ["sport", "food"]


def test_a_text_scores_the_same_alone_and_among_longer_ones(trained):
    scorer = Classifier.load(trained.run).predictor.model
    among = scorer.scores(Inputs(["it was " * 600, "we rice it", "goal"] * 7)).logits
    assert among[1] == pytest.approx(scorer.scores(Inputs(["we rice it"])).logits[0], abs=1e-5)


def test_the_best_model_is_that_of_the_lowest_validation_loss(topics, tiny, tmp_path):
    # With the labels rotated, validation gets worse as training goes on.
    rotate = {"food": "sport", "sport": "travel", "travel": "food"}
    lines = map(json.loads, Path(topics["valid"]).read_text().splitlines())
    wrong = [(line["text"], rotate[line["label"]]) for line in lines]
    classifier = Classifier(**tiny | {"epochs": 5, "dropout": 0})
    result = classifier.train(topics["train"], valid=wrong, test=wrong, out=tmp_path / "run")
    best = min(history(result.run, "valid"), key=lambda line: line["loss"])
    assert result.best_step == best["step"] < result.steps

    logits = classifier.predictor.model.scores(Inputs([text for text, _ in wrong])).logits
    targets = [classifier.labels.index(label) for _, label in wrong]
    by_row = np.logaddexp.reduce(logits, 1) - logits[np.arange(len(wrong)), targets]
    assert by_row.mean() == pytest.approx(best["loss"], abs=1e-5)
    assert result.metrics["test"]["accuracy"] == best["accuracy"]


def test_the_seed_fixes_the_weights_with_dropout(topics, tiny, weights, tmp_path):
    def train(name, **changes):
        settings = tiny | {"num_layers": 2, "dropout": 0.3, "max_steps": 3} | changes
        return weights(Classifier(**settings).train(topics["train"], out=tmp_path / name).run)

    first = train("first")
    assert train("again") == first
    assert train("seed", seed=1) != first
    assert train("plain", dropout=0) != first


def test_accumulated_batches_make_the_update_of_one_large_batch(topics, tiny, tmp_path):
    found = []
    for size, count in ((16, 1), (8, 2)):
        settings = tiny | {"batch_size": size, "grad_accum": count, "dropout": 0, "epochs": 1}
        run = Classifier(**settings).train(topics["train"], out=tmp_path / str(size)).run
        found.append(read_weights(run / "best_model"))
    for name, array in found[0].items():
        assert found[1][name] == pytest.approx(array, abs=1e-4), name


def test_pretrained_vectors_are_reported_frozen_and_compared_by_content(
    topics, tiny, flags, command, tmp_path
):
    vectors, run = tmp_path / "vectors.txt", tmp_path / "run"
    vectors.write_text("rice 1 2 3\ngoal 4 5 6\nunused 7 8 9\n")
    settings = tiny | {"embedding_size": 3, "max_steps": 3, "out": run}
    train = ["train", topics["train"], *flags(settings), "--freeze-embeddings", "--embeddings"]
    status, _, err = command(*train, vectors)
    assert status == 0
    lines = Path(topics["train"]).read_text().splitlines()
    words = [word for line in lines for word in json.loads(line)["text"].split()]
    coverage = (words.count("rice") + words.count("goal")) / len(words)
    assert f"size 3, for 2 of the vocabulary's tokens; coverage {coverage:.1%}" in err
    vocabulary = read_description(run / "best_model").vocabulary
    assert "unused" not in vocabulary
    (goal,) = vocabulary.look_up(["goal"])
    assert read_weights(run / "best_model")["embedding"][goal].tolist() == [4, 5, 6]

    assert command(*train, vectors.rename(tmp_path / "moved.txt"))[0] == 0
    vectors.write_text("rice 1 2 3\ngoal 4 5 7\n")
    status, _, err = command(*train, vectors)
    assert (status, "--embeddings data differs" in err) == (2, True)


def test_training_goes_on_from_a_run_with_other_labels(trained, write_topics, tmp_path):
    data = write_topics(tmp_path / "two.jsonl", 20, ("food", "sport"))
    classifier = Classifier(trained.run, max_steps=1, lr=1e-6, valid="none", device="cpu")
    run = classifier.train(write_topics(tmp_path / "all.jsonl", 20), out=tmp_path / "run").run
    before, after = read_weights(trained.run / "best_model"), read_weights(run / "best_model")
    assert after["embedding"] == pytest.approx(before["embedding"], abs=1e-5)
    assert after["head.bias"] == pytest.approx(before["head.bias"], abs=1e-5)
    run = classifier.train(data, out=tmp_path / "dropped", drop_labels=True).run
    assert read_weights(run / "best_model")["head.bias"].shape == (2,)
    with pytest.raises(UserError, match="Leave out --hidden-size"):
        classifier.train(data, out=tmp_path / "other", drop_labels=True, hidden_size=99)


def test_the_tutorials_json_is_accepted_as_it_is(write_topics, topics, command, tmp_path):
    config, run = tmp_path / "config.json", tmp_path / "run"
    config.write_text(TUTORIAL)
    data = write_topics(tmp_path / "two.jsonl", 20, ("food", "sport"))
    assert command("train", data, "--config", config, "--max-steps=1", "--out", run)[0] == 0
    expected = {"hidden_size": 256, "num_layers": 2, "lr": 0.001, "epochs": 10, "log_every": 10}
    assert expected.items() <= record(run)["settings"].items()
    status, _, err = command("train", topics["train"], "--config", config, "--out", run)
    assert (status, "means 2 classes, and the data has 3" in err) == (2, True)


def test_each_example_changes_one_setting_of_the_tutorial():
    def load(path):
        return load_settings(Settings, None, path)[0].model_dump()

    assert (
        json.loads(TUTORIAL).items() <= json.loads((EXAMPLES / "tutorial.json").read_text()).items()
    )
    base = load(EXAMPLES / "tutorial.json")
    assert (base["bidirectional"], base["pooling"], base["valid_fraction"]) == (False, "last", 0.3)
    changes = [
        [key for key, value in load(path).items() if value != base[key]]
        for path in EXAMPLES.glob("tutorial_*.json")
    ]
    assert sorted(changes) == [["batch_size"], ["hidden_size"], ["lr"], ["num_layers"]]


@pytest.mark.parametrize("packed", [False, True])
def test_the_imdb_download_brings_its_test_split_and_two_classes(packed, tmp_path):
    tree = tmp_path / "aclImdb"
    for folder in ("train/pos", "train/neg", "train/unsup", "test/pos", "test/neg"):
        (tree / folder).mkdir(parents=True)
        for number in range(10 if "train" in folder else 3):
            (tree / folder / f"{number}_7.txt").write_text(f"A {folder} film.<br />No. {number}")
    (tree / "train" / "urls_pos.txt").write_text("a list of addresses\n")
    (tree / "README").write_text("Large Movie Review Dataset")
    data = tmp_path / "aclImdb_v1.tar.gz" if packed else tree
    if packed:
        with tarfile.open(data, "w:gz") as archive:
            archive.add(tree, tree.name)
    result = Classifier(max_steps=1, hidden_size=4).train(data, out=tmp_path / "run")
    rows = {split: part["rows"] for split, part in record(result.run)["data"].items()}
    assert (rows["train"] + rows["valid"], rows["test"]) == (20, 6)
    assert record(result.run)["labels"] == ["neg", "pos"]
    assert "accuracy" in result.metrics["test"]


@pytest.mark.parametrize(
    ("rows", "task"),
    [
        ([(f"one {n}", f"two {n}", "ab"[n % 2]) for n in range(20)], None),
        ([(f"text {n}", n / 7) for n in range(20)], "regression"),
        ([(f"text {n}", ["a", "b", "c"][n % 2 :]) for n in range(20)], "multi-label"),
    ],
    ids=["pairs", "regression", "multi-label"],
)
def test_other_tasks_are_sent_to_hf_trainer(rows, task, tmp_path):
    with pytest.raises(UserError, match="hf_trainer"):
        Classifier(task=task).train(rows, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--device=npu:63", "npu"),
        ("--device=cuda", "cuda"),
        ("--precision=bf16", "bf16"),
        ("--freeze-embeddings", "Give --embeddings too"),
        ("--model=google-bert/bert-base-cased", "neither a preset"),
    ],
)
def test_what_cannot_be_done_is_refused_before_a_run_is_made(
    flag, message, topics, command, tmp_path
):
    status, out, err = command("train", topics["train"], flag, "--out", tmp_path / "run")
    assert (status, out) == (2, "")
    assert message in err.split("error: ")[1]
    assert not (tmp_path / "run").exists()


def test_a_copied_model_predicts_and_a_damaged_or_newer_one_is_refused(trained, tmp_path):
    model = shutil.copytree(trained.run / "best_model", tmp_path / "模型 one")
    assert (model / "model.ckpt").stat().st_mode == (model / "model.json").stat().st_mode
    assert Classifier.load(model).predict("it was rice")[0].prediction == "food"

    content = bytearray((model / "model.ckpt").read_bytes())
    content[200] ^= 1
    (model / "model.ckpt").write_bytes(content)
    with pytest.raises(UserError, match=r"model\.ckpt is damaged"):
        Classifier.load(model)
    (model / ".checksums.json").unlink()
    with pytest.raises(UserError, match=r"model\.ckpt is missing or damaged"):
        Classifier.load(model)
    stored = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(stored | {"tokenizer": 3}))
    with pytest.raises(UserError, match="tokenizer version 3"):
        Classifier.load(model)


@pytest.mark.slow
def test_the_demo_learns_and_mindspore_keeps_quiet(tmp_path, monkeypatch):
    monkeypatch.delenv("GLOG_v", raising=False)
    train = [Path(sys.executable).with_name("train"), "--json"]
    done = subprocess.run(train, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["metrics"]["valid"]["accuracy"] > 0.7
    assert "demo" in done.stderr
    assert not any(word in done.stderr for word in ("WARNING", "Warning", "[INFO]", "mindspore"))
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


@pytest.mark.slow
def test_help_needs_no_framework():
    check = "import sys, ms_lstm.cli; sys.exit(bool({'mindspore', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.slow
def test_an_absent_npu_never_becomes_a_cpu_run_even_past_the_checks(topics, tmp_path, monkeypatch):
    monkeypatch.setenv("PADLESS_SKIP_CHECKS", "1")
    train = [sys.executable, "-m", "ms_lstm.cli", "train", topics["train"], "--device=npu:63"]
    done = subprocess.run(train, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert not list(tmp_path.rglob("*.ckpt"))


@pytest.mark.parametrize(("rare", "metric"), [(60, "loss"), (5, "macro_f1")])
def test_imbalanced_data_is_selected_by_macro_f1(tmp_path, rare, metric):
    rows = reviews(120 - rare, signals=[("usual", "fine")])
    rows += reviews(rare, seed=1, signals=[("rare", "alarm")])
    small = {"hidden_size": 4, "embedding_size": 4, "epochs": 1, "device": "cpu"}
    result = Classifier(**small, out=tmp_path).train(rows)
    assert record(result.run)["settings"]["best_metric"] == metric
    assert ("macro F1" in result.comparison) == (metric == "macro_f1")
