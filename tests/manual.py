"""The code and commands that the manual prints."""

import csv
import pkgutil
import re
import shlex
from pathlib import Path

from padless.cli.help import HELP_ALL, program_help, verb_help
from toy import reviews

ROOT = Path(__file__).resolve().parents[1]
PAGES = [path.relative_to(ROOT) for glob in ("*.md", "docs/*.md") for path in ROOT.glob(glob)]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(program, *pages):
    """The arguments of each call of `program`, and of its package's `train`, in order."""
    found = []
    for block in (block for page in pages for block in blocks(page, "sh")):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line.removesuffix("&"), comments=True)
            if program in words and words.index(program) in (0, 4, 6):  # after `uv run --package X`
                found.append(words[words.index(program) + 1 :])
            elif words[2:4] == ["--package", program.replace("-", "_")] and "train" in words:
                found.append(words[words.index("train") :])
    assert found
    return found


def assert_all_parse(app):
    """Also the commands that need hardware, a download or hours."""
    for arguments in [*commands(app.name[0], *PAGES), *_examples_in_help(app)]:
        verb, _, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        assert verb.__name__.startswith(arguments[0]), arguments


def _examples_in_help(app):
    """Every verb's help is short, leads with examples, and describes each flag when asked to."""
    assert set(app.verbs) == {name for name in app if not name.startswith("-")}
    for verb, its in app.verbs.items():
        assert re.search(rf"^  {verb}  +[A-Z]\S* \w", program_help(app, app.verbs), re.MULTILINE)
        brief, full = (verb_help(app, verb, its, in_full) for in_full in (False, True))
        assert len(re.findall("^  --", brief, re.MULTILINE)) <= 10
        assert set(re.findall(r"--[\w-]+", brief)) - {HELP_ALL} <= set(
            re.findall(r"--[\w-]+", full)
        )
        flags = app[verb].assemble_argument_collection(default_parameter=app.default_parameter)
        stuck_on = [
            one.name for one in flags if one.field_info.default is True and not one.negatives
        ]
        assert not stuck_on
        examples = re.findall(rf"^  # .*\n  .*?{app.name[0]} (.*)", brief, re.MULTILINE)
        assert examples and brief.splitlines().index("Examples:") < 6
        yield from map(shlex.split, examples)


def assert_public_names_import(package):
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8").split("## Public names")[1]
    names = re.findall(rf"`({package}\.[\w.]+)`", text)
    assert names and all(callable(pkgutil.resolve_name(name)) for name in names)


def write_reviews(*names):
    for seed, name in enumerate(names):
        with Path(name).open("w", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if name.endswith(".tsv") else ",")
            writer.writerows([("text", "label"), *reviews(60, seed)])
