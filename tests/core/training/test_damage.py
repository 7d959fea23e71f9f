"""Stored files that are damaged, edited or from another run, and folders that are in use."""

import json

import pytest

import padless
from damage import assert_damage_is_named
from padless import UserError, cli
from padless.runs.atomic import write_output
from padless.runs.checkpoints import checkpoint_path, latest_state
from padless.studies.baseline import Baseline
from toy import Toy, reviews

MOODS = (("calm", "quiet"), ("cross", "angry"))


@pytest.fixture
def app():
    return cli.app


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two runs with as many labels, so that their files have the same shapes."""
    root = tmp_path_factory.mktemp("runs")
    rows = reviews(60)
    (root / "a.csv").write_text("\n".join(map(",".join, [("text", "label"), *rows])))
    Baseline(out=root / "a").train(root / "a.csv")
    Baseline(out=root / "b").train(reviews(60, 1, MOODS))
    return root


@pytest.mark.slow
def test_each_damaged_file_of_a_run_is_named(runs, command, tmp_path):
    run = tmp_path / "run"
    refused = assert_damage_is_named(
        runs / "a",
        runs / "b",
        run,
        command,
        ["evaluate", run, runs / "a.csv", "--json"],
        ["report", run, "--out", tmp_path / "report.html", "--overwrite"],
    )
    assert refused >= {"run.json", "padless.json", "tfidf.json", "tfidf.npz", "train_keys.npy"}


def test_a_head_may_be_edited_but_not_taken_from_another_model(runs, tmp_path):
    Baseline(out=tmp_path).train(runs / "a.csv")
    head = tmp_path / "best_model/padless.json"
    head.write_bytes(head.read_bytes().replace(b'"good"', b'"fine"').replace(b"\n", b"\r\n"))
    assert padless.load(tmp_path).predict("lovely")[0].prediction == "fine"
    head.write_bytes((runs / "b/best_model/padless.json").read_bytes())
    with pytest.raises(UserError, match=r"padless\.json is damaged, or belongs to another model"):
        padless.load(tmp_path)


@pytest.mark.parametrize("change", [{"step": "x"}, {"step": 3}, {"best_score": 1}])
def test_a_checkpoint_with_a_wrong_state_is_passed_over(tmp_path, change):
    last = Toy(out=tmp_path, epochs=2, keep_checkpoints=True).train(reviews(60)).steps
    file = checkpoint_path(tmp_path, last) / "state.json"
    stored = json.loads(file.read_text())
    file.write_text(json.dumps(stored | {"state": stored["state"] | change}))
    assert latest_state(tmp_path).step == last // 2


def test_a_folder_that_is_being_written_is_in_use(tmp_path):
    with write_output(out := tmp_path / "export") as draft:
        (draft / "graph").write_text("first")
        with pytest.raises(UserError, match="export is in use"), write_output(out):
            pass
    assert ((out / "graph").read_text(), list(tmp_path.iterdir())) == ("first", [out])
