"""The words that moved an answer, found with nothing but `Model.scores`.

Leaving out one word hardly moves a model that is sure. So the model scores many subsets of the
words, from nearly none to nearly all, and a linear fit to those scores gives each word's weight.
Of a long text, only the passages that say most by themselves are examined, which bounds the cost.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.models.base import Model, score_rows
from padless.models.head import Head
from padless.tasks.base import Floats

_MOST_WORDS, _PASSAGE_WORDS, _BLOCKS = 60, 12, 16
_SUPPORTING, _OPPOSING = 8, 4
# Scores that differ by less than this share differ by rounding.
_ROUNDING = 1e-4

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
# Thai, Lao, Khmer and kana have no spaces either, and no dictionary here.
_UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u3041-\u30ff"
_LETTER = rf"(?:[^\W{_HAN}{_UNSPACED}]|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0dff])"
_WORD = re.compile(
    rf"(?P<tag></?[a-z]+ ?/?>)|(?P<han>[{_HAN}]+)|[{_UNSPACED}]{{1,4}}"
    rf"|{_LETTER}{{1,40}}(?:['’]{_LETTER}{{1,40}})?|(?P<mark>\S)"
)
_LONGEST_GAP = 20


class Word(NamedTuple):
    side: int
    start: int
    end: int
    text: str
    gap: str
    """The spaces and punctuation after it, which stay when it is left out."""


def find_evidence(model: Model, head: Head, row: Inputs) -> list[dict[str, Any]]:
    """For a single row: the words for its answer, and those against, the most supporting first."""
    words = [word for at, side in enumerate(row.sides) for word in split_words(side[0], at)]
    if not words:
        return []
    task, whole = head.schema.task_type, score_rows(model, row)
    explained = task.explained(whole.logits, head.calibration)

    def score(subsets: Iterable[Sequence[Word]], dropped: Iterable[Any] | None = None) -> Outputs:
        return score_rows(model, _variants(row, subsets, dropped))

    def margins(outputs: Outputs) -> Floats:
        return task.margins(outputs.logits, head.calibration)[:, list(explained)]

    if len(words) > _MOST_WORDS and np.any(whole.cut):
        words = _read_words(words, score)
    if len(words) > _MOST_WORDS:
        words = _telling_words(words, lambda subsets: margins(score(subsets)))
    dropped = _subsets(len(words))
    found = margins(score([words] * len(dropped), dropped))
    design = np.column_stack([np.ones(len(dropped)), ~dropped])
    weights = np.linalg.lstsq(design, found, rcond=None)[0][1:]
    weights[np.abs(weights) <= _ROUNDING * max(np.abs(weights).max(), _ROUNDING)] = 0

    items, sides = [], list(row.columns())
    for about, column in zip(explained.values(), weights.T, strict=True):
        order = np.argsort(-column, kind="stable")
        chosen = *order[column[order] > 0][:_SUPPORTING], *order[column[order] < 0][-_OPPOSING:]
        for at in chosen:
            word, weight = words[at], float(f"{column[at]:.4g}")
            item = {"start": word.start, "end": word.end, "text": word.text, "weight": weight}
            items.append(item | about | ({"side": sides[word.side]} if sides[1:] else {}))
    return sorted(items, key=lambda item: -item["weight"])


def split_words(text: str, side: int = 0) -> list[Word]:
    """Words, and symbols such as emoji. Chinese is split by jieba's dictionary."""
    spans: list[tuple[int, int]] = []
    for match in _WORD.finditer(text):
        if match["han"]:
            import rjieba

            spans += [
                (match.start() + a, match.start() + b) for _, a, b in rjieba.tokenize(match[0])
            ]
        elif not match["tag"] and (not match["mark"] or unicodedata.category(match[0])[0] == "S"):
            spans.append(match.span())
    return [
        Word(side, start, end, text[start:end], text[end:following][:_LONGEST_GAP])
        for (start, end), (following, _) in pairwise([*spans, (len(text), 0)])
    ]


def _variants(
    row: Inputs, subsets: Iterable[Sequence[Word]], dropped: Iterable[Any] | None
) -> Inputs:
    """A copy of the row for each subset, with only those words. Its other fields stay."""
    sides: list[list[str]] = [[] for _ in row.sides]
    masks = iter(() if dropped is None else dropped)
    for words in subsets:
        parts: list[list[str]] = [[] for _ in sides]
        for word, is_dropped in zip(words, next(masks, [False] * len(words)), strict=True):
            parts[word.side].append(word.gap.lstrip(" ") if is_dropped else word.text + word.gap)
        for side, own in zip(sides, parts, strict=True):
            side.append("".join(own).strip())
    texts: dict[str, Any] = dict(zip(("texts", "text_pairs"), sides, strict=False))
    return replace(row[[0] * len(sides[0])], **texts)


def _subsets(words: int) -> Any:
    """[subsets, words]: which words each leaves out. Each comes with its complement."""
    count = 2 * words + 8
    if 2**words <= 2 * count:
        return (np.arange(2**words)[:, None] >> np.arange(words) & 1).astype(bool)
    shares = (np.arange(count)[:, None] + 0.5) / count
    half = np.random.default_rng(0).random((count, words)) < shares
    return np.concatenate([half, ~half])


def _read_words(words: list[Word], score: Callable[[list[list[Word]]], Outputs]) -> list[Word]:
    """Of a text that is cut, drop the blocks without which the model gives the same scores."""
    while len(words) > _MOST_WORDS:
        edges = [*pairwise(np.linspace(0, len(words), _BLOCKS + 1).astype(int))]
        logits = score([words, *(words[:start] + words[end:] for start, end in edges)]).logits
        moves = np.abs(logits[1:] - logits[0]).max(axis=1)
        is_read = moves > _ROUNDING * moves.max()
        if is_read.all() or not is_read.any():
            break
        words = [word for at in np.flatnonzero(is_read) for word in words[slice(*edges[at])]]
    return words


def _telling_words(words: list[Word], margins: Callable[[list[list[Word]]], Floats]) -> list[Word]:
    """The passages that support the answer most by themselves, and the one that opposes it most."""
    sides = [[*own] for _, own in groupby(words, lambda word: word.side)]
    kept: list[Word] = []
    for side in sides:
        others = [word for other in sides if other is not side for word in other[:_MOST_WORDS]]
        room = max(_MOST_WORDS // len(sides), _MOST_WORDS - len(others))
        passages = _passages(side)
        found = margins([passage + others for passage in passages])
        best = np.argsort(-(found - found.mean(axis=0)).max(axis=1), kind="stable").tolist()
        for at in [best[-1], *best[:-1]]:
            if len(passages[at]) <= room:
                kept, room = kept + passages[at], room - len(passages[at])
    return sorted(kept)


def _passages(words: list[Word]) -> list[list[Word]]:
    """Runs of a few words, which end at punctuation where there is some."""
    passages: list[list[Word]] = [[]]
    for word in words:
        size = len(passages[-1])
        if size == _PASSAGE_WORDS or (size >= _PASSAGE_WORDS // 3 and passages[-1][-1].gap.strip()):
            passages.append([])
        passages[-1].append(word)
    return passages
