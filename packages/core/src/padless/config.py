"""Build settings from flags, a config file and defaults, in that order of precedence."""

import difflib
import json
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from cyclopts import Parameter
from pydantic import ValidationError

from padless.errors import UserError
from padless.settings import OUTPUT, TrainSettings, flag

S = TypeVar("S", bound=TrainSettings)

ConfigFlag = Annotated[
    Path | None,
    OUTPUT,
    Parameter(help="A TOML, JSON or YAML file of these settings, and `data`. Flags beat it."),
]


def load_settings(
    kind: type[S], flags: S | Mapping[str, Any] | None, config: str | Path | None = None
) -> tuple[S, str | None]:
    """The settings, and the data that the config file names, if it does."""
    if isinstance(flags, TrainSettings):
        flags = flags.model_dump(exclude_unset=True)
    given = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in (flags or {}).items()
    }
    _refuse_unknown(kind, given, "")
    stored: dict[str, Any] = {}
    data = None
    if config is not None:
        stored = {str(key).replace("-", "_"): value for key, value in _read(Path(config)).items()}
        data = stored.pop("data", None)
        stored = kind.translate_config(stored)
        _refuse_unknown(kind, stored, f"{config}: ")
    try:
        settings = kind(**stored | given)
    except ValidationError as error:
        raise UserError(
            describe_invalid(
                error, lambda key: f"{config}: {key}" if key in stored.keys() - given else flag(key)
            )
        ) from None
    return settings, None if data is None else str(data)


def describe_invalid(error: ValidationError, spell: Callable[[str], str] = flag) -> str:
    problems = []
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
        if problem["loc"]:
            message = f"{spell(str(problem['loc'][0]))} {problem['input']}: {message}"
        problems.append(message)
    return "; ".join(problems)


def _refuse_unknown(kind: type[TrainSettings], values: Mapping[str, Any], where: str) -> None:
    for key in values:
        if key not in kind.model_fields:
            nearest = difflib.get_close_matches(_USUAL.get(key, key), kind.model_fields, 1, 0.5)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else "`train --help` lists them."
            raise UserError(f"{where}{key!r} is not a setting. {hint}")


# What other trainers call a setting, where spelling alone would not find ours.
_USUAL = {
    "learning_rate": "lr",
    "max_grad_norm": "clip",
    "gradient_accumulation_steps": "grad_accum",
    "output_dir": "out",
    "random_state": "seed",
}


def _read(path: Path) -> dict[Any, Any]:
    import yaml

    parsers: dict[str, Callable[[str], Any]] = {
        ".toml": tomllib.loads,
        ".json": json.loads,
        ".yaml": yaml.safe_load,
        ".yml": yaml.safe_load,
    }
    if path.suffix.lower() not in parsers:
        raise UserError(f"--config {path}: give a file that ends in .toml, .json or .yaml.")
    try:
        values = parsers[path.suffix.lower()](path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"--config {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"--config {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise UserError(f"--config {path} does not parse: {error}") from None
    if values is not None and not isinstance(values, dict):
        raise UserError(f"--config {path} must hold names and values, such as `epochs` and 3.")
    return values or {}
