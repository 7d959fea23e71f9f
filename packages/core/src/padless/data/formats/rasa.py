"""Rasa's intent examples: YAML, and the Markdown of versions before 3.0."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from padless.data.formats.text import Text
from padless.data.table import Row, Table
from padless.errors import UserError

if TYPE_CHECKING:
    from yaml import Node

SUFFIXES = (".yml", ".yaml", ".md")
_YAML = re.compile(r"^nlu:\s*(#.*)?$", re.MULTILINE)
_HEADING = re.compile(r"^## *(intent|synonym|regex|lookup): *(.*)", re.MULTILINE)
_EXAMPLE = re.compile(r"\s*[-*+]\s*(.+)")
# [Paris](city), [Paris]{"entity": "city"} or [Paris][{"entity": "city"}, ...]
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\{[^\[\]]+\])")


def is_rasa(start: str) -> bool:
    start = start.lstrip("\ufeff").replace("\r", "\n")
    return _YAML.search(start) is not None or _HEADING.search(start) is not None


def read_rasa(text: Text) -> Table:
    content = "".join(line.rstrip("\r\n") + "\n" for line in text.lines())
    found = _yaml_examples(content, text.file.name) if _YAML.search(content) else _markdown(content)
    rows: list[Row] = [(line, [_ENTITY.sub(r"\1", said), intent]) for line, said, intent in found]
    return Table(
        text.file.name,
        f"Rasa intents, {text.encoding_name}",
        ["text", "intent"],
        rows.__iter__,
        unit="line",
        warnings=text.warnings,
    )


def _markdown(content: str) -> Iterator[tuple[int, str, str]]:
    content = re.sub(r"(?s)<!--.*?-->", lambda comment: "\n" * comment[0].count("\n"), content)
    intent = None
    for number, line in enumerate(content.split("\n"), 1):
        if line.startswith("##"):
            heading = _HEADING.match(line)
            intent = heading[2].strip() if heading and heading[1] == "intent" else None
        elif intent and (example := _EXAMPLE.match(line)):
            yield number, example[1], intent


def _yaml_examples(content: str, source: str) -> Iterator[tuple[int, str, str]]:
    """Yield each example's line, text and intent."""
    import yaml

    try:
        # Nodes know their lines, and keep an intent called `no` a word.
        blocks = _fields(yaml.compose(content, yaml.BaseLoader)).get("nlu")
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{source}, line {mark.line + 1}" if mark else source
        why = getattr(error, "problem", "it has control characters")
        raise UserError(f"{place}: this is not valid YAML ({why}). Correct it.") from None
    for block in map(_fields, blocks.value if isinstance(blocks, yaml.SequenceNode) else ()):
        intent, examples = block.get("intent"), block.get("examples")
        if not isinstance(intent, yaml.ScalarNode):
            continue
        if isinstance(examples, yaml.ScalarNode):
            for number, line in enumerate(examples.value.split("\n"), examples.start_mark.line + 2):
                # Rasa reads only lines that start with a dash, but each is plainly an example.
                if line.strip() and not line.lstrip().startswith("#"):
                    yield number, line.strip().removeprefix("-"), intent.value
        for node in examples.value if isinstance(examples, yaml.SequenceNode) else ():
            said = _fields(node).get("text", node)
            is_text = isinstance(said, yaml.ScalarNode)
            yield node.start_mark.line + 1, said.value if is_text else "", intent.value


def _fields(node: "Node | None") -> dict[str, "Node"]:
    is_mapping = getattr(node, "id", None) == "mapping"
    return {str(key.value): value for key, value in node.value} if node and is_mapping else {}
