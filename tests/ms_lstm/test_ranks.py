"""Two real CPU processes on loopback, under msrun."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from jobs import Job, history, saved_step
from ms_lstm import Classifier
from ms_lstm.model import read_arrays
from ms_lstm.msrun import expose_npus

# The command line, but each rank writes down its weights after every update.
WATCHED = """
import hashlib
from ms_lstm import cli, learner

def update(self, step, lr, update=learner.LstmLearner.update):
    result = update(self, step, lr)
    weights = b"".join(array.tobytes() for array in self.network.get_weights().values())
    with open(f"replica-{self.world.rank}", "a") as file:
        print(step, hashlib.sha256(weights).hexdigest(), file=file)
    return result

learner.LstmLearner.update = update
cli.main()
"""


@pytest.fixture(scope="module")
def settings(tiny):
    return tiny | {"batch_size": 8, "dropout": 0, "epochs": 3, "save_every": 2}


@pytest.fixture(scope="module")
def two_ranks(topics, settings, flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    arguments = ["train", topics["train"], *flags(settings), "--devices=2", "--out=run", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "ms_lstm.cli", *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return folder / "run", done


@pytest.mark.slow
def test_two_ranks_of_a_batch_make_the_updates_of_one_rank_of_twice_the_batch(
    two_ranks, topics, settings, tmp_path
):
    run, _ = two_ranks
    alone = Classifier(**settings | {"batch_size": 16}).train(topics["train"], out=tmp_path).run
    # Each epoch's last update has one row, and so none for the second rank.
    assert [line["rows"] for line in history(run, "train")] == ([16] * 6 + [1]) * 3
    for split in ("train", "valid"):
        for ours, expected in zip(history(run, split), history(alone, split), strict=True):
            assert ours == pytest.approx(expected, abs=1e-4)
    last = "checkpoints/step-00000021/model.ckpt"
    found = read_arrays(run / last)
    for name, array in read_arrays(alone / last).items():
        assert found[name] == pytest.approx(array, abs=1e-4), name


@pytest.mark.slow
def test_one_rank_speaks_and_writes(two_ranks):
    run, done = two_ranks
    assert json.loads(done.stdout)["steps"] == 21
    assert done.stderr.count("epoch 3  valid") == 1
    assert not any(word in done.stderr for word in ("WARNING", "[INFO]", "Execute command"))
    assert list(run.parent.iterdir()) == [run]


@pytest.mark.slow
def test_a_dead_rank_ends_the_job_and_msrun_resumes_it_with_equal_replicas(
    two_ranks, topics, settings, flags, weights, tmp_path
):
    settings = settings | {"out": tmp_path / "run"}
    with Job(topics["train"], *flags(settings | {"devices": 2})) as job:
        job.wait_until(lambda: saved_step(settings["out"]) >= 4)
        family = job.children(recursive=True)
        (second,) = (process for process in family if process.environ().get("MS_NODE_ID") == "1")
        second.kill()
        assert "A rank died" in job.communicate(timeout=60)[1]
    assert job.returncode == 1
    left = psutil.wait_procs(family, timeout=2)[1]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "watched.py").write_text(WATCHED)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    msrun = [shutil.which("msrun", path=path), "--worker_num=2", "--local_worker_num=2"]
    msrun += [f"--master_port={port}", "--join=True", "watched.py", "train", topics["train"]]
    variables = os.environ | {"PATH": path}
    subprocess.run([*msrun, *flags(settings)], cwd=tmp_path, env=variables, check=True, timeout=300)

    replicas = [(tmp_path / f"replica-{rank}").read_text().splitlines() for rank in (0, 1)]
    assert replicas[0] == replicas[1]
    assert 0 < len(replicas[0]) <= 21 - 4
    assert weights(settings["out"]) == weights(two_ranks[0])
    assert history(settings["out"], "train") == history(two_ranks[0], "train")


@pytest.mark.parametrize(
    ("visible", "chosen", "exposed"),
    [("", (2, 3), "2,3"), ("4,5,6,7", (3, 1), "5,7"), ("4,5,6", (0, 1), "4,5,6")],
)
def test_the_chosen_npus_become_the_first_ones(visible, chosen, exposed, monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", visible)
    expose_npus(chosen)
    assert os.environ["ASCEND_RT_VISIBLE_DEVICES"] == exposed
