"""Numbers and names as the report spells them."""

import json
import math
import re

from padless.classify.head import Value
from padless.tasks import LOWER_IS_BETTER
from padless.tasks.comparing import MARGIN, RELATIVE_MARGIN, Comparison

_METRICS = {"f1": "F1", "macro_f1": "macro F1", "micro_f1": "micro F1", "mcc": "MCC", "mse": "MSE"}
_METRICS |= {"pearson": "Pearson", "spearman": "Spearman"}
_METRICS |= {"bleu": "BLEU", "rouge_l": "ROUGE-L", "exact": "exact match"}
_SPLITS = {"train": "training", "valid": "validation"}
_SPLITS |= {"valid_unseen": "validation, unseen", "test_unseen": "test, unseen"}
_MEANINGS = {
    "accuracy": "The share of the rows that get the right answer.",
    "precision": "Of the answers that give a label, the share that is right.",
    "recall": "Of all that truly have a label, the share that the model finds.",
    "f1": "From 0 to 1. It is high only if both precision and recall are: few false alarms, and "
    "few misses.",
    "macro_f1": "The mean of the labels' F1 scores, from 0 to 1. A rare label counts as much as a "
    "common one.",
    "micro_f1": "One F1 over all labels of all rows, from 0 to 1. Common labels count most.",
    "mcc": "The Matthews correlation of answers and labels: 1 is perfect, and 0 is guessing.",
    "mse": "The mean squared error. Its square root is a typical error, in the label's unit.",
    "pearson": "How closely answers and true values lie on a line: 1 is perfect, 0 is none.",
    "spearman": "How well the answers put the rows in their true order: 1 is perfect, 0 is none.",
    "loss": "The error that training reduces. Lower is better.",
    "perplexity": "About how many tokens the model hesitates between. It is e to the loss.",
    "masked_loss": "The loss on the tokens that were hidden, without those that it can copy.",
    "bleu": "From 0 to 1: how many of the output's phrases are in the target.",
    "rouge_l": "From 0 to 1: how much the output and the target share, in the same order.",
    "exact": "The share of the outputs that equal their target.",
    "TF-IDF": "A simple model that only counts words and letters. It trains in seconds.",
    "dictionary": "A simple model that only looks up the entities of the training data.",
}


def meaning(name: str) -> str:
    """A metric or a baseline in a sentence, for a reader who has not met it."""
    if depth := level(name):
        return f"That score if each label is cut after level {depth}."
    return _MEANINGS.get(name, "")


def level(name: str) -> int:
    """The depth of a tree's labels that a metric is about, or 0 if it is about whole labels."""
    return int(name.split("_")[1]) if name.startswith("level_") else 0


def metric(name: str) -> str:
    if depth := level(name):
        return f"level {depth} {metric(name.split('_', 2)[2])}"
    return _METRICS.get(name, name.replace("_", " "))


def split(name: str) -> str:
    return _SPLITS.get(name, name)


def score(value: float | None, name: str = "") -> str:
    if value is None or not math.isfinite(value):
        return "–"
    if name.endswith("accuracy"):
        return percent(value)
    size = abs(value)
    if size >= 1e7 or (name == "mse" and 0 < size < 0.01):
        return f"{value:.3g}"
    return f"{value:,.{3 if size < 10 else 1 if size < 1000 else 0}f}"


def percent(share: float) -> str:
    """A share in percent, never rounded up to 100%."""
    return f"{share if share >= 1 else min(share, 0.999):.1%}"


def count(number: float, noun: str = "") -> str:
    return f"{number:,.0f} {noun}{'s' * (number != 1)}" if noun else f"{number:,.0f}"


def scored_rows(rows: int, name: str) -> str:
    """Describe a split's rows, such as "60 unseen test rows" for `test_unseen`."""
    unseen = "unseen " * name.endswith("_unseen")
    return count(rows, f"{unseen}{split(name.removesuffix('_unseen'))} row")


def outcome(found: Comparison) -> str:
    margin = f"{100 * MARGIN:g} points"
    if found.metric in LOWER_IS_BETTER:
        margin = f"{RELATIVE_MARGIN:.0%}"
    longer = {"same": f"the same within {margin}", "undecided": "too few rows to tell"}
    return longer.get(found.outcome, found.outcome)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{seconds / 60:.1f} min"


def answer(value: Value) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "(no label)"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def setting(value: object) -> str:
    if value is None or value == "":
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def short_path(source: str) -> str:
    """The end of a long path. A hub name such as `owner/name` stays whole."""
    parts = re.split(r"[/\\]", source)
    return source if len(parts) <= 2 else "/".join(parts[-2:])
