"""fastText's format: `__label__` tokens and a text on each line."""

import re
from collections.abc import Iterator

from padless.data import names
from padless.data.formats.text import Text
from padless.data.table import Row, Table

# Some converters leave a comma between the label and the text.
_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?:\s*,)?\s*")


def is_fasttext(sample: list[str]) -> bool:
    lines = [line for line in sample if line.strip()]
    marked = [_LABEL.search(line) is not None for line in lines]
    # doccano writes the texts that nobody has labelled yet too, and they may be most.
    enough = 2 * sum(marked) > len(lines) or sum(map(bool, map(_LABEL.match, lines))) > 1
    # A table whose labels keep the prefix starts with a header.
    cells = re.split("[,\t;]", lines[0])
    is_header = len(cells) > 1 and (any(map(names.is_usual, cells)) or all(marked[1:]))
    return enough and (marked[0] or not is_header)


def read_fasttext(text: Text) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(text.lines(), 1):
            if line.strip():
                parts = _LABEL.split(line)
                labels = parts[1::2]
                cell = labels[0] if len(labels) == 1 else labels or None
                yield number, [cell, "".join(parts[::2]).strip()]

    how = f"fastText, {text.encoding_name}"
    return Table(text.file.name, how, ["label", "text"], rows, unit="line", warnings=text.warnings)
