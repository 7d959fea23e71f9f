"""Commands on a run's own data, for messages and reports. They run as they are printed."""

from collections.abc import Mapping
from typing import Any

from padless.data.options import ReadOptions
from padless.notices import command_line
from padless.settings import flag

# Each verb's package, and the settings of `train` that it takes besides those for reading.
_VERBS = {
    "baseline": ("padless", ("valid", "valid_fraction", "test", "folds", "seed")),
    "inspect": ("padless", ()),
    "audit": ("hf_trainer", ()),
    "label": ("hf_trainer", ("labels",)),
}


def command_on_data(verb: str, given: Mapping[str, Any], *rest: str) -> str | None:
    """The verb, reading the data as `train` was told to. None if the data had no name."""
    if not (names := given.get("data")):
        return None
    package, others = _VERBS[verb]
    words = list(names if verb == "baseline" else names[:1])
    for name in (*ReadOptions.model_fields, *others):
        if (value := given.get(name)) is not None:
            hyphenated = str(value).startswith("-")
            words += [f"{flag(name)}={value}"] if hyphenated else [flag(name), str(value)]
    return command_line(package, verb, *words, *rest)
