"""Interrupted runs, and runs on two real processes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

from fairseq_bart.engine.weights import read_checkpoint
from fairseq_bart.learner import BartLearner
from jobs import Job, history, saved_step


def assert_identical(run, other):
    assert history(run) == history(other)
    assert (run / "best_model/model.safetensors").read_bytes() == (
        other / "best_model/model.safetensors"
    ).read_bytes()
    last = [read_checkpoint(max(r.glob("checkpoints/step-*/checkpoint.pt"))) for r in (run, other)]
    torch.testing.assert_close(last[0]["model"], last[1]["model"], atol=0, rtol=0)


@pytest.fixture(scope="module")
def flags(prepared, quick):
    """An epoch's last update is short. Dropout and the noise are on."""
    return [
        str(prepared.folder),
        *quick,
        "--batch-size",
        "24",
        "--epochs",
        "3",
        "--save-every",
        "1",
    ]


@pytest.fixture(scope="module")
def undisturbed(cli, flags, tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed")
    cli("train", *flags, "--out", run)
    return run


@pytest.mark.parametrize("at_an_epochs_end", [False, True])
def test_a_resumed_run_is_bit_identical(
    cli, flags, undisturbed, tmp_path, monkeypatch, at_an_epochs_end
):
    epoch_end = history(undisturbed, "valid")[0]["step"]
    stop, update = epoch_end + (1 if at_an_epochs_end else 2), BartLearner.update

    def interrupted(self, step, lr):
        if step == stop:
            raise KeyboardInterrupt
        return update(self, step, lr)

    with monkeypatch.context() as patch:
        patch.setattr(BartLearner, "update", interrupted)
        cli("train", *flags, "--out", tmp_path, status=130)
    assert f"from step {stop - 1} " in cli("train", *flags, "--out", tmp_path).err
    assert_identical(tmp_path, undisturbed)


def test_other_noise_is_another_experiment(cli, flags, undisturbed, tmp_path):
    run = shutil.copytree(undisturbed, tmp_path / "run")
    assert "already finished" in cli("train", *flags, "--workers", 1, "--out", run).err
    assert "--mask was 0.3" in cli("train", *flags, "--mask", 0.2, "--out", run, status=2).err


UNDER_TORCHRUN = """
import os, sys, torch
from fairseq_bart.cli import main
from fairseq_bart.learner import BartLearner

validate = BartLearner.validate
def recording(self):
    torch.save(self.bart.model.state_dict(), f"rank-{os.environ['RANK']}.pt")
    return validate(self)
BartLearner.validate = recording
main()
"""


@pytest.fixture(scope="module")
def two_rank_flags(prepared, quick):
    """With a batch size that leaves one sample for an epoch's last update: one rank has none."""
    length = next(n for n in range(48, 8, -1) if len(prepared.samples("train", n - 2)) % 2)
    flags = [str(length) if word == "48" else word for word in quick]
    size = len(prepared.samples("train", length - 2)) // 2
    return [str(prepared.folder), *flags, "--save-every", "1"], size


@pytest.mark.slow
def test_under_torchrun_two_ranks_stay_equal_and_match_one(cli, two_rank_flags, tmp_path):
    flags, size = two_rank_flags
    flags = [*flags, "--dropout", "0", "--epochs", "2", "--json"]
    (tmp_path / "rank.py").write_text(UNDER_TORCHRUN)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    command = [*torchrun, *rendezvous, "--local-addr", "127.0.0.1", "rank.py", "train", *flags]
    done = subprocess.run(
        [*command, "--batch-size", str(size), "--out", "two"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    replicas = [torch.load(tmp_path / f"rank-{rank}.pt") for rank in range(2)]
    torch.testing.assert_close(*replicas, atol=0, rtol=0)

    one = cli("train", *flags, "--batch-size", 2 * size, "--out", tmp_path / "one").json
    assert json.loads(done.stdout)["metrics"]["valid"] == pytest.approx(
        one["metrics"]["valid"], 1e-4
    )
    assert done.stderr.count("epoch 1  valid") == 1
    runs = [tmp_path / "one", tmp_path / "two"]
    steps = [[(line["split"], line["step"]) for line in history(run)] for run in runs]
    assert steps[0] == steps[1]
    stored = [load_file(run / "best_model/model.safetensors") for run in runs]
    torch.testing.assert_close(*stored, atol=2e-4, rtol=0)


@pytest.mark.slow
def test_a_dead_rank_ends_the_job_and_the_same_command_resumes(cli, two_rank_flags, tmp_path):
    flags = [*two_rank_flags[0], "--batch-size", "8", "--epochs", "3", "--devices", "2"]
    run = tmp_path / "run"
    with Job(*flags, "--out", run) as job:
        job.wait_until(lambda: saved_step(run) >= 3)
        ranks = job.children()
        next(rank for rank in ranks if rank.environ()["RANK"] == "1").kill()
        assert "rank died" in job.communicate(timeout=120)[1]
    assert job.returncode == 1
    assert not psutil.wait_procs(ranks, timeout=10)[1]

    cli("train", *flags, "--out", run)
    cli("train", *flags, "--out", tmp_path / "undisturbed")
    assert_identical(run, tmp_path / "undisturbed")


def test_a_run_of_release_0_1_opens_fills_and_resumes(cli, tmp_path, monkeypatch):
    """The stored folders are never regenerated: a later format must go on reading them."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "release_0_1", tmp_path / "stored"))
    before = history(Path("run"))
    scored = cli("evaluate", "run", "prepared", "--json").json
    (last,) = (line for line in history(Path("run"), "valid") if line["step"] == 4)
    assert scored["metrics"]["loss"] == pytest.approx(last["loss"], abs=1e-4)
    assert cli("fill", "run", "The <mask> sat.").out.endswith(" sat.\n")

    resumed = cli("train", "prepared", "--config", "settings.json", "--max-steps", 6, "--json")
    assert "from step 4 " in resumed.err and resumed.json["steps"] == 6
    assert history(Path("run"))[: len(before)] == before
    assert resumed.json["metrics"]["valid"]["loss"] < scored["metrics"]["loss"]


def test_a_lost_best_model_is_restored(cli, flags, undisturbed, tmp_path):
    at = flags.index("--save-every")
    each_epoch = [*flags[:at], *flags[at + 2 :]]  # so that the best step's checkpoint is kept
    cli("train", *each_epoch, "--out", run := tmp_path / "run")
    shutil.rmtree(run / "best_model")
    assert "restored from the checkpoint" in cli("train", *each_epoch, "--out", run).err
    assert_identical(run, undisturbed)


def test_a_run_goes_on_with_the_hub_commit_that_it_began_with(
    cli, prepared, undisturbed, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, run = tmp_path / "models--owner--tiny", tmp_path / "run"
    (repository / "refs").mkdir(parents=True)
    for steps, commit in enumerate(["a" * 40, "b" * 40], 1):
        copy = shutil.copytree(undisturbed / "best_model", repository / "snapshots" / commit)
        (repository / "refs/main").write_text(commit)
        if steps == 2:
            (copy / "model.safetensors").write_bytes(b"another model")
            (copy / ".checksums.json").unlink()
        settings = ["--model", "owner/tiny", "--max-length", 32, "--max-steps", steps]
        cli("train", prepared.folder, *settings, "--device", "cpu", "--out", run)
    assert json.loads((run / "run.json").read_text())["model_revision"] == "a" * 40
    assert saved_step(run) == 2
