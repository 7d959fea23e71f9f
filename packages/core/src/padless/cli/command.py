"""What all four commands share: parsing, exit statuses and the shape of standard output."""

import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

from padless import __version__
from padless.allocator import collect_seldom
from padless.cli.help import HELP_ALL, Help, program_help, verb_help
from padless.errors import DISK_FULL, UserError
from padless.notices import discard, say
from padless.runs.model_files import naming_damage
from padless.runs.record import to_json
from padless.training.interrupts import sigterm_interrupts

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print the result as one JSON object.")]


class Program(App):
    verbs: Mapping[str, Help]
    """The help of each verb, in the order in which they are listed."""


def new_app(name: str, summary: str, verbs: Mapping[str, Help] | None = None) -> Program:
    app = Program(
        name=name,
        help=summary,
        version=__version__,
        help_flags=["--help", "-h", HELP_ALL],
        result_action="return_value",
        default_parameter=Parameter(negative=()),
    )
    app.verbs = verbs or {}
    return app


def run_app(app: Program, arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit: 0 done, 2 the user's mistake, 130 interrupted, 1 anything else."""
    collect_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        given = list(sys.argv[1:] if arguments is None else arguments)
        verb, bound, _ = _parse(app, [*given])
        if verb == app.help_print:
            print(_help(app, given))
        else:
            with sigterm_interrupts(), naming_damage(*_folders_in(given)):
                verb(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except (UserError, CycloptsError) as error:
        say(f"error: {_describe(error)}")
        sys.exit(2)
    except KeyboardInterrupt as interruption:
        say(str(interruption) or "Interrupted.")
        sys.exit(130)
    except BrokenPipeError:
        discard(sys.stdout)  # the reader left, as `head` does
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        discard(sys.stdout)
        say("error: The disk is full. Free some space, or send the output to another place.")
        sys.exit(2)
    sys.exit(0)


def _help(app: Program, arguments: list[str]) -> str:
    if verb := next((word for word in arguments if word in app.verbs), None):
        return verb_help(app, verb, app.verbs[verb], HELP_ALL in arguments)
    return program_help(app, app.verbs)


def _folders_in(arguments: list[str]) -> list[Path]:
    """The folders that a command names, and the models of those that are runs."""
    paths = (os.path.expanduser(word.rpartition("=")[2]) for word in arguments)  # noqa: PTH111
    folders = [Path(path) for path in paths if os.path.isdir(path)]  # noqa: PTH112 (a long text)
    return [*folders, *(folder / "best_model" for folder in folders)]


def _parse(app: App, arguments: list[str]) -> Any:
    try:
        return app.parse_args(arguments, exit_on_error=False, print_error=False)
    except UnknownOptionError as error:
        if (error.token.keyword or error.token.value) != "-" or "--" in arguments:
            raise
    # cyclopts takes a lone hyphen for an option. It means standard input, as the last argument.
    arguments.remove("-")
    return _parse(app, [*arguments, "--", "-"])


def _describe(error: Exception) -> str:
    from pydantic import ValidationError

    from padless.config import describe_invalid

    cause = error.__cause__ or error.__context__
    if isinstance(error, CycloptsError) and isinstance(cause, ValidationError):
        return describe_invalid(cause)
    return str(error)


def printed_json(value: object) -> str:
    """JSON that standard output can encode, and that cannot steer a terminal."""
    # JSON itself escapes only the control characters below the space.
    text = re.sub(r"[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", to_json(value))
    try:
        text.encode(sys.stdout.encoding or "utf-8")
    except UnicodeEncodeError:
        return to_json(value, ascii_only=True)
    return text


def print_json(result: Mapping[str, object]) -> None:
    print(printed_json(result))


OverwriteFlag = Annotated[
    bool,
    Parameter(help="Let --out replace a file that Padless did not write, or that has changed."),
]
ExactFlag = Annotated[
    bool,
    Parameter(help="In CSV and TSV, put no apostrophe before cells that a spreadsheet would run."),
]
