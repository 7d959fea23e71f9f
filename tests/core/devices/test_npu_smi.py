import time

import psutil
import pytest

from core.devices.simulation import idle, npu_table
from padless.devices.ascend.smi import list_npus, parse_info, supports_bf16

A3_IDLE = [3143, 2887, 3141, 2882, 3133, 2886, 3139, 2886]
A3_IDLE += [3143, 2879, 3140, 2881, 3143, 2876, 3145, 2876]
DUO = [44280, 43693]
# file: name, cards, used, total, bf16, processes on the listed chips
CAPTURES = {
    "910A_22.0.3.1_8cards_no-process-table": ("910A", range(8), [0] * 8, [32768], False, None),
    "910gen1_24.1.RC2_8cards_warning_busy": ("xxx", range(8), [0] * 8, [32768], False, 32),
    "910B-gen1_24.1.0_8cards": ("910B", range(8), [0] * 7 + [124], [32768], False, 1),
    "910B2C_23.0.2.1_2cards_busy": ("910B2C", [0, 1], [20701, 20687], [65536], True, 1),
    "910B4_24.1.rc3_4cards_idle": ("910B4", range(4), [2859, 2848, 2847, 2847], [32768], True, 0),
    "910B4-1_25.2.0_fragment": ("910B4-1", [0, 1], [3197, 3197], [65536], True, None),
    "910C1_24.1.rc3.3_fragment": ("910C1", [0, 0], [56844, 56523], [65536], True, None),
    "A3_25.2.0_2cards_busy": (
        "Ascend910",
        [0, 0, 1, 1],
        [3133, 2876, 3116, 10568],
        [65536],
        True,
        1,
    ),
    "A3_25.2.1_8cards_idle": ("Ascend910", sorted([*range(8)] * 2), A3_IDLE, [65536], True, 0),
    "A3_26.0.rc2_fragment-head": ("Ascend910", [0, 0], [3419, 2874], [65536], True, None),
    "A3_26.0.rc2_fragment-tail": ("Ascend910", [7], [31877], [65536], True, 0),
    "950PR_25.7.rc1.6_busy": ("Ascend950PR", [0], [121576], [131072], True, 2),
    "310P3_25.2.0_duo_idle": ("310P3", [2, 2], [1529, 1411], DUO, False, 0),
    "310P3_24.1.0.1_2duo_busy": (
        "310P3",
        [1, 1, 2, 2],
        [16302, 15543, 35563, 35204],
        DUO,
        False,
        4,
    ),
    "310P3_25.2.0_6cards_large-ids": (
        "310P3",
        [0, 32, 96, 32768, 32800, 32896],
        [1851, 1852, 1851, 1852, 1853, 1853],
        [21527],
        False,
        0,
    ),
    "310B1_23.0.rc3": ("310B1", [0], [3841], [11577], False, None),
    "310B4_23.0.0_alarm": ("310B4", [0], [3628], [15609], False, None),
    "310_20.2.0_4chips": ("310", [215] * 4, [2703] * 4, [8192], False, None),
    "310_21.0.4_4chips": ("310", [6] * 4, [2703, 2867, 2867, 2867], [8192], False, None),
}
UNHEALTHY = {
    "910gen1_24.1.RC2_8cards_warning_busy": {3: "Warning", 7: "Warning"},
    "310B4_23.0.0_alarm": {0: "Alarm"},
}


@pytest.mark.parametrize("capture", CAPTURES)
def test_a_real_output_parses_to_what_it_shows(shared, capture):
    name, cards, used, totals, bf16, processes = CAPTURES[capture]
    devices = parse_info((shared / f"ascend/captures/npu-smi_info_{capture}.txt").read_text())
    assert [device.card for device in devices] == list(cards)
    assert [device.index for device in devices] == list(range(len(used)))
    assert [device.memory_used_mb for device in devices] == used
    assert [device.memory_total_mb for device in devices] == totals * (len(used) // len(totals))
    assert {(device.name, device.bf16) for device in devices} == {(name, bf16)}
    assert {d.index: d.health for d in devices if d.health != "OK"} == UNHEALTHY.get(capture, {})
    counts = [device.processes for device in devices]
    assert (None if None in counts else sum(counts)) == processes


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("|4 910B1|OK|NA 40 9/9|\n|0|NA|0 0/0 65000/65536|", ("910B1", "OK", 65000, 65536)),
        ("|4 910 Pro|OK|70 40 1 / 1|\n|0|NA|0 9 / 15000 7 / 32768|", ("910 Pro", "OK", 7, 32768)),
        (
            "|4 310P1|Odd state|NA 40 9 / 9|\n|1 5|0000:01:00.0|0 11/ 22|",
            ("310P1", "Odd state", 11, 22),
        ),
        (
            "|4|Ascend950DT|OK|1 2 0 / 0|\n|||0000:01:00.0|0 0 / 0 5/ 6|",
            ("Ascend950DT", "OK", 5, 6),
        ),
        (
            "|4 910B3|Critical|NA NA NA / NA|\n|0|NA|NA NA / NA NA / NA|",
            ("910B3", "Critical", None, None),
        ),
        ("|4 910A|Alarm|NA NA 0 / 0|\n|0|NA|0 9 / 15000 NA / NA|", ("910A", "Alarm", None, None)),
        ("|4|UNKNOWN|NA NA 0 / 0|\n|0|NA|0 0 / 0 0 / 0|", ("Ascend NPU", "UNKNOWN", None, None)),
        (
            "\t|4 910B2|\x1b[32mOK\x1b[0m|1 2 0/0| \r\n\r\n\t|0|NA|0 0/0 1/2| ",
            ("910B2", "OK", 1, 2),
        ),
    ],
)
def test_each_kind_of_row_is_read(rows, expected):
    [device] = parse_info(rows)
    assert device.card == 4
    assert (device.name, device.health, device.memory_used_mb, device.memory_total_mb) == expected


def test_text_cut_off_anywhere_invents_no_device():
    table = npu_table(("310", "OK", 1), ("310", "OK", 2), processes=[0, 1])
    for cut in range(len(table)):
        for part in (table[:cut], table[cut:]):
            assert [(d.name, d.card) for d in parse_info(part)] in (
                [],
                [("310", 0)],
                [("310", 1)],
                [("310", 0), ("310", 1)],
            )


def test_a_chip_is_busy_by_its_processes_or_by_memory_that_none_explains():
    table = npu_table(*idle(2), ("910B3", "OK", 50000), processes=[1])
    assert [device.busy for device in parse_info(table)] == [False, True, True]


def test_bf16_follows_the_generation_and_not_the_look_of_the_name():
    assert all(
        map(supports_bf16, ["910B1", "Ascend 910B3", "Ascend910", "Ascend910_9382", "950DT"])
    )
    for name in ("910", "910B", "Ascend 910A", "910ProB", "910PremiumA", "310P3", "310B4"):
        assert supports_bf16(name) is False
    assert supports_bf16("xxx") is None


@pytest.mark.parametrize(
    ("output", "code", "status", "count"),
    [
        (npu_table(*idle(2)), 0, "ok", 2),
        ("one card did not answer\n" + npu_table(*idle(2)), 1, "ok", 2),
        (npu_table(), 0, "ok", 0),
        ("dcmi module initialize failed. ret is -8005", 1, "failed", 0),
        ("an error with a clean exit", 0, "failed", 0),
        ("| npu-smi 99  Version: 99 |\n| 0 a layout of the future |", 0, "failed", 0),
    ],
    ids=["works", "partly", "empty", "fails", "fails-quietly", "unreadable"],
)
def test_a_failing_tool_is_not_a_machine_without_devices(box, output, code, status, count):
    assert list_npus().status == "absent"
    box.tool("npu-smi", output, code)
    inventory = list_npus()
    assert (inventory.status, len(inventory.devices)) == (status, count)


def test_a_hanging_tool_is_given_up_and_ended_with_its_children(box, monkeypatch):
    monkeypatch.setenv("PADLESS_SMI_TIMEOUT", "1")
    box.tool("npu-smi", before=f"/bin/sleep 600 & echo $! > '{box.folder}/pid'; wait")
    assert list_npus().status == "hung"
    child = int((box.folder / "pid").read_text())
    for _ in range(100):
        if not any(
            p.pid == child and p.info["status"] not in ("zombie", None)
            for p in psutil.process_iter(["status"])
        ):
            return
        time.sleep(0.05)
    pytest.fail("the tool's child is still running")


def test_a_container_without_the_tool_is_known_by_its_device_nodes(box):
    for name in ("davinci3", "davinci7", "davinci_manager"):
        (box.dev / name).touch()
    assert [device.label for device in list_npus().devices] == ["npu:0", "npu:1"]
