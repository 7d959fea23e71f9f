import os
from pathlib import Path

import hypothesis
import pytest

from padless.cli.command import run_app

SHARED = Path(__file__).resolve().parents[2] / "shared"

pytest.register_assert_rewrite("faults", "jobs", "stored", "tiny_encoders")
# The same examples every time. `--hypothesis-profile default` draws new ones.
hypothesis.settings.load_profile("ci")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=1, help="random kills of each package's `train`")
    parser.addoption("--cuda", action="store_true", help="run the tests that need an NVIDIA GPU")


def pytest_configure(config):
    """The other tests are written for a CPU's fp32, so `--device auto` must find no GPU."""
    if not config.getoption("--cuda"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_make_parametrize_id(val, argname):
    """Every worker must give a test the same name, and an archive's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("--cuda")
    others = [item for item in items if bool(item.get_closest_marker("cuda")) != wanted]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if item not in others]


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Padless records there which files it wrote, and the tests' files are not the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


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
