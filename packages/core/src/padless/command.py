"""What all four commands share: parsing, exit statuses and the shape of standard output."""

import io
import json
import math
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from padless import __version__
from padless.errors import UserError
from padless.notices import printable

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print the result as one JSON object.")]


def new_app(name: str, summary: str) -> App:
    return App(
        name=name,
        help=summary,
        version=__version__,
        result_action="return_value",
        default_parameter=Parameter(negative=()),
    )


def run_app(app: App, arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit: 0 done, 2 the user's mistake, 130 interrupted, 1 anything else."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        verb, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        verb(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except (UserError, CycloptsError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt as interruption:
        print(printable(str(interruption)) or "Interrupted.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(0)


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, which has no NaN or infinity: they become null."""
    return json.dumps(_finite(value), ensure_ascii=False, indent=indent, default=str)


def print_json(result: dict[str, Any]) -> None:
    text = to_json(result)
    try:
        text.encode(sys.stdout.encoding or "utf-8")
    except UnicodeEncodeError:
        text = json.dumps(json.loads(text))
    print(text)


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value
