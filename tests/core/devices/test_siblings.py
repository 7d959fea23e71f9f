import json
import os
import shutil
import subprocess
import sys

import pytest

from core.devices.simulation import PACKAGES
from padless import UserError
from padless.devices.siblings import find_sibling

SIBLINGS = sorted(path.parent.name for path in PACKAGES.glob("*/src/*/sibling.py"))
SIBLINGS.remove("padless")  # the core, which declares its baseline in the same way
NEWCOMER = """
from padless.devices.device import Problem
from padless.devices.siblings import Sibling

DECLARED = Sibling(
    name="newcomer",
    devices={"cpu": ("fp32", "fp16")},
    frameworks=("pytest",),
    trial=("-c", "import sys; assert sys.argv[1] == 'cpu'"),
    install="install newcomer",
    check=lambda: [Problem("its-own", "A message.", "a fix", "warning", library="newcomer")],
)
"""


def python(code, *arguments, path=()):
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=variables)


def padless(*arguments, path=()):
    return python("import padless.cli; padless.cli.main()", *arguments, path=path)


@pytest.mark.parametrize("name", SIBLINGS)
def test_choosing_a_device_from_a_source_tree_imports_nothing_heavy(name):
    code = (
        "import sys, padless.doctor.checkup, padless.devices.placement as p;"
        f"p.choose_placement('cpu', None, 'auto', {name!r}); print(*sys.modules)"
    )
    loaded = set(python(code, path=[PACKAGES / name / "src"]).split())
    assert f"{name}.sibling" in loaded
    assert not {"torch", "mindspore", "fairseq", "numpy", "pyarrow"} & loaded


def test_a_new_sibling_needs_only_its_declaration_and_its_entry_point(tmp_path):
    (tmp_path / "elsewhere.py").write_text(NEWCOMER)
    (info := tmp_path / "newcomer-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: newcomer\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[padless.siblings]\nnewcomer = elsewhere:DECLARED\n")
    report = json.loads(padless("doctor", "--device", "cpu", "--json", path=[tmp_path]))
    [trial] = [trial for trial in report["trials"] if trial["package"] == "newcomer"]
    assert (trial["status"], trial["versions"]) == ("ok", {"pytest": pytest.__version__})
    concerned = {problem["code"]: problem["packages"] for problem in report["problems"]}
    assert concerned["its-own"] == ["newcomer"]
    code = (
        "from padless.devices.placement import choose_placement;"
        "print(choose_placement('cpu', None, 'fp16', 'newcomer').precision)"
    )
    assert python(code, path=[tmp_path]) == "fp16\n"


def test_a_sibling_that_is_not_there_is_refused_by_name():
    with pytest.raises(UserError, match=r"absent cannot be loaded .* uv sync --package absent"):
        find_sibling("absent")


def test_the_core_names_no_sibling():
    assert SIBLINGS
    for path in (PACKAGES / "core/src/padless").glob("**/*.py"):
        if path.parts[-2:] != ("runs", "formats.py"):  # it converts what each one once stored
            assert not [name for name in SIBLINGS if name in path.read_text(encoding="utf-8")], path


@pytest.mark.slow
@pytest.mark.parametrize("name", SIBLINGS)
def test_the_core_alone_reports_any_siblings_run(name, tmp_path):
    run = shutil.copytree(PACKAGES.parent / "tests" / name / "release_0_1/run", tmp_path / "run")
    (run / "report.html").unlink(missing_ok=True)
    code = f"import sys, padless.cli; sys.modules[{name!r}] = None; padless.cli.main()"
    python(code, "report", run)
    assert name in (run / "report.html").read_text(encoding="utf-8")
