"""scripts/test itself, against stand-ins for uv and the tools that record how they were called."""

import os
import re

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")

STAND_IN = """#!/bin/sh
[ "$1" = --version ] && echo "uv 0.13.0" && exit
echo "$0 $*" >> calls
case "$0 $*" in *"$FAIL_ON"*) echo it failed && exit 1 ;; esac
"""


@pytest.fixture
def check(checkout, run):
    programs = ["tools/uv", "tools/chromium"] + [
        f".venvs/{package}/bin/{tool}"
        for package in ("core", "hf_trainer", "ms_lstm", "fairseq_bart")
        for tool in ("ruff", "mypy", "python")
    ]
    for program in map(checkout.joinpath, programs):
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(STAND_IN)
        program.chmod(0o755)
    (checkout / "calls").touch()

    def run_script(*arguments, fail_on="nothing at all", status=0):
        path = f"{checkout / 'tools'}:{os.environ['PATH']}"
        script = checkout / "scripts/test"
        output = run("bash", script, *arguments, status=status, PATH=path, FAIL_ON=fail_on)
        return output, (checkout / "calls").read_text()

    return run_script


@pytest.mark.parametrize(
    "step", ["ruff check", "ruff format", "import_rules.py", "core/bin/mypy", "pytest tests/core"]
)
def test_any_failed_step_fails_the_whole_and_the_rest_still_run(check, step):
    output, calls = check(fail_on=step, status=1)
    assert "Failed" in output
    assert calls.count("-m pytest") == 5


def test_a_failed_type_check_is_shown_whole_after_the_tests_that_ran_beside_it(check):
    output, _ = check("core", fail_on="mypy", status=1)
    assert re.search(r"== core: tests\n.* s\n== core: types\nit failed\n.* s\n", output)
    assert output.endswith(" s:\n  core: types\n")


def test_a_failed_install_stops_it(check):
    _, calls = check("ms_lstm", fail_on="uv sync", status=1)
    assert "-m pytest" not in calls


def test_one_package_installs_and_tests_only_itself(check):
    _, calls = check("ms-lstm", "--quick", "--", "-x")
    options = "-n auto --maxprocesses 3 --dist worksteal --quiet -m not slow -x"
    assert f".venvs/ms_lstm/bin/python -m pytest tests/ms_lstm {options}" in calls
    assert calls.count("uv sync") == calls.count("-m pytest") == 1


def test_an_unknown_package_is_refused(check):
    output, calls = check("bert", status=2)
    assert "unknown argument bert" in output
    assert calls == ""
