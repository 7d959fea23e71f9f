import hashlib
import json
import platform
import shutil
import subprocess
import sys

import pytest

from bundle_models import needed_files
from pins import ROOT

MODEL = "google/bert_uncased_L-2_H-128_A-2"
MAKE = [sys.executable, ROOT / "scripts/bundle.py"]
NO_NETWORK = ["unshare", "--map-root-user", "--net"]


@pytest.fixture
def offline(run, tmp_path):
    """Run with no network interface, and with none of this user's caches."""
    if not shutil.which("unshare") or subprocess.run([*NO_NETWORK, "true"]).returncode:
        pytest.skip("this system does not let a process leave the network")
    home = tmp_path / "home"
    clean = ["env", "-i", f"HOME={home}", "PATH=/usr/bin:/bin"]
    return lambda *command: run(*NO_NETWORK, *clean, *command, cwd=tmp_path)


@pytest.fixture
def roomy_folder(tmp_path):
    """Removed at once: pytest would keep these gigabytes for three more runs."""
    (tmp_path / "room").mkdir()
    yield tmp_path / "room"
    shutil.rmtree(tmp_path / "room")


@pytest.mark.slow
def test_a_bundle_installs_and_trains_with_the_network_off(run, offline, roomy_folder):
    run(*MAKE, "ms_lstm", "--model", MODEL, "--out", roomy_folder / "made")
    bundle = (roomy_folder / "made").rename(roomy_folder / "the user's copy")
    assert not [path for path in bundle.rglob("*") if path.is_symlink()]

    offline(sys.executable, bundle / "install.py")
    trained = offline(bundle / "env/bin/train", "--max-steps", "3", "--json")
    assert json.loads(trained)["steps"] == 3

    find = f"import huggingface_hub as h; print(h.hf_hub_download({MODEL!r}, 'model.safetensors'))"
    assert offline(bundle / "env/bin/python", "-c", find).startswith(str(bundle / "models"))


@pytest.fixture
def stub(tmp_path):
    """Write a bundle of one file, whole and for this machine but for the changes given."""

    def write(**changes):
        (tmp_path / "a.whl").write_bytes(b"whole")
        manifest = {
            "format": 1,
            "package": "ms_lstm",
            "system": platform.system(),
            "machine": platform.machine(),
            "python": "{}.{}".format(*sys.version_info),
            "files": {"a.whl": hashlib.sha256(b"whole").hexdigest()},
        }
        (tmp_path / "bundle.json").write_text(json.dumps(manifest | changes))
        return shutil.copy(ROOT / "scripts/bundle_install.py", tmp_path / "install.py")

    return write


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"python": "3.8"}, "is for Python 3.8"),
        ({"machine": "riscv64"}, "riscv64"),
        ({"format": 2}, "another format"),
        ({"files": {}}, "unfinished"),
        ({"files": {"a.whl": "0" * 64}}, "a.whl is missing or damaged"),
        ({"files": {"b.whl": "0" * 64}}, "b.whl is missing or damaged"),
    ],
)
def test_a_wrong_or_damaged_bundle_is_refused(stub, run, tmp_path, changes, message):
    assert message in run(sys.executable, stub(**changes), status=1)
    assert not (tmp_path / "env").exists()


def test_a_folder_of_the_users_is_never_written_into(stub, run, tmp_path):
    mine = tmp_path / "mine"
    mine.mkdir()
    (mine / "thesis.txt").touch()
    assert "not a virtual environment" in run(sys.executable, stub(), mine, status=1)
    assert "not a bundle" in run(*MAKE, "ms_lstm", "--out", mine, status=2)
    assert [path.name for path in mine.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ms_lstm --extra npu", "for hf_trainer on Linux"),
        ("fairseq_bart --platform windows-x86_64", "must be compiled"),
    ],
)
def test_a_bundle_that_could_not_work_is_refused(run, arguments, message):
    assert message in run(*MAKE, *arguments.split(), status=2)


def test_one_copy_of_the_weights_is_taken():
    small = ["config.json", "vocab.txt", "spiece.model"]
    other = ["tf_model.h5", "training_args.bin", "onnx/config.json", "pytorch_model.bin"]
    assert needed_files([*small, *other, "model.safetensors"]) == [*small, "model.safetensors"]
    assert needed_files([*small, *other]) == [*small, "pytorch_model.bin"]
