"""`--help`: examples and the flags that matter. The others are named, and `--help-all` has all."""

import inspect
import shlex
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cyclopts import App, Argument

from padless.notices import command_line

HELP_ALL = "--help-all"
_WIDEST, _NAME_WIDTH = 100, 26


@dataclass(frozen=True)
class Help:
    """What a verb's signature and docstring do not say."""

    examples: Mapping[str, str]
    """Each example's arguments after the verb, by what it does. The first also shows in the list
    of verbs."""
    main: str = ""
    """The flags that matter most, in their order. Without it, all do."""
    hidden: str = ""
    """Flags that the verb shares with `train`, and that it has no use for."""


def program_help(app: App, verbs: Mapping[str, Help]) -> str:
    program = app.name[0]
    lines = [f"Usage: {program} COMMAND", "", *_wrapped(app.help), "", "Examples:"]
    for verb, its in list(verbs.items())[:3]:
        lines += _examples(program, verb, [next(iter(its.examples.items()))])
    lines += ["", "Commands:"]
    for verb in verbs:
        lines += _entry(verb, _summary(app[verb]), 13)
    ending = "After a command, --help gives its examples and flags. --version gives the version."
    return "\n".join([*lines, "", *_wrapped(ending)])


def verb_help(app: App, verb: str, its: Help, in_full: bool) -> str:
    arguments = app[verb].assemble_argument_collection(
        default_parameter=app.default_parameter, parse_docstring=True
    )
    shown = {one.name: one for one in arguments if one.show and one.name not in its.hidden.split()}
    places = [one for name, one in shown.items() if not name.startswith("-")]
    flags = {name: one for name, one in shown.items() if name.startswith("-")}
    usage = " ".join(one.name if one.required else f"[{one.name}]" for one in places)
    lines = [" ".join(filter(None, ["Usage:", app.name[0], verb, usage, "[FLAGS]"])), ""]
    lines += [*_wrapped(_summary(app[verb])), "", "Examples:"]
    lines += _examples(app.name[0], verb, its.examples.items())
    main = [flags.pop(name) for name in its.main.split() or list(flags)]
    sections = {"Arguments": places, "Main flags" if flags else "Flags": main}
    groups = defaultdict(list)
    for one in flags.values():
        group = getattr(one.parameter.group[0], "name", "")  # type: ignore[index]
        groups["Other" if group == "Parameters" else group].append(one)
    for title, members in (sections | groups if in_full else sections).items():
        lines += ["", f"{title}:"] * bool(members)
        lines += [line for one in members for line in _entry(_title(one), _description(one))]
    if groups and not in_full:
        lines += ["", f"More flags, which {HELP_ALL} describes:"]
        for title, members in groups.items():
            lines += _entry(title, " ".join(name for one in members for name in one.names), 12)
    return "\n".join(lines)


def _summary(verb: App) -> str:
    return " ".join(inspect.cleandoc(verb.help).split("\n\n")[0].split())


def _examples(program: str, verb: str, examples: Iterable[tuple[str, str]]) -> Iterator[str]:
    for purpose, arguments in examples:
        yield f"  # {purpose}"
        yield f"  {command_line(program, verb, *shlex.split(arguments))}"


def _title(one: Argument) -> str:
    names, hint = ", ".join(one.names), str(one.hint)
    if "bool" in hint or not one.name.startswith("-"):
        return names
    kinds = (("int", "N"), ("float", "X"), ("Path", "PATH"))
    return f"{names} {next((kind for word, kind in kinds if word in hint.split('[')[0]), 'VALUE')}"


def _description(one: Argument) -> str:
    text, default = one.parameter.help or "", one.field_info.default
    if (choices := one.get_choices()) and not all(choice in text for choice in choices):
        text += f" One of: {', '.join(choices)}."
    is_told = one.parameter.show_default is False or default == ""
    if type(default) in (int, float, str) and not is_told:
        text += f" Default: {default}."
    return text


def _entry(title: str, text: str, indent: int = _NAME_WIDTH) -> list[str]:
    """A title, with its text in a column beside it."""
    head, margin = f"  {title}  ", " " * indent
    if len(head) > indent:
        return [head.rstrip(), *_wrapped(text, initial_indent=margin, subsequent_indent=margin)]
    return _wrapped(text, initial_indent=head.ljust(indent), subsequent_indent=margin) or [head]


def _wrapped(text: str, **indents: Any) -> list[str]:
    width = min(max(shutil.get_terminal_size().columns, 60), _WIDEST)
    words = " ".join(text.replace("`", "").split())
    return textwrap.wrap(words, width, break_on_hyphens=False, break_long_words=False, **indents)
