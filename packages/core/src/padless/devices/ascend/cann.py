"""CANN, Ascend's toolkit: where it is, which release, and whether this shell is set up for it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

INSTALL_FOLDERS = ("/usr/local/Ascend", "~/Ascend")

_ROOTS = ("cann", "ascend-toolkit/latest", "nnae/latest", "latest")
# Before 8.2, a release and its components were numbered differently.
_INTERNAL = {"8.0.RC1": "7.2", "8.0.RC2": "7.3", "8.0.RC3": "7.5", "8.0.0": "7.6", "8.1": "7.7"}


@dataclass(frozen=True)
class Cann:
    root: Path
    release: str | None
    """The public name, such as 8.0.RC3."""
    internal: str | None
    """The two numbers that MindSpore compares, such as 7.5."""

    @property
    def script(self) -> Path:
        places = (self.root / "set_env.sh", self.root.parent / "set_env.sh")
        fallback = places[1] if self.root.name == "latest" else places[0]
        return next((place for place in places if os.path.isfile(place)), fallback)  # noqa: PTH113

    @property
    def name(self) -> str:
        return f"CANN {self.release or self.internal or 'of unknown version'}"


def find_cann() -> Cann | None:
    roots = [Path(value) for value in [os.environ.get("ASCEND_HOME_PATH")] if value]
    roots += [folder / root for folder in _install_folders() for root in _ROOTS]
    # Unlike Path.is_dir, this answers False for a folder that this user may not enter.
    return next((read_cann(root) for root in roots if os.path.isdir(root)), None)  # noqa: PTH112


def read_cann(root: Path) -> Cann:
    infos = [
        *sorted(root.glob("*-linux/ascend_*_install.info")),
        *root.glob("ascend_*_install.info"),
    ]
    release = next(filter(None, (_values(info).get("version") for info in infos)), None)
    components = _values(root / "version.cfg")
    running = [components.get(f"{part}_running_version") for part in ("compiler", "toolkit")]
    running += [value for key, value in components.items() if key.endswith("_running_version")]
    pair = re.match(r"\[([^:\]]+):([^\]]+)\]", next(filter(None, running), ""))
    release = release or (pair[2] if pair else None)
    internal = (
        _values(root / "compiler/version.info").get("Version")
        or (pair[1] if pair else None)
        or _internal_of(release)
    )
    internal = ".".join(internal.split(".")[:2]) if internal else None
    named = (name for name, number in _INTERNAL.items() if number == internal)
    return Cann(root, release or next(named, None), internal)


def series(release: str) -> str:
    """The part of a release that decides compatibility: 8.3 for 8.3.RC2, but all of 8.0.x."""
    parts = re.split(r"[.-]", release.upper())
    return ".".join(parts[:3] if parts[:2] == ["8", "0"] else parts[:2])


def unset_variables() -> list[str]:
    """The variables that lack what set_env.sh puts in them."""
    wanted = {
        "ASCEND_HOME_PATH": "",
        "ASCEND_OPP_PATH": "",
        "LD_LIBRARY_PATH": "/lib64",
        "PYTHONPATH": "op_impl/ai_core/tbe",
    }
    values = {name: os.environ.get(name, "") for name in wanted}
    # Many shells have some other lib64 on the path, and the driver's is not the toolkit's.
    values["LD_LIBRARY_PATH"] = os.pathsep.join(
        filter(_in_toolkit, values["LD_LIBRARY_PATH"].split(os.pathsep))
    )
    return [name for name, part in wanted.items() if not values[name] or part not in values[name]]


def component_version(component: str) -> str | None:
    """The version of `driver` or `firmware`."""
    files = (folder / component / "version.info" for folder in _install_folders())
    return next(filter(None, (_values(file).get("Version") for file in files)), None)


def _in_toolkit(folder: str) -> bool:
    home = os.environ.get("ASCEND_HOME_PATH")
    if folder and home and Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(home)):
        return True
    return bool(re.search(r"ascend-toolkit|/cann|/nnae|Ascend/latest", folder))


def _install_folders() -> list[Path]:
    # Unlike Path.expanduser, this survives a container's user with no home.
    return [Path(os.path.expanduser(folder)) for folder in INSTALL_FOLDERS]  # noqa: PTH111


def _internal_of(release: str | None) -> str | None:
    if release is None:
        return None
    name = series(release)
    numbers = re.fullmatch(r"(\d+)\.(\d+)", name)
    if numbers and (int(numbers[1]), int(numbers[2])) >= (8, 2):
        return name
    return _INTERNAL.get(name)


def _values(path: Path) -> dict[str, str]:
    try:
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return {}
    pairs = (line.partition("=") for line in lines if "=" in line)
    return {key.strip(): value.strip().strip('"') for key, _, value in pairs}
