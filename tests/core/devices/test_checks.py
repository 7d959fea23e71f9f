import pytest

from core.devices.simulation import idle
from padless.devices import nvidia
from padless.devices.checks import check_machine
from padless.devices.hardware import probe_machine
from padless.devices.siblings import installed_siblings


def found():
    problems = check_machine(probe_machine(), installed_siblings())
    return {problem.code: problem for problem in problems}


def only(code):
    problems = found()
    assert list(problems) == [code]
    return problems[code]


@pytest.fixture
def ascend(box):
    box.npus(*idle(4))
    return box


def test_a_machine_in_order_has_no_problems(box):
    assert not found()
    box.npus(*idle(4))
    box.ready_for_npu()
    assert not found()


def test_an_unsourced_shell_gets_the_script_and_no_knock_on_problems(ascend):
    root = ascend.ready_for_npu(sourced=False)
    (root / "python/site-packages").mkdir(parents=True)
    (ascend.site / "te").rename(root / "python/site-packages/te")
    assert only("set-env").fix == f"source {root.parent / 'set_env.sh'}"


@pytest.mark.parametrize(
    ("variable", "value"),
    [("PYTHONPATH", "/my/code"), ("LD_LIBRARY_PATH", "/usr/lib64"), ("ASCEND_HOME_PATH", "/gone")],
)
def test_a_variable_that_was_overwritten_is_named(ascend, monkeypatch, variable, value):
    ascend.ready_for_npu()
    monkeypatch.setenv(variable, value)
    assert variable in only("set-env").message


def test_a_script_in_an_odd_place_is_quoted(ascend, monkeypatch):
    (ascend.folder / "my cann").mkdir()
    monkeypatch.setenv("ASCEND_HOME_PATH", str(ascend.folder / "my cann"))
    assert only("set-env").fix == f"source '{ascend.folder}/my cann/set_env.sh'"


def test_an_npu_without_cann_is_a_problem(ascend):
    assert only("cann-missing").severity == "error"


def test_torch_npu_without_cann_is_to_be_removed(box):
    box.install("torch_npu", "2.10.0")
    assert only("torch-npu-without-cann").fix.startswith("uv pip uninstall torch_npu")


@pytest.mark.parametrize(
    ("release", "fix"),
    [
        ("8.1.RC1", "mindspore==2.7.0 &&"),
        ("8.0.RC3", "install the CANN 9.0"),
        ("9.1.0", "CANN 9.0"),
    ],
)
def test_mindspore_on_the_wrong_cann_is_an_error(ascend, release, fix):
    ascend.ready_for_npu(release)
    problem = found()["mindspore-mismatch"]
    assert problem.severity == "error"
    assert "2.9.0" in problem.message and release in problem.message
    assert fix in problem.fix


def test_the_fix_for_mindspore_is_its_siblings_own_once_that_is_installed(ascend):
    ascend.ready_for_npu("8.1.RC1")
    assert found()["mindspore-mismatch"].fix.startswith("uv pip install --no-config mindspore==")
    ascend.install("ms_lstm")
    fix = found()["mindspore-mismatch"].fix
    assert fix.startswith("uv add --frozen --package ms_lstm mindspore==2.7.0 && ")
    assert "--upgrade mindspore " in fix


def test_an_unlisted_torch_npu_pair_is_only_a_warning(ascend):
    ascend.ready_for_npu("8.3.RC2")
    problem = only("torch-npu-mismatch")
    assert problem.severity == "warning"
    assert "torch==2.8.0 torch-npu==2.8.0" in problem.fix


def test_torch_that_moved_on_without_torch_npu_is_an_error(ascend):
    ascend.ready_for_npu()
    ascend.torch(version="2.14.1")
    assert "torch==2.10.0 &&" in only("torch-npu-torch-mismatch").fix
    ascend.install("hf_trainer")
    assert "--extra npu" in only("torch-npu-torch-mismatch").fix


def test_hccl_is_needed_only_by_older_mindspore(ascend):
    ascend.ready_for_npu()
    (ascend.site / "te").rmdir()
    assert "te-*.whl" in only("cann-modules").fix and "hccl-" not in only("cann-modules").fix
    ascend.install("mindspore", "2.5.0")
    assert "hccl-*.whl" in found()["cann-modules"].fix


def test_missing_dependencies_are_named_as_they_are_installed(ascend):
    ascend.ready_for_npu()
    (ascend.site / "absl").rmdir()
    (ascend.site / "decorator").rmdir()
    assert only("cann-dependencies").fix == "uv pip install absl-py decorator"


@pytest.mark.parametrize(
    ("value", "severity", "fix"),
    [
        ("1,0", "error", "export ASCEND_RT_VISIBLE_DEVICES=0,1"),
        ("0, 1", "warning", "export ASCEND_RT_VISIBLE_DEVICES=0,1"),
        ("3,4", "warning", "export ASCEND_RT_VISIBLE_DEVICES=3"),
        ("32", "error", "unset ASCEND_RT_VISIBLE_DEVICES"),
        ("", "error", "unset ASCEND_RT_VISIBLE_DEVICES"),
        ("all", "error", "unset ASCEND_RT_VISIBLE_DEVICES"),
    ],
)
def test_a_bad_list_of_visible_npus_is_corrected(ascend, monkeypatch, value, severity, fix):
    ascend.ready_for_npu()
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", value)
    problem = only("ascend-visible-devices")
    assert (problem.severity, problem.fix) == (severity, fix)
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "0,1")
    assert not found()


def test_the_real_message_of_a_held_card_is_recognised(box, shared):
    box.ready_for_npu()
    box.tool(
        "npu-smi", (shared / "ascend/captures/npu-smi_error_device-used_-8020.txt").read_text()
    )
    assert "another container" in only("npu-held").message


def test_failing_and_hanging_tools_are_different_problems(box, monkeypatch):
    box.tool("nvidia-smi", "Failed to initialize NVML: Driver/library version mismatch", 18)
    assert "reboot" in only("nvidia-smi-failed").fix
    monkeypatch.setenv("PADLESS_SMI_TIMEOUT", "0.2")
    box.tool("nvidia-smi", before="exec /bin/sleep 600")
    assert "timed out after 0.2 s" in only("nvidia-smi-hung").message


@pytest.mark.parametrize(
    ("cuda", "driver", "capability", "codes"),
    [
        ("13.0", "580.65", "8.0", []),
        ("13.0", "575.57", "8.0", ["cuda-driver"]),
        ("12.6", "525.60", "7.0", []),
        ("12.6", "470.82", "8.0", ["cuda-driver"]),
        ("13.0", "580.65", "7.0", ["cuda-architecture"]),
        (None, "580.65", "8.0", ["cuda-build"]),
    ],
)
def test_torch_is_checked_against_the_driver_and_the_gpu(box, cuda, driver, capability, codes):
    box.torch(cuda)
    box.gpus(0, driver=driver, capability=capability)
    assert list(found()) == codes


def test_a_forward_compatibility_package_excuses_an_old_driver(box, monkeypatch):
    box.torch("13.0")
    box.gpus(0, driver="535.104")
    monkeypatch.setattr(nvidia, "_library_cuda", lambda: 13)
    assert not found()


def test_a_visible_gpu_that_is_not_here_is_named(box, monkeypatch):
    box.gpus(0, 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    assert "0 to 1" in only("cuda-visible-devices").message


@pytest.mark.parametrize(
    ("capability", "backend"), [("6.0", "cu126"), ("7.0", "cu126"), ("7.5", "auto")]
)
@pytest.mark.parametrize(("cuda", "driver"), [(None, "580.65.06"), ("13.0", "570.86.10")])
def test_every_cure_gives_an_old_gpu_a_build_with_its_kernels(
    box, capability, backend, cuda, driver
):
    box.gpus(0, driver=driver, capability=capability)
    box.torch(cuda)
    (problem,) = found().values()
    assert f"--torch-backend {backend} " in problem.fix


@pytest.mark.parametrize(
    ("capability", "cuda", "torch", "usable"),
    [
        ("7.0", "13.0", "2.14.1", False),
        ("7.0", "12.8", "2.11.0", False),
        ("7.0", "12.8", "2.10.0", True),
        ("6.0", "12.8", "2.10.0", False),
        ("6.0", "12.6", "2.14.1", True),
    ],
)
def test_builds_that_dropped_a_gpu_are_known(box, capability, cuda, torch, usable):
    box.gpus(0, capability=capability)
    box.torch(cuda, torch)
    assert found() == {} if usable else "cu126" in only("cuda-architecture").fix
