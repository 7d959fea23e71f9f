"""Everything that can be learned about this machine without importing a framework.

The CPU's fastest library and precision follow from its vendor and instructions, never from a
timing: libraries round differently, and exact resuming needs the same choice at every start.
"""

import contextlib
import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import psutil

from padless.devices.ascend.cann import Cann, component_version, find_cann
from padless.devices.ascend.smi import list_npus
from padless.devices.device import Device, Inventory, renumber_gpus, renumber_npus
from padless.devices.nvidia import list_gpus
from padless.devices.process import run_tool

_last: dict[str, "Machine"] = {}

_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("memory.max", "memory.current", "memory.stat"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
)

SMALLEST_ONEDNN_PRODUCT = 2**24
"""Below this many multiplications, setting oneDNN up for a new shape costs more than it saves."""


@dataclass(frozen=True)
class Machine:
    cpu: Device
    gpus: Inventory
    npus: Inventory
    mps: Device | None
    cann: Cann | None

    @property
    def devices(self) -> list[Device]:
        return [self.cpu, *self.gpus.devices, *self.npus.devices, *filter(None, [self.mps])]

    def inventory(self, kind: str) -> Inventory | None:
        return {"cuda": self.gpus, "npu": self.npus}.get(kind)

    def visible(self, kind: str) -> list[Device]:
        if inventory := self.inventory(kind):
            return inventory.visible
        return [device for device in self.devices if device.kind == kind]


def probe_machine() -> Machine:
    # Side by side, so that two hanging tools cost one time limit.
    with ThreadPoolExecutor(2) as pool:
        gpus, npus = pool.submit(list_gpus), pool.submit(list_npus)
    cpu = probe_cpu()
    apple = platform.system() == "Darwin" and platform.machine() == "arm64"
    machine = Machine(
        cpu=cpu,
        gpus=renumber_gpus(gpus.result()),
        npus=renumber_npus(npus.result()),
        # Apple's GPU shares the CPU's chip and memory.
        mps=replace(cpu, kind="mps", bf16=None) if apple else None,
        cann=find_cann(),
    )
    _last.clear()
    _last[os.environ.get("PATH", "")] = machine
    return machine


def known_machine() -> Machine:
    """The machine as last probed, which is before this job took a device. Probes only if needed."""
    return _last.get(os.environ.get("PATH", "")) or probe_machine()


def describe_hardware(machine: Machine | None = None) -> dict[str, object]:
    """The machine as JSON, for run.json and `padless doctor --json`."""
    machine = machine or known_machine()
    cann = machine.cann
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "cpu_cores": usable_cores(),
        "devices": [asdict(device) for device in machine.devices],
        "tools": {inventory.tool: inventory.status for inventory in (machine.gpus, machine.npus)},
        "nvidia_driver": machine.gpus.driver,
        "ascend_driver": component_version("driver") or machine.npus.driver,
        "ascend_firmware": component_version("firmware"),
        "cann": (cann.release or cann.internal) if cann else None,
    }


def probe_cpu() -> Device:
    facts: dict[str, str] = {}
    with contextlib.suppress(OSError):
        first = Path("/proc/cpuinfo").read_text(errors="replace").split("\n\n")[0]
        pairs = (line.partition(":") for line in first.splitlines())
        facts = {key.strip(): value.strip() for key, _, value in pairs}
    name = facts.get("model name")
    if platform.system() == "Darwin":
        brand = run_tool("sysctl", ["-n", "machdep.cpu.brand_string"], ["/usr/sbin"])
        name = brand.output.strip() if brand.status == "ok" else None
    flags = facts.get("flags") or facts.get("Features")
    memory = psutil.virtual_memory()
    return Device(
        kind="cpu",
        name=name or platform.processor() or platform.machine(),
        memory_used_mb=(memory.total - memory.available) // 2**20,
        memory_total_mb=memory.total // 2**20,
        bf16="bf16" in flags if flags else None,
    )


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def compute_threads() -> int:
    """The threads that this process should compute on: OMP_NUM_THREADS, or one for each core."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(asked):
        return int(asked)
    import joblib  # which knows a container's quota

    return int(min(joblib.cpu_count(), psutil.cpu_count(logical=False) or usable_cores()))


def free_memory() -> int:
    """The bytes that this process and its children may still take, within a container's limit."""
    free = int(psutil.virtual_memory().available)
    for names in _CGROUP_FILES:
        with contextlib.suppress(OSError, ValueError):  # absent, or `max`
            most, used, details = ((_CGROUP / name).read_text() for name in names)
            cached = re.findall(r"inactive_file (\d+)", details)  # files, which would make room
            free = min(free, int(most) - int(used) + max(map(int, cached), default=0))
    return free


def describe_processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.read_text(errors="replace") if cpuinfo.exists() else platform.processor()


def prefers_onednn(description: str, capability: str) -> bool:
    """Whether oneDNN beats torch's MKL in fp32. `capability` is torch's name for the instructions.

    MKL uses AVX-512 only on Intel's CPUs, where it beats oneDNN. With AVX2 alone it wins too.
    """
    return capability == "AVX512" and any(name in description for name in ("AuthenticAMD", "Hygon"))


def prefers_bf16(description: str) -> bool:
    """Whether bf16 is faster than fp32 on this CPU. On Intel's, it is only with AMX."""
    return "amx_bf16" in description or ("avx512_bf16" in description and "AMD" in description)
