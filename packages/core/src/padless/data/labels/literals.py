"""Lists and objects in a label cell, however they are spelled, and those that hold no classes."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from padless.data import names
from padless.data.cells import as_flag, as_number, as_text
from padless.errors import UserError

COMMA = r"[,，、;；|\n]"
# doccano's separator. `C#` is one label, and so is the path `a##b`.
HASH = r"(?<=[^#\s])#(?=[^#\s])"

_QUOTED = re.compile(r"""u?'([^']*)'|"([^"]*)"|“([^”]*)”|‘([^’]*)’""")
# R's vectors, Python's sets and NumPy's arrays, as they print.
_CALL = re.compile(r"(?:c|list|set|array)\(\[?(.*?)\]?(?:, dtype=.+)?\)", re.DOTALL)
_FLAG_PAIRS = re.compile(r"""(['"]?[^,;:='"]+['"]?\s*[:=]\s*(?:[01]|[Tt]rue|[Ff]alse)\s*)""")
_NAME_KEYS = ("label", "labels", "name", "choices", "tag", "category", "class", "intent", "value")
_TOKEN_TAG = re.compile(r"[BIESLU]-\d*[^\W\d]\S*")
_INTERVAL = re.compile(r"[\[(][-+\w. ]*\d[-+\w. ]*[,~-] ?[-+\w.]+ ?[\])]")
_REGIONS = {
    "spans": r"start(_offset|Offset|_idx|_char)?|begin",
    "boxes or shapes": r"x|bbox|points|rle",
    "relations": r"from_id|head",
}
_LONGEST_LITERAL = 100_000


def parse_literal(text: str) -> object:
    """The list or object that a text spells, with or without quotes or brackets; else None."""
    if len(text) > _LONGEST_LITERAL:
        return None
    if call := _CALL.fullmatch(text):
        text = f"[{call[1]}]"
    if text[:1] + text[-1:] not in ("[]", "()", "{}", "【】"):
        pairs = re.split("[,;]", text)
        if len(pairs) > 1 and all(_FLAG_PAIRS.fullmatch(p) and p.strip()[0] > "9" for p in pairs):
            return dict(re.split(r"\s*[:=]\s*", pair.strip()) for pair in pairs)
        return _quoted_items(text) or None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    inner = text[1:-1]
    if (items := _quoted_items(inner)) is not None:
        return items
    numbers = inner.replace(",", " ").split()
    if all(as_number(number) is not None for number in numbers):
        # Python would write (3,). Without the comma it is a label's spelling, or a debit.
        return None if text[0] == "(" and numbers == [inner] else numbers
    if text[0] == "{" or re.search(r"""[\[{('"]""", inner):
        with suppress(ValueError):
            return _parse_yaml_flow(text)
    # "[urgent]" is one label, in brackets.
    return re.split(COMMA, inner) if re.search(COMMA, inner) else None


def _quoted_items(text: str) -> list[str] | None:
    if _QUOTED.sub("", text).strip(",，;| \n"):
        return None
    return ["".join(groups) for groups in _QUOTED.findall(text)]


def _parse_yaml_flow(text: str) -> object:
    """Parse a list or an object as YAML, which takes JSON's and Python's forms, quoted or not."""
    import yaml

    # An alias would be no label, and may expand without end.
    if re.search(r"[\[{,:]\s*\*", text):
        raise ValueError
    text = re.sub(r"(?<=[\[,] )\(|(?<=\[)\(|^\(", "[", text)
    text = re.sub(r"""(?<=[\d'"])\)(?=[,\]]|$)""", "]", text)
    try:
        value = yaml.load(re.sub(r"(?<=\w):(?=\w)", ": ", text), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise ValueError from None
    # `{a, b}` is a set.
    return list(value) if isinstance(value, dict) and not any(value.values()) else value


def is_flag_object(cell: object) -> bool:
    """Whether the cell maps labels to yes or no, as `{"food": 1, "price": 0}` does."""
    if not isinstance(cell, dict) or (len(cell) == 1 and next(iter(cell)) in _NAME_KEYS):
        return False
    return all(as_flag(as_text(value) or "0") is not None for value in cell.values())


def labels_in(cell: object) -> tuple[str, ...] | None:
    """The labels of a list or an object; None where there is no telling which part they are."""
    if isinstance(cell, dict):
        if is_flag_object(cell):
            return tuple(str(name) for name, flag in cell.items() if as_flag(as_text(flag)))
        is_wrapper = len(cell) == 1 and _names_labels(str(next(iter(cell))))
        return labels_in(next(iter(cell.values()))) if is_wrapper else None
    if not isinstance(cell, list | tuple):
        return (as_text(cell),)
    labels = []
    for item in cell:
        if isinstance(item, dict):
            key = next((key for key in _NAME_KEYS if key in item), None)
            # With a score beside each name, the list may hold every label and not the true ones.
            if key is None or region_kind(item) or any(type(v) is float for v in item.values()):
                return None
            item = item[key]
        if isinstance(item, dict | list | tuple):
            return None
        labels.append(as_text(item))
    return tuple(labels)


def _names_labels(key: str) -> bool:
    return key in _NAME_KEYS or names.label_rank(key) > 0


def region_kind(cell: object) -> str | None:
    """What the cell marks, such as "spans", if it is about parts of a text or a picture."""
    if isinstance(cell, str):
        cell = parse_literal(cell) if cell.startswith(("[{", "[[", "[(", "['", '["')) else None
    if isinstance(cell, dict):
        keys = list(map(str, cell))
        found = (kind for kind, key in _REGIONS.items() if any(re.fullmatch(key, k) for k in keys))
        is_region = len(cell) > 1 and not is_flag_object(cell)
        return next(found, None) if is_region else None
    if not isinstance(cell, list | tuple) or not cell:
        return None
    if isinstance(first := cell[0], list | tuple):
        offsets = sum(as_text(part).isdecimal() for part in first)
        return "spans" if offsets == 2 < len(first) <= 4 else None
    if isinstance(first, dict):
        return region_kind(first)
    return "a tag for each token" if are_token_tags(list(map(as_text, cell))) else None


def are_token_tags(labels: Collection[str]) -> bool:
    """Whether the labels are tags for tokens: O, B-PER, I-PER and so on."""
    tags = set(labels) - {"O"}
    return "O" in labels and bool(tags) and all(map(_TOKEN_TAG.fullmatch, tags))


def holds_syntax(label: str) -> bool:
    """Whether a class name has a piece of a list or an object in it."""
    if _INTERVAL.fullmatch(label):
        return False
    unpaired = any(label.count(left) != label.count(right) for left, right in ("[]", "{}"))
    open_quote = re.fullmatch(r"""['"][^\W\d][^'"]*""", label)
    return unpaired or bool(
        open_quote or re.search(r"""['"]\s*[:,]|[\[{]\s*['"\[{]|^\{.*:""", label)
    )


def not_classification(subject: str, what: str) -> UserError:
    cure = " To learn entities, give --task entities." * bool(re.search("spans|token", what))
    return UserError(
        f"{subject} holds {what}. That is not text classification, which needs a label for each "
        f"whole text. Export such labels, or if another column has them, give --label-column.{cure}"
    )
