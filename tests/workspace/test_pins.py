import json
import re
import sys

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import pins

MANIFEST = (pins.ROOT / "pyproject.toml").read_text(encoding="utf-8")
PINS = pins.read_pins(MANIFEST)
FRAMEWORKS = {
    "core": set(),
    "hf_trainer": {"accelerate", "torch", "transformers"},
    "ms_lstm": {"mindspore"},
    "fairseq_bart": {"fairseq", "torch", "transformers"},
}


def replace_pin(checkout, name, *new):
    changed = [kept for pin in PINS for kept in (new if pins.pinned_name(pin) == name else [pin])]
    assert changed != PINS
    (checkout / "pyproject.toml").write_text(pins.with_pins(MANIFEST, changed), encoding="utf-8")
    return changed


def pins_in(checkout):
    return pins.read_pins((checkout / "pyproject.toml").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_a_fresh_resolution_gives_the_pins_and_builds_nothing(tmp_path):
    # uv has to unpack a source distribution into its cache before it can build it.
    def unpacked():
        return {path.parents[3].name for path in tmp_path.glob("sdists-*/**/src/setup.py")}

    lock = pins.resolve(MANIFEST, "--cache-dir", str(tmp_path))
    assert pins.changes(PINS, pins.pins_of(lock)) == [], "run scripts/pins.py"
    assert unpacked() == set()

    without_metadata = re.sub(r'\[\[.*\]\]\nname = "pwinput"\nversion = .*', "", MANIFEST)
    pins.resolve(without_metadata, "--cache-dir", str(tmp_path))
    assert unpacked() == {"pwinput"}


@pytest.mark.slow
def test_the_check_fails_on_an_unpinned_dependency_and_a_refresh_pins_it(checkout, run):
    replace_pin(checkout, "xlwt")
    script = checkout / "scripts/pins.py"
    assert "+ xlwt==" in run(sys.executable, script, "--check", status=1)
    assert len(pins_in(checkout)) == len(PINS) - 1
    run(sys.executable, script)
    assert pins_in(checkout) == PINS  # xlwt had its last release in 2017


@pytest.mark.slow
def test_a_newer_release_changes_nothing_until_it_is_asked_for(checkout, run):
    older = replace_pin(checkout, "xlwt", "xlwt==1.2.0")
    script = checkout / "scripts/pins.py"
    run(sys.executable, script, "--check")
    assert pins_in(checkout) == older
    run(sys.executable, script, "--upgrade", "XL?T")
    assert pins_in(checkout) == PINS


def test_upgrading_an_unknown_name_is_refused(checkout, run):
    script = checkout / "scripts/pins.py"
    assert "'nunpy'" in run(sys.executable, script, "--upgrade", "nunpy", status=2)


@pytest.mark.parametrize("package", FRAMEWORKS)
def test_an_environment_has_pinned_versions_and_only_its_own_framework(package, env_bin, uv, run):
    listed = run(uv, "pip", "list", "--format=json", "--python", env_bin(package).parent)
    installed = {canonicalize_name(item["name"]): item for item in json.loads(listed)}
    allowed = {pin.name: pin.specifier for pin in map(Requirement, PINS)}

    own = {name for name, item in installed.items() if "editable_project_location" in item}
    assert own == {"padless", canonicalize_name(package.replace("core", "padless"))}
    for name in installed.keys() - own:
        assert installed[name]["version"] in allowed[name], name
    assert installed.keys() & {"torch-npu"}.union(*FRAMEWORKS.values()) == FRAMEWORKS[package]
