#!/usr/bin/env python3
"""Install each sibling outside the checkout, by every documented route, and run its demo.

The workspace's pins do not reach these installs, so this shows whether the packages' own bounds are
enough. It downloads several GB. The git routes install the last commit, not the working tree.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from pins import ROOT, SIBLINGS, find_uv

ROUTES = ("tool-wheels", "tool-git", "uvx-git", "pip-wheels")
BIN = "Scripts" if os.name == "nt" else "bin"

Command = Sequence[str | Path]


def run(command: Command, folder: Path) -> str:
    """Run in `folder`, which also takes the place of the user's own uv tools."""
    variables = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    environment = os.environ | variables
    environment.pop("PYTHONPATH", None)
    done = subprocess.run(
        command, cwd=folder, env=environment, check=True, capture_output=True, encoding="utf-8"
    )
    return done.stdout


def install(package: str, route: str, wheels: Path, folder: Path) -> tuple[Command, Command]:
    """Returns the commands that start `train` and the Python that it runs on."""
    (core,) = wheels.glob("padless-*.whl")
    (wheel,) = wheels.glob(f"{package}-*.whl")
    url = f"git+{ROOT.as_uri()}#subdirectory=packages/{package}"
    python = ["--python", sys.executable]
    if route == "uvx-git":
        uvx = [find_uv(), "tool", "run", *python, "--from", url]
        return [*uvx, "train"], [*uvx, "python"]
    if route == "pip-wheels":
        programs = folder / "env" / BIN
        run([sys.executable, "-m", "venv", "env"], folder)
        run([programs / "pip", "install", wheel, core], folder)
        return [programs / "train"], [programs / "python"]
    source: Command = [url] if route == "tool-git" else [wheel, "--with", core]
    run([find_uv(), "tool", "install", *python, *source], folder)
    return [folder / "bin/train"], [folder / "tools" / package.replace("_", "-") / BIN / "python"]


def check(package: str, route: str, wheels: Path, flags: Sequence[str]) -> str | None:
    """What went wrong, if anything did."""
    origin = "from importlib.metadata import distribution as d\n"
    origin += "print(d('padless').read_text('direct_url.json'))"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        try:
            train, python = install(package, route, wheels, folder)
            # The name is on no registry, so anything from there would be a stranger's.
            if "file://" not in run([*python, "-c", origin], folder):
                return "padless came from a registry"
            result = json.loads(run([*train, "--json", *flags], folder))
        except subprocess.CalledProcessError as error:
            return f"{error}\n{error.stderr[-3000:]}"
        best = folder / result["run"] / "best_model"
        return None if result["steps"] and best.is_dir() else f"no model was trained: {result}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--package", nargs="+", choices=SIBLINGS, default=SIBLINGS)
    parser.add_argument("--route", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--max-steps", help="cut the demos short")
    arguments = parser.parse_args()
    flags = ["--max-steps", arguments.max_steps] if arguments.max_steps else []

    # pip rejects the metadata of omegaconf 2.0, which fairseq needs.
    cases = [(package, route) for package in arguments.package for route in arguments.route]
    cases = [case for case in cases if case != ("fairseq_bart", "pip-wheels")]
    if not cases:
        parser.error("fairseq_bart installs with uv only")

    failures = 0
    with tempfile.TemporaryDirectory() as wheels:
        build = [find_uv(), "build", "--quiet", "--all-packages", "--wheel", "--out-dir", wheels]
        subprocess.run(build, cwd=ROOT, check=True)
        for package, route in cases:
            started = time.monotonic()
            problem = check(package, route, Path(wheels), flags)
            failures += problem is not None
            verdict = f"FAILED: {problem}" if problem else "ok"
            print(f"{package}, {route}, {time.monotonic() - started:.0f} s: {verdict}", flush=True)
    print(f"{len(cases) - failures} passed, {failures} failed")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
