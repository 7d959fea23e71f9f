"""The rows that a report quotes. They are kept out of `run.json`, which people share."""

import json
from pathlib import Path
from typing import Any

from padless.errors import UserError
from padless.runs.atomic import write_text
from padless.runs.model_files import check_readable
from padless.runs.record import QUOTES, to_json


def write_quotes(run: Path, quotes: dict[str, Any]) -> None:
    write_text(run / QUOTES, to_json(quotes, indent=2) + "\n")


def with_quotes(run: Path, details: dict[str, Any]) -> dict[str, Any]:
    """A run's details with its quoted rows put back. The user may have deleted those."""
    if not (path := run / QUOTES).is_file():
        return details
    check_readable(path)
    try:
        return details | {
            name: details[name] | part if isinstance(details.get(name), dict) else part
            for name, part in json.loads(path.read_bytes()).items()
        }
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged. Restore it, or delete it.") from error
