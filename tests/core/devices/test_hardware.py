import json
import os
import platform
import sys

import pytest

from core.devices.simulation import idle
from padless import UserError
from padless.devices import installed
from padless.devices.ascend.cann import component_version, find_cann, read_cann
from padless.devices.hardware import describe_hardware, probe_machine
from padless.devices.nvidia import list_gpus, number


def test_the_description_is_json_and_holds_every_device(box):
    box.npus(*idle(1))
    box.gpus(5)
    box.cann("8.3.RC2")
    facts = json.loads(json.dumps(describe_hardware()))
    assert [device["kind"] for device in facts["devices"]] == ["cpu", "cuda", "npu"]
    assert facts["devices"][0]["memory_total_mb"] > facts["devices"][0]["memory_used_mb"] > 0
    assert (facts["cann"], facts["nvidia_driver"]) == ("8.3.RC2", "580.65.06")
    assert facts["ascend_driver"] == "24.1.0"


def test_describing_after_probing_does_not_run_the_tools_again(box):
    box.tool("npu-smi", before=f"echo run >> '{box.folder}/runs'")
    probe_machine()
    describe_hardware()
    assert (box.folder / "runs").read_text() == "run\n"


def test_a_system_without_linux_calls_is_described(box, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert describe_hardware()["cpu_cores"] == os.cpu_count()


def test_versions_and_modules_are_found_without_importing(tmp_path, monkeypatch):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("raise SystemExit")
    (tmp_path / "torch/version.py").write_text("cuda: Optional[str] = '12.6'\n")
    (tmp_path / "only_a_folder").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    assert installed.torch_cuda() == "12.6"
    assert not installed.has("only_a_folder")
    assert installed.version("pytest") == pytest.__version__
    assert installed.version("only_a_folder") is None


def test_a_bad_time_limit_is_refused_by_name(box, monkeypatch):
    box.npus(*idle(1))
    monkeypatch.setenv("PADLESS_SMI_TIMEOUT", "soon")
    with pytest.raises(UserError, match="PADLESS_SMI_TIMEOUT"):
        probe_machine()


def test_what_a_gpu_does_not_report_is_unknown_and_not_zero(box):
    box.tool("nvidia-smi", "0, NVIDIA GB10, GPU-1, [N/A], [Not Supported], 580.95, 12.1\n")
    [gpu] = list_gpus().devices
    assert (gpu.memory_used_mb, gpu.memory_total_mb, gpu.bf16, gpu.busy) == (
        None,
        None,
        True,
        False,
    )


def test_real_gpu_cells_are_read(shared):
    text = (shared / "ascend/captures/nvidia-smi_query_GB10_not-available.csv").read_text()
    assert [number(cell.strip()) for cell in text.split(",")] == [None, None, 0]


def test_an_old_driver_is_asked_again_without_the_field_that_it_refuses(box):
    refuse = 'case "$1" in *compute_cap*) echo Field compute_cap is not valid; exit 2;; esac'
    box.tool("nvidia-smi", "0, Tesla T4, GPU-1, 3, 15360, 470.82\n", before=refuse)
    inventory = list_gpus()
    assert (inventory.driver, inventory.devices[0].name, inventory.devices[0].bf16) == (
        "470.82",
        "Tesla T4",
        None,
    )


def test_no_gpu_is_told_from_a_broken_driver(box):
    box.tool("nvidia-smi", "No devices were found", 6)
    assert not list_gpus().present
    box.tool("nvidia-smi", "Failed to initialize NVML: Driver/library version mismatch", 18)
    assert list_gpus().status == "failed"


@pytest.mark.parametrize(
    ("value", "indexes"),
    [
        ("1,2", [None, 0, 1]),
        ("2,1", [None] * 3),
        ("1,1", [None] * 3),
        ("", [None] * 3),
        ("0, 1", [0, None, None]),
        ("2,7", [None, None, 0]),
    ],
)
def test_npus_are_hidden_and_renumbered_as_ascend_does(box, monkeypatch, value, indexes):
    box.npus(*idle(3))
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", value)
    assert [device.index for device in probe_machine().npus.devices] == indexes


@pytest.mark.parametrize(
    ("value", "indexes"),
    [
        ("2,0", [1, None, 0]),
        ("1,9,2", [None, 0, None]),
        ("GPU-2a", [None, None, 0]),
        ("-1", [None] * 3),
        ("MIG-5c89", [0]),
    ],
)
def test_gpus_are_hidden_and_renumbered_as_cuda_does(box, monkeypatch, value, indexes):
    box.gpus(0, 0, 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    assert [device.index for device in probe_machine().gpus.devices] == indexes


@pytest.mark.parametrize(
    ("capture", "release", "internal"),
    [
        ("install.info_8.0.0", "8.0.0", "7.6"),
        ("install.info_8.1.RC1", "8.1.RC1", "7.7"),
        ("install.info_8.1.T18", "8.1.T18", "7.7"),
        ("install.info_8.2.RC1", "8.2.RC1", "8.2"),
        ("install.info_8.3.RC2", "8.3.RC2", "8.3"),
        ("install.info_8.5.0_cann-layout", "8.5.0", "8.5"),
        ("version.cfg_6.0.1", "6.0.1", "1.84"),
        ("version.cfg_8.0.0", "8.0.0", "7.6"),
        ("version.cfg_8.2.RC2", "8.2.RC2", "8.2"),
    ],
)
def test_real_toolkit_files_give_the_release(shared, tmp_path, capture, release, internal):
    (tmp_path / "x86_64-linux").mkdir()
    name = "version.cfg" if "cfg" in capture else "x86_64-linux/ascend_toolkit_install.info"
    (tmp_path / name).write_bytes((shared / f"ascend/captures/toolkit_{capture}.txt").read_bytes())
    cann = read_cann(tmp_path)
    assert (cann.release, cann.internal) == (release, internal)


def test_the_compiler_has_the_last_word_on_the_internal_version(box):
    root = box.cann("8.0.RC3.alpha003", sourced=False)
    assert find_cann().internal == "7.5"
    (root / "compiler").mkdir()
    (root / "compiler/version.info").write_text("Version=7.4.0.1.129\n")
    assert find_cann().internal == "7.4"


def test_the_driver_version_is_not_confused_with_its_neighbours(box):
    (box.folder / "Ascend/driver").mkdir(parents=True)
    (box.folder / "Ascend/driver/version.info").write_text(
        "ascendhal_version=7.0\nVersion=25.2.0\nInnerversion=V1\n"
    )
    assert component_version("driver") == "25.2.0"
