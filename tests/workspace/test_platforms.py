from functools import cache

import pytest
from packaging.pylock import PackageSdist, PylockSelectError
from packaging.utils import parse_wheel_filename

from platforms import PLATFORMS, PYTHONS, export_lock, select_files

LINUX = ["linux-aarch64", "linux-x86_64"]
LAPTOPS = ["macos-arm64", "windows-x86_64"]
SUPPORTED = {
    "padless": [*LINUX, *LAPTOPS, "macos-x86_64"],
    "hf_trainer": LINUX + LAPTOPS,
    "hf_trainer --extra npu": LINUX,
    "ms_lstm": LINUX,
    "fairseq_bart": LINUX,
}
PURE_PYTHON_SOURCES = {"antlr4-python3-runtime", "pwinput", "rouge-score"}


@cache
def lock_of(install):
    package, *options = install.split()
    return export_lock(package, options)


def files_of(install, platform, python="3.11"):
    return select_files(lock_of(install), PLATFORMS[platform], python)


def version(wheel):
    return parse_wheel_filename(wheel.filename)[1]


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize(
    ("install", "platform"), [(name, each) for name, where in SUPPORTED.items() for each in where]
)
def test_only_fairseq_needs_a_compiler(install, platform, python):
    files = files_of(install, platform, python)
    sources = {name for name, file in files.items() if isinstance(file, PackageSdist)}
    assert sources - PURE_PYTHON_SOURCES == ({"fairseq"} if install == "fairseq_bart" else set())
    assert python.replace(".", "") in files["numpy"].filename
    assert PLATFORMS[platform].machine.lower() in files["numpy"].filename


@pytest.mark.parametrize("platform", LINUX)
def test_torch_npu_comes_with_the_torch_of_its_version(platform):
    files = files_of("hf_trainer --extra npu", platform)
    assert version(files["torch-npu"]).base_version == str(version(files["torch"]))


@pytest.mark.parametrize("install", ["hf_trainer --extra npu", "ms_lstm"])
def test_an_ascend_box_gets_what_cann_imports_and_no_cuda(install):
    files = files_of(install, "linux-aarch64")
    assert {"attrs", "decorator", "ml-dtypes", "sympy", "tornado"} <= files.keys()
    assert not [name for name in files if "cuda" in name]


@pytest.mark.parametrize("platform", LINUX)
def test_the_npu_extra_does_not_hold_back_plain_hf_trainer(platform):
    plain = files_of("hf_trainer", platform)
    assert "torch-npu" not in plain
    assert version(plain["torch"]) == version(files_of("fairseq_bart", platform)["torch"])


def test_a_platform_with_no_wheel_is_noticed():
    with pytest.raises(PylockSelectError):
        files_of("hf_trainer", "macos-x86_64")
