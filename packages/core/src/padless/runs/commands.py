"""Commands on a run's own data, for messages and reports. They run as they are printed."""

from collections.abc import Iterable, Mapping
from typing import Any

from padless.data.options import ReadOptions
from padless.notices import command_line
from padless.settings import flag

_SPLITTING = ("valid", "valid_fraction", "test", "folds", "seed")
# Each verb's program, and the settings of `train` that it takes besides those for reading.
_VERBS = {
    "baseline": ("padless", _SPLITTING),
    "train": ("hf-trainer", (*_SPLITTING, "model", "time", "epochs", "max_steps", "device")),
    "inspect": ("padless", ()),
    "audit": ("hf-trainer", ()),
    "label": ("hf-trainer", ("labels",)),
}


def command_on_data(verb: str, given: Mapping[str, Any], *rest: str) -> str | None:
    """The verb, reading the data as `train` was told to. None if the data had no name."""
    if not (names := given.get("data")):
        return None
    program, others = _VERBS[verb]
    words = list(names if verb in ("baseline", "train") else names[:1])
    words += as_flags(given, (*ReadOptions.model_fields, *others))
    return command_line(program, verb, *words, *rest)


def as_flags(given: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """Those of these settings that were given, as the words of a command."""
    words = []
    for name in names:
        if (value := given.get(name)) is not None:
            hyphenated = str(value).startswith("-")
            words += [f"{flag(name)}={value}"] if hyphenated else [flag(name), str(value)]
    return words
