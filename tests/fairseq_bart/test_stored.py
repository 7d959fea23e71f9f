import shutil
from pathlib import Path

import pytest

import padless
from manual import assert_public_names_import
from padless.report.pages import run_page
from padless.report.run import ReportedRun
from stored import assert_resumes_from_its_own_settings, stored_in

STORED = Path(__file__).with_name("release_0_2")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    return stored_in(STORED)


@pytest.mark.parametrize("name", ["run", "export", "tuned"])
def test_a_model_of_release_0_2_scores_as_it_did(name, stored, cli):
    data = ["pairs.csv"] if name == "tuned" else ["prepared", "--max-length", 32]
    found = cli("evaluate", name, *data, "--json").json
    assert found["metrics"]["loss"] == pytest.approx(stored[name]["loss"], abs=1e-3)


@pytest.mark.parametrize("name", ["run", "tuned"])
def test_a_run_of_release_0_2_gives_its_report_and_resumes(name, stored, cli):
    assert 'class="sample"' in run_page(ReportedRun.read(Path(name)))
    command = [*stored[name]["command"], "--out", name, "--json"]
    assert "already finished" in cli(*command).err
    command[command.index("--max-steps") + 1] = 6
    resumed = cli(*command)
    assert "from step 4 " in resumed.err and resumed.json["steps"] == 6


@pytest.mark.parametrize("release", ["release_0_1", "release_0_2"])
def test_an_unfinished_run_resumes_from_its_own_settings(release, cli, tmp_path, monkeypatch):
    def train(name):
        done = cli("train", "--out", name, "--json")
        return done.json, done.err

    stored = STORED.with_name(release)
    assert_resumes_from_its_own_settings(stored, "run", train, tmp_path, monkeypatch)


@pytest.mark.parametrize("name", ["tuned", "tuned/best_model", "export"])
def test_padless_load_opens_it(name, stored, cli):
    expected = cli("generate", name, "--text", "the room", "--json").json["generations"]
    assert padless.load(name).generate("the room") == expected


def test_the_public_names_import():
    assert_public_names_import("fairseq_bart")
