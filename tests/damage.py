"""Damage each file that Padless stored, in several ways, and run commands on the result."""

import json
import random
import shutil

from padless.runs import model_files

# Of each JSON file, this many keys are tried.
KEYS = 2


def key_paths(value, before=()):
    """Where each key is, down to the third level. Of a long object, only the first few."""
    items = value.items() if isinstance(value, dict) and len(before) < 3 else ()
    for key, inner in list(items)[:40]:
        yield (*before, key)
        yield from key_paths(inner, (*before, key))


def edited(content, path, remove):
    whole = inner = json.loads(content)
    for key in path[:-1]:
        inner = inner[key]
    old = inner.pop(path[-1])
    if not remove:
        inner[path[-1]] = [3] if isinstance(old, str) else "x"
    return json.dumps(whole).encode()


def damages(file, twin):
    """Yield a name for each kind of damage, and the damaged content."""
    content = file.read_bytes()
    yield "truncated", content[: len(content) // 2]
    if twin.is_file() and twin.read_bytes() != content:
        yield "from another run", twin.read_bytes()
    if file.suffix == ".json":
        yield "a list", b"[1]"
        paths = list(key_paths(json.loads(content)))
        for path in random.Random(0).sample(paths, min(KEYS, len(paths))):
            yield f"without {path}", edited(content, path, remove=True)
            yield f"another type at {path}", edited(content, path, remove=False)


def assert_damage_is_named(source, other, folder, run, *commands):
    """Each command, run on a copy of `source`, answers as before or names the damaged file.

    `other` is a folder of the same kind, from another run. `run` gives a command's exit status,
    output and errors.
    """
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("checkpoints", "*.html", "*.md"))
    before = [run(*command)[:2] for command in commands]
    assert [status for status, _ in before] == [0] * len(commands)
    faults, refused = [], set()
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and file.stat().st_size]
    for file in files:
        content = file.read_bytes()
        for kind, damaged in list(damages(file, other / file.relative_to(folder))):
            file.write_bytes(damaged)
            for command, expected in zip(commands, before, strict=True):
                model_files._warn_once.cache_clear()
                try:
                    status, out, errors = run(*command)
                except Exception as error:
                    status, out, errors = 1, "", repr(error)
                if status == 2:
                    refused.add(file.name)
                if status == 1 or ((status, out) != expected and file.name not in errors):
                    faults.append(f"{command[0]}, {file.name} {kind}: {status} {errors[-200:]}")
        file.write_bytes(content)
    assert not faults, "\n".join(faults)
    return refused
