"""Which files of the locked versions suit a platform, which need not be this one."""

import platform
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass

from packaging import markers, tags
from packaging.pylock import PackageSdist, PackageWheel, Pylock

from pins import ROOT, find_uv


@dataclass(frozen=True)
class Platform:
    system: str  # as platform.system() spells it
    machine: str  # as platform.machine() spells it
    wheel_tags: tuple[str, ...]  # best first

    @property
    def is_here(self) -> bool:
        return (self.system, self.machine) == (platform.system(), platform.machine())


def _linux(machine: str) -> Platform:
    # glibc 2.28 is the oldest that torch supports, and what openEuler 20.03 and RHEL 8 have.
    names = [f"manylinux_2_{minor}" for minor in range(28, 4, -1)]
    names += ["manylinux2014", "manylinux2010", "manylinux1"]
    return Platform("Linux", machine, tuple(f"{name}_{machine}" for name in names))


PLATFORMS = {
    "linux-x86_64": _linux("x86_64"),
    "linux-aarch64": _linux("aarch64"),
    "macos-arm64": Platform("Darwin", "arm64", tuple(tags.mac_platforms((14, 0), "arm64"))),
    "macos-x86_64": Platform("Darwin", "x86_64", tuple(tags.mac_platforms((14, 0), "x86_64"))),
    "windows-x86_64": Platform("Windows", "AMD64", ("win_amd64",)),
}
PYTHONS = ("3.11", "3.12")

LockedFile = PackageWheel | PackageSdist


def export_lock(package: str, options: Sequence[str] = ()) -> Pylock:
    """One package's dependencies on every platform, less the workspace's own packages."""
    command = [find_uv(), "export", "--quiet", "--package", package, *options]
    command += ["--format", "pylock.toml", "--no-emit-workspace"]
    exported = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8")
    if exported.returncode:
        sys.exit(f"error: uv could not resolve {package}.")
    return Pylock.from_dict(tomllib.loads(exported.stdout))


def select_files(lock: Pylock, target: Platform, python: str) -> dict[str, LockedFile]:
    """By name, the best wheel, or else the source. Raises PylockSelectError if there is neither."""
    environment = markers.default_environment()
    environment["os_name"] = "nt" if target.system == "Windows" else "posix"
    environment["sys_platform"] = "win32" if target.system == "Windows" else target.system.lower()
    environment["platform_system"] = target.system
    environment["platform_machine"] = target.machine
    environment["python_version"] = python
    environment["python_full_version"] = environment["implementation_version"] = f"{python}.0"

    version = tuple(int(part) for part in python.split("."))
    abi = "cp" + python.replace(".", "")
    supported = [
        *tags.cpython_tags(version, [abi], target.wheel_tags),
        *tags.compatible_tags(version, abi, target.wheel_tags),
    ]
    return {
        package.name: file
        for package, file in lock.select(environment=environment, tags=supported)
        if isinstance(file, LockedFile)
    }
