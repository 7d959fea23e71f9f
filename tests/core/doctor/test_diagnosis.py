import pytest

from core.devices.simulation import idle
from padless import UserError
from padless.devices.checks import check_machine
from padless.devices.diagnosis import diagnosed, explain
from padless.devices.hardware import probe_machine

NO_LIBRARY = "libhccl.so: cannot open shared object file: No such file or directory"


@pytest.mark.parametrize(
    "error",
    [
        KeyError("op_debug_dir"),
        ImportError(NO_LIBRARY),
        OSError("libascendcl.so: cannot open shared object file"),
        ModuleNotFoundError("No module named 'tbe'"),
        RuntimeError("Unsupported device target Ascend. This process only supports ['CPU']."),
    ],
)
def test_train_fails_in_the_words_of_doctor(box, error):
    box.npus(*idle(1))
    box.ready_for_npu(sourced=False)
    [problem] = check_machine(probe_machine(), [])
    with pytest.raises(UserError) as raised, diagnosed("ms_lstm"):
        raise error
    assert str(raised.value) == str(problem)
    assert "set_env.sh" in problem.fix


def test_the_cause_is_found_beneath_another_exception(box):
    box.install("torch_npu", "2.10.0")
    with pytest.raises(UserError, match="uv pip uninstall torch_npu"), diagnosed("hf_trainer"):
        raise RuntimeError("could not import a model") from ImportError(NO_LIBRARY)


@pytest.mark.parametrize(
    "error",
    [
        KeyError("label"),
        UserError(NO_LIBRARY),
        KeyboardInterrupt(),
        ImportError("No module named 'x'"),
    ],
)
def test_other_failures_pass_unchanged_even_on_a_faulty_machine(box, error):
    box.ready_for_npu("8.0.0", sourced=False)
    with pytest.raises(type(error)) as raised, diagnosed("ms_lstm"):
        raise error
    assert raised.value is error


@pytest.mark.parametrize(
    ("output", "package", "expected"),
    [
        ("ModuleNotFoundError: No module named 'te'", "ms_lstm", "lib64/te-*.whl"),
        ("ModuleNotFoundError: No module named 'hccl'", "ms_lstm", "lib64/hccl-*.whl"),
        ("ModuleNotFoundError: No module named 'absl'", "ms_lstm", "uv pip install absl-py"),
        ("ModuleNotFoundError: No module named 'torch_npu'", "hf_trainer", "--extra npu"),
        ("because the device is used. ret is -8020", "ms_lstm", "another container"),
        ("KeyError: 'op_debug_dir'", "ms_lstm", "set_env.sh"),
        ("Two accelerators cannot be used at the same time", "hf_trainer", "--torch-backend cpu"),
        (
            "The NVIDIA driver on your system is too old (found version 12020)",
            "hf_trainer",
            "update",
        ),
        ("CUDA error: no kernel image is available for execution", "hf_trainer", "no kernels"),
        ("AssertionError: Torch not compiled with CUDA enabled", "fairseq_bart", "without CUDA"),
        ("RuntimeError: No CUDA GPUs are available", "hf_trainer", "nvidia-smi -L"),
        (
            "ImportError: Please build Cython components with: ...",
            "fairseq_bart",
            "--reinstall-package fairseq",
        ),
        ("ModuleNotFoundError: No module named 'fairseq'", "fairseq_bart", "no C++ compiler"),
    ],
)
def test_a_known_message_gets_its_fix(box, output, package, expected):
    box.ready_for_npu()
    assert expected in explain(f"Traceback (most recent call last):\n{output}\n", package)


def test_a_segfault_is_blamed_on_cann_only_when_the_versions_differ(box):
    box.ready_for_npu()
    assert explain("Fatal Python error: Segmentation fault", "ms_lstm") is None
    box.install("mindspore", "2.3.1")
    assert "MindSpore 2.3.1 does not match" in explain("Segmentation fault", "ms_lstm")


def test_a_device_that_will_not_open_is_traced_to_the_visible_list(box, monkeypatch):
    box.npus(*idle(2))
    box.ready_for_npu()
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1,0")
    assert "DEVICES=0,1" in explain("RuntimeError: aclrtSetDevice failed", "hf_trainer")


def test_a_real_mindspore_error_is_recognised(box, shared):
    output = (shared / "ascend/captures/mindspore_error_no-cann.txt").read_text()
    assert "CANN was not found" in explain(output, "ms_lstm")
