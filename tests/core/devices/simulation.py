"""A simulated machine: vendors' tools on PATH, a CANN tree and a site-packages folder."""

import importlib.metadata
import os
import platform
import shlex
import tomllib
from pathlib import Path

import pytest

from padless.devices import hardware, installed, nvidia, placement, siblings
from padless.devices.ascend import cann
from padless.devices.ascend import checks as ascend_checks
from padless.devices.ascend import smi as npu_smi

PACKAGES = Path(__file__).parents[3] / "packages"
VARIABLES = ("ASCEND_", "CUDA_", "PADLESS_", "MS_")
RULE = "+====================+==========+==================================================+\n"


def npu_table(*chips, processes=()):
    """What `npu-smi info` prints for (name, health, used MB) chips, one to a card."""
    text = (
        f"{RULE}| npu-smi 24.1.0        Version: 24.1.0 |\n{RULE}"
        "| NPU   Name | Health | Power(W)  Temp(C)  Hugepages-Usage(page)|\n"
        f"| Chip       | Bus-Id | AICore(%) Memory-Usage(MB)  HBM-Usage(MB) |\n{RULE}"
    )
    for card, (name, health, used) in enumerate(chips):
        text += f"| {card}  {name} | {health} | 91.0  40  0    / 0 |\n"
        text += f"| 0 | 0000:C{card}:00.0 | 0  0    / 0  {used:<5}/ 65536 |\n{RULE}"
    text += f"| NPU  Chip | Process id | Process name | Process memory(MB) |\n{RULE}"
    return text + "".join(f"| {card}  0 | 4242 | python | 100 |\n" for card in processes)


def idle(count, name="910B3"):
    return [(name, "OK", 3300)] * count


class Box:
    def __init__(self, folder, monkeypatch):
        self.folder, self.patch, self.points = folder, monkeypatch, []
        self.bin, self.site, self.dev = (folder / name for name in ("bin", "site", "dev"))
        for place in (self.bin, self.site, self.dev):
            place.mkdir()

    def tool(self, name, output="", status=0, before="", forget=True):
        if os.name == "nt":
            pytest.skip("the simulated tools are shell scripts")
        script = f"#!/bin/sh\n{before}\nprintf %s {shlex.quote(output)}\nexit {status}\n"
        (self.bin / name).write_text(script)
        (self.bin / name).chmod(0o755)
        if forget:  # another machine, and so another process
            placement._before_use.clear()

    def npus(self, *chips, processes=()):
        self.tool("npu-smi", npu_table(*chips, processes=processes))

    def gpus(self, *used, driver="580.65.06", capability="8.0"):
        rows = [
            f"{n}, NVIDIA A100, GPU-{n}abc, {mb}, 81920, {driver}, {capability}\n"
            for n, mb in enumerate(used)
        ]
        self.tool("nvidia-smi", "".join(rows))

    def cann(self, release="9.0.0", sourced=True):
        if os.name == "nt":
            pytest.skip("CANN's paths are those of Linux")
        root = self.folder / "Ascend/ascend-toolkit/latest"
        (root / "aarch64-linux").mkdir(parents=True)
        (root / "aarch64-linux/ascend_toolkit_install.info").write_text(
            f"innerversion=V100R001\nversion={release}\ncompatible_version=[V100]\n"
        )
        (root.parent / "set_env.sh").touch()
        if sourced:
            tbe = root / "opp/built-in/op_impl/ai_core/tbe"
            self.patch.setenv("ASCEND_HOME_PATH", str(root))
            self.patch.setenv("ASCEND_OPP_PATH", str(root / "opp"))
            self.patch.setenv("LD_LIBRARY_PATH", str(root / "lib64"), prepend=os.pathsep)
            self.patch.setenv("PYTHONPATH", str(tbe), prepend=os.pathsep)
        return root

    def install(self, name, version="1.0", requires=(), **modules):
        (self.site / name).mkdir(exist_ok=True)
        for module, source in {"__init__": "", **modules}.items():
            (self.site / name / f"{module}.py").write_text(source)
        (self.site / f"{name}.dist-info").mkdir(exist_ok=True)
        needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
        metadata = f"Name: {name}\nVersion: {version}\n{needs}"
        (self.site / f"{name}.dist-info/METADATA").write_text(metadata)
        if (project := PACKAGES / name / "pyproject.toml").is_file():
            groups = tomllib.loads(project.read_text())["project"]["entry-points"]
            self.points += [
                importlib.metadata.EntryPoint(*point, group)
                for group, points in groups.items()
                for point in points.items()
            ]

    def torch(self, cuda="13.0", version="2.14.1"):
        self.install("torch", version)
        (self.site / "torch/version.py").write_text(f"cuda: Optional[str] = {cuda!r}\n")

    def ready_for_npu(self, release="9.0.0", sourced=True):
        """CANN, and everything that both frameworks need to use it."""
        for module in (*ascend_checks.CANN_IMPORTS, "te"):
            # Found by the checks, yet with no code to shadow a real module in a trial.
            (self.site / module).mkdir()
        self.install("mindspore", "2.9.0")
        self.install("torch_npu", "2.10.0.post2")
        self.torch(None, "2.10.0")
        return self.cann(release, sourced)

    def module_folder(self, name):
        return self.site / name if (self.site / name).is_dir() else None

    def entry_points(self, **wanted):
        return importlib.metadata.EntryPoints(self.points).select(**wanted)

    def distribution(self, name):
        folder = self.site / f"{name}.dist-info"
        return importlib.metadata.Distribution.at(folder) if folder.is_dir() else None


@pytest.fixture
def box(tmp_path, monkeypatch):
    """A Linux machine with no accelerator and no framework, whatever the real one has."""
    box = Box(tmp_path, monkeypatch)
    for name in list(os.environ):
        if name.startswith(VARIABLES) or name in ("RANK", "LOCAL_WORLD_SIZE", "CXX"):
            monkeypatch.delenv(name)
    # Set first, so that what the code puts there is undone afterwards.
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "")
    monkeypatch.delenv("CUDA_DEVICE_ORDER")
    monkeypatch.setenv("PATH", str(box.bin))
    monkeypatch.setenv("PYTHONPATH", str(box.site))
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(npu_smi, "DEVICE_NODES", box.dev)
    monkeypatch.setattr(npu_smi, "TOOL_FOLDERS", ())
    monkeypatch.setattr(nvidia, "TOOL_FOLDERS", ())
    monkeypatch.setattr(cann, "INSTALL_FOLDERS", (str(tmp_path / "Ascend"),))
    monkeypatch.setattr(nvidia, "_library_cuda", lambda: 0)
    monkeypatch.setattr(installed, "folder", box.module_folder)
    monkeypatch.setattr(installed, "distribution", box.distribution)
    monkeypatch.setattr(siblings, "entry_points", box.entry_points)
    monkeypatch.setattr(hardware, "_last", {})
    return box
