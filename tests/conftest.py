from pathlib import Path

import pytest

from padless.command import run_app

SHARED = Path(__file__).resolve().parents[2] / "shared"

pytest.register_assert_rewrite("faults", "jobs", "stored")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=1, help="random kills of each package's `train`")


@pytest.fixture(scope="session")
def shared():
    """Real data and captures that lie beside the checkout, where they exist."""
    if not SHARED.is_dir():
        pytest.skip("no ../shared beside this checkout")
    return SHARED


@pytest.fixture
def command(app, capsys):
    """Run a package's `app` in this process, for its exit status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            run_app(app, [str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return run
