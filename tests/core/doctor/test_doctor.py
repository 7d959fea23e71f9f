import json
import subprocess
import sys

import pytest

from core.devices.simulation import idle
from padless.cli import app
from padless.cli.command import run_app

SEGFAULT = "import os, signal; os.kill(os.getpid(), signal.SIGSEGV)"


@pytest.fixture
def doctor(box, capsys):
    box.tool("g++")

    def run(*flags, as_json=True):
        with pytest.raises(SystemExit) as stopped:
            run_app(app, ["doctor", *flags, *["--json"] * as_json])
        out = capsys.readouterr().out
        return stopped.value.code, json.loads(out) if as_json else out

    return run


def codes(report):
    return [problem["code"] for problem in report["problems"]]


def tried(report):
    return [(trial["package"], trial["device"], trial["status"]) for trial in report["trials"]]


def test_a_bare_machine_is_in_order(doctor):
    status, report = doctor()
    assert (status, report["problems"]) == (0, [])
    [cpu] = report["devices"]
    assert {"kind", "name", "memory_used_mb", "memory_total_mb", "health"} <= set(cpu)


def test_with_no_sibling_it_says_how_to_try_those_of_the_checkout(doctor):
    text = doctor(as_json=False)[1]
    for package in ("hf_trainer", "ms_lstm", "fairseq_bart"):
        assert f"  uv run --package {package} padless doctor\n" in text


def test_a_problem_names_its_library_and_the_installed_packages_that_use_it(box, doctor):
    box.install("torch_npu", "2.10.0")
    [problem] = doctor("--quick")[1]["problems"]
    assert (problem["library"], problem["packages"]) == ("torch", [])
    box.install("hf_trainer")
    box.install("ms_lstm")
    report = doctor("--quick")[1]
    assert report["packages"] == ["hf_trainer", "ms_lstm"]
    assert report["problems"][0]["packages"] == ["hf_trainer"]


def test_each_package_is_tried_on_the_device_that_train_would_take(box, doctor):
    box.ready_for_npu()
    box.npus(("910B3", "OK", 60000), *idle(1))
    for package in ("hf_trainer", "ms_lstm"):
        box.install(package, probe="import sys; assert sys.argv[1] == 'npu:1'")
    status, report = doctor()
    assert (status, codes(report)) == (0, [])
    assert tried(report) == [("hf_trainer", "npu:1", "ok"), ("ms_lstm", "npu:1", "ok")]


def test_a_segfault_becomes_a_diagnosis_and_the_cpu_is_still_tried(box, doctor):
    box.ready_for_npu()
    box.npus(*idle(1))
    box.install("ms_lstm", probe=f"import sys\nif sys.argv[1] != 'cpu': {SEGFAULT}")
    status, report = doctor()
    assert status == 2
    assert tried(report)[:2] == [("ms_lstm", "npu:0", "crashed"), ("ms_lstm", "cpu", "ok")]
    [problem] = report["problems"]
    assert "SIGSEGV" in problem["message"] and "ms_lstm.probe npu:0" in problem["fix"]


def test_a_hanging_framework_is_given_up(box, doctor):
    box.install("ms_lstm", probe="import time; time.sleep(600)")
    status, report = doctor("--timeout", "0.5")
    assert (status, codes(report)) == (2, ["trial-timeout"])


def test_an_unknown_failure_shows_its_exception_and_not_the_stack_after_it(box, doctor):
    box.install("ms_lstm", probe="raise RuntimeError('no such operator\\n\\n- C++ stack')")
    status, report = doctor()
    assert status == 2
    assert report["problems"][0]["message"].endswith("RuntimeError: no such operator")


def test_a_framework_without_its_package_is_at_least_imported(box, doctor):
    box.install("mindspore", "2.9.0", __init__=SEGFAULT)
    status, report = doctor()
    assert (status, tried(report)) == (2, [("mindspore", "cpu", "crashed")])


def test_what_a_check_and_a_trial_both_find_is_said_once(box, doctor):
    box.install("torch_npu", "2.10.0")
    box.install("hf_trainer", probe="raise ImportError('libhccl.so: cannot open shared object')")
    status, report = doctor()
    assert (status, codes(report)) == (2, ["torch-npu-without-cann"])
    box.ready_for_npu(sourced=False)
    status, report = doctor()
    assert (status, codes(report), report["problems"][0]["device"]) == (2, ["set-env"], None)


def test_an_environment_that_uv_switched_to_a_sibling_is_only_a_warning(box, doctor):
    box.install("hf_trainer", probe="")
    box.install("ms_lstm", requires=["arrays<2", "other; extra == 'more'"], probe="1 / 0")
    box.install("arrays", "2.4")
    status, report = doctor()
    assert (status, codes(report)) == (0, ["requirements"])
    assert report["problems"][0]["message"].endswith("it needs arrays<2.")


def test_a_fault_stops_training_only_on_a_device_that_is_here_and_wanted(box, doctor):
    box.cann(sourced=False)
    assert doctor()[0] == 0
    box.npus(*idle(1))
    assert doctor()[0] == 2
    assert doctor("--device", "cpu")[0] == 0


def test_asking_about_a_missing_device_is_an_error(doctor):
    status, report = doctor("--device", "npu")
    assert (status, codes(report)) == (2, ["no-device"])


def test_fairseq_needs_its_extensions_and_a_compiler_only_to_build_them(box, doctor):
    (box.bin / "g++").unlink()
    status, report = doctor("--quick")
    assert (status, codes(report)) == (0, ["compiler-missing"])
    box.install("fairseq_bart")
    assert codes(doctor("--quick")[1]) == ["fairseq-missing"]
    box.install("fairseq", "0.12.2")
    status, report = doctor("--quick")
    assert (status, codes(report)) == (2, ["fairseq-extension"])
    assert "install g++ && " in report["problems"][0]["fix"]
    (box.site / "fairseq/data").mkdir()
    for name in ("data_utils_fast", "token_block_utils_fast"):
        (box.site / f"fairseq/data/{name}.cpython-311-x86_64-linux-gnu.so").touch()
    assert codes(doctor("--quick")[1]) == []


def test_the_report_for_people_shows_devices_and_fixes_but_no_control_codes(
    box, doctor, monkeypatch
):
    box.ready_for_npu()
    box.npus(("910B3", "OK", 60000), ("910B3", "Alarm", 3300))
    box.tool("nvidia-smi", "broken \x1b[2J", 1)
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1")
    status, text = doctor("--quick", as_json=False)
    assert status == 2
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "npu (hidden) 910B3 60000 of 65536 OK yes in use, card 0" in lines
    assert "npu:0 910B3 3300 of 65536 Alarm yes card 1" in lines
    assert "fix: npu-smi info -t health -i 1 -c 0 # names the fault" in lines
    assert "\x1b" not in text


def test_the_command_sees_a_machine_made_of_nothing_but_variables(box, monkeypatch):
    box.npus(*idle(2))
    monkeypatch.setenv("ASCEND_HOME_PATH", str(box.cann("8.2.RC1", sourced=False)))
    command = [
        sys.executable,
        "-c",
        "import padless.cli as c; c.main()",
        "doctor",
        "--json",
        "--quick",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (done.returncode, report["cann"]) == (2, "8.2.RC1")
    assert [d["name"] for d in report["devices"] if d["kind"] == "npu"] == ["910B3"] * 2
    assert "set-env" in codes(report)
    assert "Traceback" not in done.stderr
