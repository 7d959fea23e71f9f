"""The names, places and other spans in each text.

A row's target is a sorted tuple of `(start, end, label index)` without overlaps, in code points.
Its logits are a table of its words, as `Words` describes. Both come in ragged arrays.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from padless.classify.head import Entity, Prediction, Value
from padless.classify.ragged import all_finite, ragged
from padless.errors import UserError
from padless.tasks.base import (
    UNCALIBRATED,
    Answered,
    Calibration,
    Floats,
    Integers,
    Mask,
    Measure,
    Metrics,
    Scores,
    Targets,
    Task,
)
from padless.tasks.calibration import calibration_error, reliability
from padless.tasks.entities.mistakes import KINDS, Span, find_mistakes, row_likelihoods
from padless.tasks.entities.tags import Decoded, Words, listed_spans, log_softmax

_LEANS = np.arange(-5, 2.1, 0.5)
# With fewer entities, the best lean would follow their noise.
_FEWEST_ENTITIES, _NOISE = 30, 0.05
_TEMPERATURES = np.geomspace(1 / 4, 4, 33)
_QUOTED_OF_A_KIND, _SURELY_OUTSIDE = 12, 0.99


class Entities(Task):
    cell, loss = "spans", "tag_cross_entropy"
    meaning, constant_name = "the labels mark parts of each text", "no entities"
    tags_words, baseline_name = True, "dictionary"
    report_notes: ClassVar[dict[str, str]] = {
        "calibration": "Each entity that the model found counts as one answer."
    }

    # Targets

    @property
    def outputs(self) -> int:
        return 2 * len(self.labels) + 1

    def targets(self, values: Sequence[Any], codes: Integers) -> Targets:
        return ragged(tuple(sorted(map(tuple, spans or ()))) for spans in values)[codes]

    def value(self, target: Any) -> Value:
        return [[start, end, self.labels[label]] for start, end, label in target]

    def as_outputs(self, targets: Targets) -> Floats:
        """[rows, labels]: whether the row has an entity with the label."""
        found = np.zeros((len(targets), len(self.labels)))
        found[self.label_pairs(targets)] = 1
        return found

    def label_pairs(self, targets: Targets) -> tuple[Integers, Integers]:
        """The row and the label of every entity, so that `label_counts` counts entities."""
        rows, spans = listed_spans(targets)
        return rows, spans[:, 2]

    def converted(self, targets: Targets, source: Task, places: Integers | None = None) -> Targets:
        """Convert another task's targets, leaving out labels that this task lacks."""
        new = range(len(source.labels)) if places is None else places.tolist()
        return ragged(
            tuple((start, end, new[at]) for start, end, at in spans if new[at] < len(self.labels))
            for spans in targets
        )

    def strata(self, targets: Targets) -> Integers:
        """Group each row by its rarest label, which a split loses most easily."""
        rarity = np.argsort(self.label_counts(targets), kind="stable").argsort()
        (rows, labels), strata = self.label_pairs(targets), np.full(len(targets), len(self.labels))
        np.minimum.at(strata, rows, rarity[labels])
        return strata

    # Training

    def losses(self, logits: Scores, targets: Targets) -> Scores:
        """The cross-entropy of each row's words together, in nats."""
        words = Words.of(logits)
        own = log_softmax(words.logits)[np.arange(len(words.rows)), words.true_tags(targets)]
        return np.bincount(words.rows, -own, len(targets)).astype(np.float64)

    def summed_loss(self, logits: Floats, wanted: Floats, label_weights: Any) -> NoReturn:
        raise TypeError("Entities have no loss on one vector a text. See `fit_tag_head`.")

    def fit_sparse(self, features: Any, targets: Targets) -> NoReturn:
        raise UserError("TF-IDF finds no entities. `padless baseline` trains a dictionary of them.")

    # Answers

    def fit_decision(
        self, calibration: Calibration, logits: Scores, targets: Targets, counts: Integers | None
    ) -> Calibration:
        """Fit the offset of `O` with the best F1, and then the temperature of the confidence.

        A model misses more names in new texts than in its training rows, and an offset below zero
        makes up for that.
        """
        from scipy.ndimage import gaussian_filter1d

        words, true = Words.of(logits), _keys(*listed_spans(targets))
        if len(true) < _FEWEST_ENTITIES:
            return calibration

        def decoded(lean: float) -> tuple[Decoded, Mask]:
            found = words.decode(lean)
            return found, np.isin(_keys(found.rows, found.spans), true)

        f1 = [2 * right.sum() / (len(right) + len(true)) for _, right in map(decoded, _LEANS)]
        # An offset has to gain more than chance could, and more still if it finds fewer entities.
        cost = np.maximum(-_LEANS, 2 * _LEANS) * _NOISE / len(true) ** 0.5
        curve = gaussian_filter1d(f1, 1.5, mode="nearest") - cost
        found, right = decoded(lean := float(_LEANS[curve.argmax()]))
        # Softened by one imagined mistake, as for the other tasks.
        wanted = np.abs(right - 1 / (len(right) + 2))

        def loss(temperature: float) -> float:
            sure = found.confidence(temperature).clip(1e-9, 1 - 1e-9)
            return float(-(wanted * np.log(sure) + (1 - wanted) * np.log1p(-sure)).sum())

        temperature = float(min(_TEMPERATURES, key=loss)) if len(right) else 1.0
        return replace(calibration, temperature=temperature, offsets=(lean,) if lean else None)

    def decide(self, logits: Scores, calibration: Calibration = UNCALIBRATED) -> Targets:
        found = _decoded(logits, calibration)
        return found.by_row(found.spans)

    def predictions(self, logits: Scores, calibration: Calibration) -> list[Prediction]:
        def entities(table: Floats) -> list[Entity]:
            lines = table.tolist()
            return [Entity(int(a), int(b), self.labels[int(at)], "", p) for a, b, at, p in lines]

        found = _decoded(logits, calibration)
        tables = np.column_stack([found.spans, found.confidence(calibration.temperature)])
        return [Prediction(None, entities=entities(table)) for table in found.by_row(tables)]

    def with_text(self, found: Prediction, text: str) -> Prediction:
        entities = [replace(one, text=text[one.start : one.end]) for one in found.entities or ()]
        return replace(found, entities=entities)

    def expected(self, logits: Scores, calibration: Calibration = UNCALIBRATED) -> Scores:
        """Each row's probabilities, [words, tags]."""
        return ragged(np.exp(log_softmax(row[:, 2:] / calibration.temperature)) for row in logits)

    def gaps(self, first: Scores, second: Scores) -> Scores:
        """A mean over the words that may be in an entity, so that a row's length plays no part."""

        def gap(ours: Floats, theirs: Floats) -> float:
            matters = np.minimum(ours[:, 0], theirs[:, 0]) < _SURELY_OUTSIDE
            return float(np.abs(ours - theirs)[matters].max(axis=1).sum() / max(matters.sum(), 1))

        return np.fromiter(map(gap, first, second), np.float64)

    # Scores

    @property
    def metric_names(self) -> list[str]:
        return ["f1", "precision", "recall", "loss"]

    def all_metrics(self, found: Answered) -> Metrics:
        """Every metric, and `loss`: the mean over the words."""
        if not all_finite(found.logits):
            return {"loss": float("nan")}
        words = max(sum(map(len, found.logits)), 1)
        loss = float(self.losses(found.logits, found.targets).sum()) / words
        return {"loss": loss} | self.metrics(found.answers, found.targets)

    def _metrics(self, answers: Targets, targets: Targets) -> Metrics:
        return self.weighted_metrics(answers, targets)(np.ones(len(targets)))[0]

    def weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        count = self._weighted_counts(answers, targets)

        @np.errstate(invalid="ignore")
        def measure(weights: Floats) -> tuple[Metrics, Floats]:
            hits, given, true = counts = count(weights)
            return _scores(*counts.sum(axis=1)), 2 * hits / (given + true)

        return measure

    def per_class(self, answers: Targets, targets: Targets) -> dict[str, Metrics]:
        """Precision, recall and F1 by label. `rows` counts the true entities."""
        counts = self._weighted_counts(answers, targets)(np.ones(len(targets))).T.tolist()
        return {
            label: _scores(*own) | {"rows": int(own[2])}
            for label, own in zip(self.labels, counts, strict=True)
        }

    def constant_answer(self, train: Targets, scored: Targets) -> tuple[Value, Metrics]:
        return [], _scores(0, 0, 0)

    def _weighted_counts(self, answers: Targets, targets: Targets) -> Callable[[Floats], Floats]:
        """From row weights to the right, the predicted and the true entities: [3, labels]."""
        given, true = listed_spans(answers), listed_spans(targets)
        right = np.isin(_keys(*given), _keys(*true))
        sides = (given[0][right], given[1][right]), given, true
        return lambda weights: np.array(
            [np.bincount(spans[:, 2], weights[rows], len(self.labels)) for rows, spans in sides]
        )

    # Mistakes

    def details(
        self,
        found: Answered,
        calibration: Calibration,
        unseen: Answered,
        chosen_on: Answered | None,
    ) -> dict[str, Any]:
        answers, targets = found.answers, found.targets
        counts = self._weighted_counts(answers, targets)(np.ones(len(targets))).T.tolist()
        kinds = Counter(one.kind for row in map(find_mistakes, targets, answers) for one in row)
        decoded = _decoded(found.logits, calibration)
        right = np.isin(_keys(decoded.rows, decoded.spans), _keys(*listed_spans(targets)))
        details: dict[str, Any] = {
            "wrong": int(self.differs(answers, targets).sum()),
            "classes": {
                label: {"missed": int(true - hits), "extra": int(given - hits)}
                for label, (hits, given, true) in zip(self.labels, counts, strict=True)
            },
            "mistake_kinds": {kind: kinds[kind] for kind in KINDS},
        }
        if len(right):
            stages = {"before": 1.0, "after": calibration.temperature}
            bins = {k: reliability([(decoded.confidence(t), right)]) for k, t in stages.items()}
            errors = {name: calibration_error(one) for name, one in bins.items()}
            details |= {"reliability": bins, "calibration_error": errors}
        return details

    def learned_strings(self, texts: Sequence[str], targets: Targets) -> Iterator[str]:
        for text, spans in zip(texts, targets, strict=True):
            yield from (_spelling(text, span) for span in spans)

    def novel_scores(
        self, texts: Sequence[str], found: Answered, is_known: Callable[[str], bool]
    ) -> Metrics | None:
        """The scores on the entities, true or predicted, whose words no training entity has."""
        answers, targets = (
            ragged(
                tuple(span for span in spans if not is_known(_spelling(text, span)))
                for text, spans in zip(texts, side, strict=True)
            )
            for side in (found.answers, found.targets)
        )
        count = sum(map(len, targets))
        return {"entities": count} | self.metrics(answers, targets) if count else None

    def quoted_mistakes(
        self, texts: Sequence[str], found: Answered, calibration: Calibration
    ) -> list[tuple[int, dict[str, Any]]]:
        """The surest mistakes of each kind, with each misread name once."""
        ranked, words = [], found.logits
        for row in np.flatnonzero(self.differs(found.answers, found.targets)).tolist():
            doubts = _doubts(words[row : row + 1], found.targets[row : row + 1], calibration)
            for one in find_mistakes(found.targets[row], found.answers[row]):
                (start, *_), *_ = spans = sorted(one.true + one.predicted)
                end = max(span[1] for span in spans)
                near = (words[row][:, 1] > start) & (words[row][:, 0] < end)
                ranked.append((float(doubts[near].max(initial=0)), row, texts[row][start:end], one))
        kept: dict[str, dict[str, tuple[int, dict[str, Any]]]] = {kind: {} for kind in KINDS}
        for sure, row, name, one in sorted(ranked, key=lambda entry: -entry[0]):
            if len(kept[one.kind]) < _QUOTED_OF_A_KIND:
                quote = one.quoted(texts[row], self.labels) | {"confidence": round(sure, 4)}
                kept[one.kind].setdefault(name, (row, quote))
        return [entry for kind in KINDS for entry in kept[kind].values()]

    def severity(self, found: Answered, calibration: Calibration) -> Scores:
        """How sure the model is that a row's least likely tag is wrong."""
        worst = np.zeros(len(found.targets))
        doubts = _doubts(found.logits, found.targets, calibration)
        np.maximum.at(worst, Words.of(found.logits).rows, doubts)
        return np.asarray(worst * self.differs(found.answers, found.targets))

    def label_likelihoods(
        self, logits: Scores, targets: Targets, temperature: float, confusion_log_odds: float
    ) -> tuple[Floats, Floats]:
        return row_likelihoods(Words.of(logits), targets, temperature)


def _decoded(logits: Scores, calibration: Calibration) -> Decoded:
    return Words.of(logits).decode(*calibration.offsets or ())


def _doubts(logits: Scores, targets: Targets, calibration: Calibration) -> Floats:
    """For each word, the probability that it has another tag than the target gives it."""
    words = Words.of(logits)
    logs = log_softmax(words.logits / calibration.temperature)
    return np.asarray(-np.expm1(logs[np.arange(len(logs)), words.true_tags(targets)]))


def _keys(rows: Integers, spans: Integers) -> Targets:
    """One value for each entity, which equal entities share."""
    return np.ascontiguousarray(np.column_stack([rows, spans])).view("V32").ravel()


def _spelling(text: str, span: Span) -> str:
    """An entity's words, after a mark that tells its hash from that of a whole row."""
    return "\1" + " ".join(text[span[0] : span[1]].casefold().split())


def _scores(hits: float, given: float, true: float) -> Metrics:
    shares = {"f1": (given + true) / 2, "precision": given, "recall": true}
    return {name: hits / count if count else 0.0 for name, count in shares.items()}
