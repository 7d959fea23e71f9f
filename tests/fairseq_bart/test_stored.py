import shutil
from pathlib import Path

import pytest

from padless.report.pages import run_page
from padless.report.run import ReportedRun
from stored import stored_in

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
