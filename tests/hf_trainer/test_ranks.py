"""Real processes: several ranks on loopback."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from hf_trainer import Classifier
from jobs import Job, history, saved_step
from toy import reviews

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="POSIX signals")]


def weights(run):
    return load_file(run / "best_model" / "model.safetensors")


def test_two_ranks_make_the_updates_of_one_with_twice_the_batch(encoder, tmp_path):
    # 33 rows: in each epoch's last update the second rank has none. 11 do not halve either.
    data = {"data": reviews(33), "valid": reviews(11, seed=1)}
    settings = {
        "recipe": "plain",
        "dropout": 0,
        "lr": 1e-3,
        "epochs": 2,
        "tokens_per_pass": 40,
        "device": "cpu",
    }
    one = Classifier(encoder, **settings, batch_size=16, out=tmp_path / "1").train(**data)
    two = Classifier(encoder, **settings, batch_size=8, devices=2, out=tmp_path / "2").train(**data)
    # Softmax cancels a key's bias, so only rounding error moves it, which Adam magnifies.
    learned = [
        {name: weight for name, weight in weights(run).items() if not name.endswith("key.bias")}
        for run in (two.run, one.run)
    ]
    torch.testing.assert_close(*learned, atol=5e-5, rtol=0)
    for found, expected in zip(history(two.run), history(one.run), strict=True):
        assert found == pytest.approx(expected, abs=1e-5)


def test_under_torchrun_replicas_stay_equal_and_one_rank_reports(encoder, data, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, sys, torch\n"
        "from hf_trainer import cli, learner\n"
        "update = learner.EncoderLearner.update\n"
        "def keeping(self, step, lr):\n"
        "    result = update(self, step, lr)\n"
        "    torch.save(self.model.network.state_dict(), __file__ + os.environ['RANK'])\n"
        "    return result\n"
        "learner.EncoderLearner.update = keeping\n"
        "cli.train_main()\n"
    )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    flags = [
        "--model",
        encoder,
        "--recipe",
        "plain",
        "--epochs",
        "1",
        "--out",
        tmp_path / "run",
        "--device",
        "cpu",
    ]
    done = subprocess.run(
        [*launcher, script, data, *flags, "--json"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["steps"] == 5  # 135 rows, 32 at a time
    assert done.stderr.count("epoch 1  valid") == 1
    torch.testing.assert_close(torch.load(f"{script}0"), torch.load(f"{script}1"), atol=0, rtol=0)


def test_a_dead_rank_ends_the_job_and_it_resumes_exactly(encoder, data, tmp_path):
    settings = {
        "recipe": "plain",
        "epochs": 8,
        "batch_size": 4,
        "devices": 2,
        "save_every": 7,
        "device": "cpu",
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    with Job(data, "--model", encoder, *flags, "--out", tmp_path / "cut") as job:
        job.wait_until(lambda: saved_step(tmp_path / "cut"))
        ranks = job.children()
        next(rank for rank in ranks if rank.environ()["RANK"] == "1").kill()
        assert "A rank died" in job.communicate(timeout=60)[1]
    assert job.returncode == 1
    assert not any(rank.is_running() for rank in ranks)
    for name in ("cut", "whole"):
        Classifier(encoder, **settings, out=tmp_path / name).train(data)
    torch.testing.assert_close(
        weights(tmp_path / "cut"), weights(tmp_path / "whole"), atol=0, rtol=0
    )
    assert history(tmp_path / "cut") == history(tmp_path / "whole")
