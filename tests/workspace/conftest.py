import os
import shutil
import subprocess
from pathlib import Path

import pytest

from pins import ROOT, find_uv


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`uv run` reinstalls a sibling in its environment, so the tests that use those take turns."""
    for item in items:
        if "env_bin" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("environments"))


@pytest.fixture(scope="session")
def env_bin():
    """env_bin("hf_trainer") is the folder of programs in that package's environment."""

    def programs(package: str) -> Path:
        environment = ROOT / ".venvs" / ("core" if package == "padless" else package)
        assert environment.is_dir(), f"{environment} is missing: run `scripts/test workspace`"
        return environment / ("Scripts" if os.name == "nt" else "bin")

    return programs


@pytest.fixture(scope="session")
def uv():
    return find_uv()


@pytest.fixture(scope="session")
def run():
    """Run a program as a user's shell would, and return its output. It must exit with `status`."""

    def run_program(*command, cwd=ROOT, status=0, **variables):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
        }
        environment = inherited | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status == 0 else done.stdout + done.stderr

    return run_program


@pytest.fixture
def checkout(tmp_path):
    """A copy of the workspace to change freely. Like a fresh clone, it has no uv.lock."""
    copy = tmp_path / "checkout"
    for folder in ("packages", "scripts"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", ".python-version"):
        shutil.copy(ROOT / file, copy)
    return copy
