"""A trained classifier, as the core sees it: texts in, scores out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from padless.classify.head import Head, Prediction, Scores
from padless.data.examples import Examples
from padless.errors import UserError

CHUNK_ROWS = 1024


class Scorer(Protocol):
    def logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Scores:
        """Raw scores, [rows, outputs], in order. A row's never depend on the other rows."""


@dataclass(frozen=True)
class Predictor:
    head: Head
    scorer: Scorer

    def predict(
        self, texts: Sequence[str], text_pairs: Sequence[str] | None = None
    ) -> list[Prediction]:
        """One prediction for each text. An empty text gets an empty one."""
        self.check(texts, text_pairs)
        rows = [
            row
            for row, text in enumerate(texts)
            if text.strip() and (text_pairs is None or text_pairs[row].strip())
        ]
        found = [Prediction(None)] * len(texts)
        if rows:
            pairs = None if text_pairs is None else [_clean(text_pairs[row]) for row in rows]
            logits = self.scorer.logits([_clean(texts[row]) for row in rows], pairs)
            for row, prediction in zip(rows, self.head.predictions(logits), strict=True):
                found[row] = prediction
        return found

    def check(self, texts: Sequence[str], text_pairs: Sequence[str] | None) -> None:
        if self.head.schema.pairs and len(text_pairs or ()) != len(texts):
            raise UserError(
                f"This model reads pairs of texts, and got {len(texts)} first and "
                f"{len(text_pairs or ())} second ones. Give each text its pair "
                "(--text-pair, or `text_pairs`)."
            )
        if text_pairs is not None and not self.head.schema.pairs:
            raise UserError("This model reads single texts. Leave out --text-pair or `text_pairs`.")


def score(
    scorer: Scorer, examples: Examples, advance: Callable[[int], None] | None = None
) -> Scores:
    parts = []
    for start in range(0, len(examples), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        pairs = examples.text_pairs and examples.text_pairs[rows]
        parts.append(scorer.logits(examples.texts[rows], pairs))
        if advance:
            advance(len(parts[-1]))
    return np.concatenate(parts).astype(np.float64)


def _clean(text: str) -> str:
    """JSON and command lines can carry half a surrogate pair, which tokenizers refuse."""
    return text.encode(errors="replace").decode()
