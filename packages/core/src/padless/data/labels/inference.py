"""Working out from label cells whether they are classes, lists of classes or numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from padless.data import names
from padless.data.cells import as_number, means_no_number
from padless.data.labels.literals import COMMA, HASH
from padless.data.labels.parsing import SEPARATORS, label_key, separator_evidence
from padless.data.table import listed
from padless.errors import UserError
from padless.tasks import TaskName, get_task

_FEW_NUMBERS = 20
_WITH_UNIT = re.compile(r"[$€£¥￥] ?[\d.,]+|[-+]?[\d.,]+ ?[%％€元分]")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
# No quantity is written as 004.2 or 1.2.3.
_CODE = re.compile(r"0\d+\.\d+|\d+\.\d\d?(\.\d\d?)+")
_SECTION = re.compile(r"([1-9]\d*)[.,](\d\d?)(?:[eE]\+?0+)?")
_POSITIVE = re.compile(
    r"pos(itive)?|true|yes|y|good|spam|toxic|fraud|fake|duplicate|paraphrase|equivalent|similar"
    r"|entailment|accept(able)?|relevant|\+|好评?|正[面向]?|积极|是|满意|相似|垃圾(短信|邮件)?|喜欢"
)
_NEGATIVE = re.compile(
    r"neg(ative)?|false|no|n|ham|normal|other|否|正常|(not|non)[-_ ].+|[不非无].+"
)


def infer_task(
    values: Counter[str], column: str, place: str, is_begun: bool = False
) -> tuple[TaskName, str | None]:
    """The task, and what separates the labels in a cell if there are several.

    If labelling `is_begun` only, the labels need not repeat yet.
    """
    if commas_mark_thousands(values):
        return "regression", None
    numbers = {value: number for value in values if (number := as_number(value)) is not None}
    words = sum(values[v] for v in values if v not in numbers and not means_no_number(v))
    has_commas = any("," in value for value in numbers)
    numeric = sum(values[value] for value in numbers) > 4 * words
    if numeric and not has_commas:
        return _numeric_task(numbers, values, column, place), None
    if numeric and not any(value.count(",") > 1 for value in values):
        # 1,3 may be one and three tenths, or the labels 1 and 3.
        parts = [value.split(",") for value in numbers if "," in value]
        distinct = {part for pair in parts for part in pair}
        are_lists = len(distinct & set(values)) >= 0.7 * len(distinct)
        are_halves = all(second in ("0", "5") for _, second in parts)
        if are_lists and not are_halves and not names.is_score(column):
            raise _ambiguous(place, values, "multi-label", "regression")
        return _numeric_task(numbers, values, column, place), None
    for separator in SEPARATORS:
        evidence = separator_evidence(values, separator)
        if evidence == "yes":
            return "multi-label", separator
        if evidence == "maybe":
            raise _ambiguous(place, values, "multi-label", "single-label")
    if len(values) > _FEW_NUMBERS and all(map(_WITH_UNIT.fullmatch, filter(None, values))):
        raise UserError(
            f"{place} has quantities with units, such as {listed(list(values)[:3])}. Write them as "
            "plain numbers, or if these are classes give --task single-label."
        )
    if not is_begun:
        require_repeats(values, place)
    return "single-label", None


def require_repeats(labels: Counter[str], place: str) -> None:
    """Refuse labels that hardly repeat, as they are ids or free text."""
    if len(labels) > max(10, 0.9 * labels.total()) or len(labels) == labels.total() > 5:
        raise UserError(
            f"{place} has another value in nearly every row, such as {listed(list(labels)[:3])}. "
            "Choose another with --label-column, write quantities as plain numbers, or if these "
            "are classes give --task single-label."
        )


def _numeric_task(
    numbers: dict[str, float], values: Counter[str], column: str, place: str
) -> TaskName:
    distinct = set(numbers.values())
    repeats = len(distinct) <= values.total() / 2
    named_classes = names.is_class(column)
    if any(number % 1 for number in distinct):
        if names.is_score(column) or (names.is_quantity(column) and not named_classes):
            return "regression"
        has_codes = 50 * sum(values[v] for v in filter(_CODE.fullmatch, values)) > values.total()
        are_sections = _are_sections(numbers)
        if repeats and (has_codes or are_sections):
            return "single-label"
        if has_codes or (repeats and (named_classes or are_sections is None)):
            raise _ambiguous(place, values, "single-label", "regression")
        return "regression"
    if names.is_score(column):
        is_scale = len(distinct) <= 11 and max(distinct) - min(distinct) <= 10
        few = len(distinct) <= _FEW_NUMBERS and repeats
        return "single-label" if is_scale or few else "regression"
    is_unique = len(distinct) == values.total() > 5
    is_narrow = max(distinct) - min(distinct) <= _FEW_NUMBERS and not is_unique
    if len(distinct) <= _FEW_NUMBERS and (repeats or is_narrow):
        return "single-label"
    # With no header to go by, hundreds of numbers from 0 or 1 with no gap are class indexes.
    is_dense = min(distinct) in (0, 1) and max(distinct) - min(distinct) + 1 == len(distinct) > 200
    if is_dense and len(distinct) <= 0.9 * values.total() and re.fullmatch(r"column \d+", column):
        return "single-label"
    if repeats and (named_classes or names.label_rank(column) == 2):
        return "single-label"
    raise _ambiguous(place, values, "single-label", "regression")


def _are_sections(numbers: dict[str, float]) -> bool | None:
    """Whether fractions are the section numbers of a code book. None if they may be."""
    found = [_SECTION.fullmatch(unicodedata.normalize("NFKC", value)) for value in numbers]
    parts = {(int(one[1]), one[2]) for one in found if one}
    if not all(found) or all(len(section) > 1 for _, section in parts):
        return False
    # 1.1 beside 1.10
    doubt = None if len(set(numbers.values())) < len(parts) else False
    if any(section.startswith("0") for _, section in parts):
        return doubt
    # Sections count from 1 in each chapter, and seldom far. Ratings and prices do not.
    chapters = {chapter for chapter, _ in parts}
    begun = {chapter for chapter, section in parts if section == "1"}
    are_counted = 1 in begun or 2 * len(begun) > len(chapters) > 1
    are_low = max(int(section) for _, section in parts) <= _FEW_NUMBERS
    if (are_counted or are_low) and any(section.endswith("0") for _, section in parts):
        return True
    return None if are_counted else doubt


def _ambiguous(place: str, values: Counter[str], *tasks: TaskName) -> UserError:
    examples = sorted(values, key=lambda value: not re.search(f"{COMMA}|{HASH}", value))[:5]
    choices = ", or ".join(f"--task {task} if {get_task(task).meaning}" for task in tasks)
    return UserError(f"{place} has values such as {listed(examples)}. Give {choices}.")


def commas_mark_thousands(values: Collection[str]) -> bool:
    """Whether `1,250` is a whole number, as it is beside `1,250,000`, `12.5` or `950`."""
    commas = [value for value in values if "," in value]
    if not commas or not all(map(_THOUSANDS.fullmatch, commas)):
        return False
    plain = [value for value in values if "," not in value and as_number(value) is not None]
    # `101,205` beside `101` and `205` is a list of labels.
    if any(set(value.split(",")) <= set(plain) for value in commas[:100]):
        return False
    return any(value.count(",") > 1 or "." in value for value in (*commas, *plain)) or any(
        re.fullmatch(r"-?\d{3}", value) for value in plain
    )


def doubtful_commas(values: Counter[str], place: str) -> tuple[str, ...]:
    """A warning where every comma that is read as a decimal mark could also mark thousands."""
    commas = [value for value in values if "," in value]
    if not commas or not all(map(_THOUSANDS.fullmatch, commas)) or commas_mark_thousands(values):
        return ()
    return (
        f"{place} has {commas[0]}, which is read as {as_number(commas[0])}. If the commas mark "
        "thousands, remove them.",
    )


def positive_of(labels: Sequence[str], counts: Sequence[int]) -> tuple[str, str]:
    """Of two classes, the one that F1 is about, and why."""
    if all(as_number(label) is not None for label in labels):
        return max(labels, key=lambda label: as_number(label) or 0), "the larger number"
    votes = [
        bool(_POSITIVE.fullmatch(key)) - bool(_NEGATIVE.fullmatch(key))
        for key in map(label_key, labels)
    ]
    if votes[0] != votes[1]:
        return labels[votes[1] > votes[0]], "by its name"
    if counts[0] != counts[1]:
        return labels[counts[1] < counts[0]], "the rarer class"
    return labels[1], "the second of two classes of one size"
