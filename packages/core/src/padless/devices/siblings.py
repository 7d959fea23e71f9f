"""What a training package declares about itself, and how the core finds that declaration.

A sibling NAME holds one `Sibling`, as `SIBLING` in `NAME/sibling.py`, and lists it under the entry
point group `padless.siblings`. That module imports no framework: it is read before a device is
chosen, and by `padless doctor` where the framework may be broken.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points

from padless.devices.device import Kind, Package, Precision, Problem
from padless.errors import UserError

GROUP = "padless.siblings"


@dataclass(frozen=True, kw_only=True)
class Sibling:
    name: Package
    devices: Mapping[Kind, tuple[Precision, ...]]
    """The kinds of device that it trains on, each with the precisions that it offers there."""
    frameworks: tuple[str, ...]
    """The frameworks that it may use, of which it always needs the first. Doctor checks them."""
    libraries: tuple[str, ...] = ()
    """The distributions whose versions a run records, beside Python, NumPy and the core."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Its kinds of classifier, each with the module that loads it."""
    opener: str | None = None
    """If its models are no classifiers: the `module:function` that `padless.load` gives a path."""
    pipeline_tag: str = "text-classification"
    """The hub's name for its task, in the model card."""
    trial: tuple[str, ...]
    """Python's arguments for one forward and backward step. Doctor adds a device, as in `npu:0`."""
    install: str
    """The command that installs it."""
    install_npu: str | None = None
    """The command that installs it with torch_npu, if that is how it reaches an NPU."""
    install_version: str | None = None
    """The command that changes the release of a framework, with `{name}` and `{version}`."""
    compiles: bool = False
    """Whether installing it needs a C++ compiler, which its own `check` then looks for."""
    check: Callable[[], Iterable[Problem]] = lambda: ()
    """Finds its own set-up problems, for doctor."""
    recognise: Callable[[str], Iterable[Problem]] = lambda output: ()
    """Finds its own set-up problems in what a failed process printed."""

    def is_affected(self, problem: Problem) -> bool:
        return problem.library in (None, self.name, *self.frameworks)

    def problems_on(self, kind: Kind, problems: Iterable[Problem]) -> list[Problem]:
        """The problems that concern its training on this kind of device."""
        return [p for p in problems if self.is_affected(p) and p.device in (None, kind)]


def find_sibling(name: Package) -> Sibling:
    """Load a sibling by its entry point, or from a source tree on PYTHONPATH."""
    in_source = EntryPoint(name, f"{name}.sibling:SIBLING", GROUP)
    return _load(next(iter(entry_points(group=GROUP, name=name)), in_source))


def installed_siblings() -> list[Sibling]:
    return [find_sibling(name) for name in sorted(entry_points(group=GROUP).names)]


def _load(point: EntryPoint) -> Sibling:
    try:
        sibling: Sibling = point.load()
    except ImportError as error:
        raise UserError(
            f"{point.name} cannot be loaded ({error}). Install it: uv sync --package {point.name}"
        ) from error
    return sibling
