import os
import platform

import pytest

from core.devices.simulation import idle, npu_table
from padless import UserError
from padless.devices.placement import choose_placement, with_idle_devices

BUSY = ("910B3", "OK", 60000)


def place(device="auto", devices=None, precision="auto", package="hf_trainer"):
    return choose_placement(device, devices, precision, package)


@pytest.fixture
def ascend(box):
    box.ready_for_npu()
    return box


def test_without_an_accelerator_auto_is_the_cpu_in_fp32_and_says_so(box, capsys):
    placement = place(devices=2)
    assert (placement.kind, placement.indexes, placement.precision) == ("cpu", (0, 0), "fp32")
    out, err = capsys.readouterr()
    assert not out
    assert "device: cpu" in err and "--device" in err and "--precision" in err
    assert "warning" not in err


def test_asking_for_the_cpu_runs_no_tool(box):
    box.tool("npu-smi", before=f": > '{box.folder}/ran'")
    assert place("cpu").kind == "cpu"
    assert not (box.folder / "ran").exists()


def test_auto_takes_free_healthy_chips_first(ascend, capsys):
    ascend.npus(BUSY, ("910B3", "Warning", 3300), *idle(3), processes=[2])
    assert place().flag == "npu:3"
    assert place(devices=2, package="ms_lstm").flag == "npu:3,4"
    err = capsys.readouterr().err
    assert "npu:3 (910B3), free and healthy" in err and "warning" not in err
    assert place(devices=3).flag == "npu:1,3,4"
    assert "npu:1 (910B3) reports its health as Warning" in capsys.readouterr().err


def test_a_long_prediction_adds_the_idle_chips_unless_some_were_named(ascend):
    ascend.npus(BUSY, ("910B3", "Warning", 3300), *idle(3), processes=[2])
    assert with_idle_devices(place(), "auto").flag == "npu:3,4"
    assert with_idle_devices(place("npu:1,3"), "npu:1,3").flag == "npu:1,3"
    assert with_idle_devices(place("cpu"), "cpu").flag == "cpu"


def test_when_all_are_busy_auto_takes_the_emptiest_and_warns(ascend, capsys):
    ascend.npus(BUSY, ("910B3", "OK", 20000), ("910B3", "Critical", 0))
    assert place().flag == "npu:1"
    assert "npu:1 is already in use (20000 of 65536 MB)" in capsys.readouterr().err


def test_a_process_does_not_take_its_own_memory_for_a_busy_device(ascend, capsys):
    ascend.npus(BUSY, *idle(3))
    assert place().flag == "npu:1"
    ascend.tool("npu-smi", npu_table(BUSY, BUSY, *idle(2)), forget=False)
    assert [place().flag, place("npu:1").flag, place(devices=2).flag] == ["npu:1"] * 2 + ["npu:1,2"]
    assert "in use" not in capsys.readouterr().err


def test_named_devices_are_taken_in_their_order_even_if_busy(ascend):
    ascend.npus(*idle(3), BUSY)
    assert place("npu:3").indexes == (3,)
    assert place("NPU:2, 0", devices=2).indexes == (2, 0)


def test_indexes_count_the_visible_devices(ascend, monkeypatch):
    ascend.npus(*idle(2), BUSY, *idle(1))
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "2,3")
    assert place().flag == "npu:1"
    with pytest.raises(UserError, match=r"only npu:0, npu:1.*renumbered from 0"):
        place("npu:3")


def test_gpus_are_numbered_as_nvidia_smi_numbers_them(box):
    box.torch()
    box.gpus(70000, 4)
    assert place().flag == "cuda:1"
    assert place("cuda:0,1", package="fairseq_bart").indexes == (0, 1)
    assert os.environ["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"


def test_gpus_hidden_on_purpose_bring_no_warning(box, monkeypatch, capsys):
    box.gpus(0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert place().kind == "cpu"
    err = capsys.readouterr().err
    assert "CUDA_VISIBLE_DEVICES hides" in err and "warning" not in err
    with pytest.raises(UserError, match="CUDA_VISIBLE_DEVICES"):
        place("cuda")


def no_torch_npu(box):
    box.install("hf_trainer")
    box.cann()
    box.npus(*idle(1))
    return "npu", "--extra npu"


def old_driver(box):
    box.torch("13.0")
    box.gpus(0, driver="535.104.05")
    return "cuda", "580 or later"


def held(box):
    box.ready_for_npu()
    box.tool(
        "npu-smi", "dcmi model initialized failed, because the device is used. ret is -8020", 1
    )
    return "npu", "another container"


def broken(box):
    box.ready_for_npu()
    box.npus(("910B3", "Critical", 0))
    return "npu", "Critical"


@pytest.mark.parametrize("fault", [no_torch_npu, old_driver, held, broken])
def test_an_unusable_accelerator_is_a_warning_to_auto_and_an_error_if_asked_for(box, capsys, fault):
    kind, cause = fault(box)
    assert place().kind == "cpu"
    err = capsys.readouterr().err
    assert f"warning: {kind} is present but cannot be used" in err and cause in err
    with pytest.raises(UserError, match=cause):
        place(kind)


def test_a_check_can_be_overruled(box, monkeypatch):
    old_driver(box)
    monkeypatch.setenv("PADLESS_SKIP_CHECKS", "1")
    assert place("cuda:0", precision="bf16").flag == "cuda:0"


def test_torch_npu_without_cann_stops_auto_too(box):
    box.install("torch_npu", "2.10.0")
    box.npus(*idle(1))
    with pytest.raises(UserError, match="even for the CPU"):
        place()


def test_auto_warns_of_a_device_that_the_package_cannot_use(ascend, capsys):
    ascend.npus(*idle(1))
    assert place(package="fairseq_bart").kind == "cpu"
    assert "fairseq_bart does not run on npu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"device": "cuda"}, "no NVIDIA GPU was found"),
        ({"device": "npu:0"}, "no Ascend NPU was found"),
        ({"device": "mps"}, "Apple silicon"),
        ({"device": "npu", "package": "fairseq_bart"}, "fairseq_bart does not run on npu"),
        ({"device": "mps", "package": "ms_lstm"}, "ms_lstm does not run on mps"),
        ({"device": "gpu"}, "Did you mean cuda"),
        ({"device": "npu:"}, "as in npu:3"),
        ({"device": "npu:-1"}, "as in npu:3"),
        ({"device": "cuda:1,1"}, "twice"),
        ({"device": "cpu:0,1"}, "--devices N"),
        ({"device": "cuda:0,1", "devices": 3}, "--devices is 3"),
        ({"devices": 0}, "1 or more"),
        ({"precision": "fp16"}, "fp32 or bf16"),
        ({"precision": "bf16", "package": "ms_lstm"}, "ms_lstm trains in fp32"),
    ],
)
def test_what_cannot_be_given_is_refused_by_name(box, arguments, message):
    with pytest.raises(UserError, match=message):
        place(**arguments)


def test_too_few_accelerators_do_not_become_cpu_processes(ascend):
    ascend.npus(*idle(2))
    with pytest.raises(UserError, match=r"--devices 4: .* only npu:0, npu:1"):
        place(devices=4)


@pytest.mark.parametrize(
    ("chip", "precision"), [("910B3", "bf16"), ("910B", "fp16"), ("new", "fp32")]
)
def test_precision_follows_the_npu(ascend, chip, precision):
    ascend.npus(*idle(1, chip))
    assert place().precision == precision
    assert place(package="ms_lstm").precision == "fp32"


@pytest.mark.parametrize(
    ("capability", "precision"), [("9.0", "bf16"), ("7.0", "fp16"), ("6.1", "fp32")]
)
def test_precision_follows_the_gpu(box, capability, precision):
    box.torch("12.6")
    box.gpus(0, capability=capability)
    assert place().precision == place(package="fairseq_bart").precision == precision


def test_bf16_is_granted_on_the_cpu_and_refused_on_a_chip_without_it(ascend):
    ascend.npus(*idle(1, "910A"))
    assert place("cpu", precision="bf16").precision == "bf16"
    with pytest.raises(UserError, match=r"910A\) has no bf16"):
        place(precision="bf16")


def test_apple_silicon_uses_mps_where_the_package_can(box, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    box.tool("sysctl", "Apple M3\n")
    placement = place()
    assert (placement.flag, placement.name, placement.precision) == ("mps", "Apple M3", "fp32")
    assert place(package="fairseq_bart").kind == "cpu"


@pytest.mark.parametrize("variable", ["LOCAL_WORLD_SIZE", "MS_WORKER_NUM"])
def test_ranks_agree_although_the_first_has_already_taken_its_device(ascend, monkeypatch, variable):
    monkeypatch.setenv(variable, "2")
    ascend.npus(*idle(3))
    first = place()
    ascend.npus(BUSY, *idle(2), processes=[0])
    assert place() == first
    assert first.indexes == (0, 1)


def test_msrun_counts_the_workers_of_all_machines(ascend, monkeypatch):
    monkeypatch.setenv("MS_WORKER_NUM", "4")
    ascend.npus(*idle(2))
    assert place(package="ms_lstm").indexes == (0, 1)


def test_a_rank_whose_tool_fails_does_not_go_to_the_cpu_alone(box, monkeypatch):
    held(box)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(UserError, match="another container"):
        place()


def test_the_count_must_agree_with_the_launcher(box, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert place("cpu").indexes == (0, 0)
    with pytest.raises(UserError, match="launcher started 2"):
        place("cpu", devices=3)


@pytest.mark.parametrize(
    ("name", "count", "driver", "value"),
    [
        ("NVIDIA GeForce RTX 4090", 2, "550.40.06", "1"),
        ("NVIDIA GeForce RTX 4090", 2, "550.40.07", None),
        ("NVIDIA GeForce RTX 4090", 1, "535.54.03", None),
        ("NVIDIA A100", 2, "535.54.03", None),
    ],
)
def test_rtx_40_cards_on_an_old_driver_get_what_accelerate_asks_for(
    box, monkeypatch, name, count, driver, value
):
    variables = ("NCCL_P2P_DISABLE", "NCCL_IB_DISABLE")
    for variable in variables:
        monkeypatch.setenv(variable, "")
        monkeypatch.delenv(variable)
    rows = [f"{n}, {name}, GPU-{n}abc, 0, 24564, {driver}, 8.9\n" for n in range(count)]
    box.tool("nvidia-smi", "".join(rows))
    box.torch("12.6")
    assert place().flag == "cuda:0"
    assert [os.environ.get(variable) for variable in variables] == [value, value]


def test_windows_refuses_several_gpus_by_name(box, monkeypatch):
    box.gpus(0, 0)
    box.torch()
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    assert place().flag == "cuda:0"
    with pytest.raises(UserError, match="NCCL, which Windows lacks"):
        place(devices=2)
