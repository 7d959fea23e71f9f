"""What this Python environment holds, read from disk: importing a framework is slow, or fatal."""

import importlib.metadata
import importlib.util
import os
import re
import shlex
import shutil
from pathlib import Path


def distribution(name: str) -> importlib.metadata.Distribution | None:
    return next(iter(importlib.metadata.distributions(name=name)), None)


def version(name: str) -> str | None:
    found = distribution(name)
    return found.version if found else None


def has(module: str) -> bool:
    """Whether a top-level module can be found. A bare folder of that name does not count."""
    return folder(module) is not None


def folder(module: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin).parent if spec and spec.origin else None


def release(text: str) -> tuple[int, ...]:
    """The leading numbers of a version: (2, 10, 0) for 2.10.0.post2 or 2.10.0+cpu."""
    match = re.match(r"\d+(\.\d+)*", text)
    return tuple(int(part) for part in match[0].split(".")) if match else ()


def torch_cuda() -> str | None:
    """The CUDA release that the installed torch was built for. None for a CPU build."""
    home = folder("torch")
    try:
        source = (home / "version.py").read_text(encoding="utf-8") if home else ""
    except OSError:
        return None
    match = re.search(r"""^cuda\b.*=\s*['"]([\d.]+)""", source, re.MULTILINE)
    return match[1] if match else None


def has_compiler() -> bool:
    names = shlex.split(os.environ.get("CXX", ""))[:1] or ["g++", "c++", "clang++"]
    return any(map(shutil.which, names))


def compiler_install_command() -> str:
    manager = next(filter(shutil.which, ("dnf", "yum")), None)
    return f"sudo {manager} install gcc-c++" if manager else "sudo apt-get install g++"
