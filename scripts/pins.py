#!/usr/bin/env python3
"""Refresh or check the pins: `constraint-dependencies` in the root pyproject.toml.

With no arguments, pin new dependencies, drop unused pins and keep the rest. Every resolution starts
from the pins and from no lock file, so a new release changes nothing until it is asked for.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SIBLINGS = sorted(path.parent.name for path in ROOT.glob("packages/*/src/*/sibling.py"))
SIBLINGS.remove("padless")  # the core, which declares its baseline in the same way
BLOCK = re.compile(r"^constraint-dependencies = \[$.*?^\]$", re.MULTILINE | re.DOTALL)


def find_uv() -> str:
    """The uv that started this script, the one on PATH, or the one that scripts/test fetched."""
    found = (
        os.environ.get("UV") or shutil.which("uv") or shutil.which("uv", path=ROOT / ".tools/bin")
    )
    return found or sys.exit("error: uv was not found. Install it as docs/install.md says.")


def read_pins(manifest: str) -> list[str]:
    return list(tomllib.loads(manifest)["tool"]["uv"]["constraint-dependencies"])


def with_pins(manifest: str, pins: Sequence[str]) -> str:
    block = "constraint-dependencies = [\n" + "".join(f'    "{pin}",\n' for pin in pins) + "]"
    return BLOCK.sub(lambda _: block, manifest)


def pinned_name(pin: str) -> str:
    return re.split(r"[=<>]", pin)[0]


def resolve(manifest: str, *options: str) -> str:
    """The lock file of a copy of the workspace that has this root manifest."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        (copy / "pyproject.toml").write_text(manifest, encoding="utf-8")
        for member in ROOT.glob("packages/*/pyproject.toml"):
            target = copy / member.relative_to(ROOT)
            target.parent.mkdir(parents=True)
            shutil.copy(member, target)
        if subprocess.run([find_uv(), "lock", "--quiet", *options], cwd=copy).returncode:
            sys.exit("error: no resolution. If a pin is in the way, name it after --upgrade.")
        return (copy / "uv.lock").read_text(encoding="utf-8")


def pins_of(lock: str) -> list[str]:
    """An exact pin for each package, or the narrowest range where the siblings differ."""
    versions = defaultdict(list)
    for package in tomllib.loads(lock)["package"]:  # uv sorts them by name, then by version
        if "registry" in package["source"]:
            versions[package["name"]].append(package["version"])
    return [
        f"{name}=={found[0]}" if len(found) == 1 else f"{name}>={found[0]},<={found[-1]}"
        for name, found in versions.items()
    ]


def changes(old: Sequence[str], new: Sequence[str]) -> list[str]:
    return [line for line in difflib.ndiff(old, new) if line[0] in "+-"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing; fail on a difference")
    mode.add_argument("--upgrade", nargs="*", metavar="NAME", help="free these (globs too), or all")
    arguments = parser.parse_args()

    path = ROOT / "pyproject.toml"
    manifest = path.read_text(encoding="utf-8")
    old = kept = read_pins(manifest)
    if arguments.upgrade is not None:
        for pattern in arguments.upgrade or ["*"]:
            freed = [
                pin for pin in old if fnmatch(pinned_name(pin), pattern.replace("_", "-").lower())
            ]
            if not freed:
                parser.error(f"nothing named {pattern!r} is pinned")
            kept = [pin for pin in kept if pin not in freed]

    # `fewest` takes one version for both Pythons. The check resolves exactly as a user's uv does.
    options = [] if arguments.check else ["--fork-strategy", "fewest"]
    new = pins_of(resolve(with_pins(manifest, kept), *options))
    print("\n".join(changes(old, new)) or "The pins match a fresh resolution.")
    if new != old:
        if arguments.check:
            sys.exit("error: a fresh resolution differs from the pins. Run scripts/pins.py.")
        path.write_text(with_pins(manifest, new), encoding="utf-8")


if __name__ == "__main__":
    main()
