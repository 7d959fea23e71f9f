"""The code and commands that the manual prints."""

import csv
import pkgutil
import re
import shlex
from pathlib import Path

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
    for arguments in commands(app.name[0], *PAGES):
        verb, _, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        assert verb.__name__.startswith(arguments[0]), arguments


def assert_public_names_import(package):
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8").split("## Public names")[1]
    names = re.findall(rf"`({package}\.[\w.]+)`", text)
    assert names and all(callable(pkgutil.resolve_name(name)) for name in names)


def write_reviews(*names):
    for seed, name in enumerate(names):
        with Path(name).open("w", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if name.endswith(".tsv") else ",")
            writer.writerows([("text", "label"), *reviews(60, seed)])
