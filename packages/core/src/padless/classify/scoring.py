"""A trained classifier, as the core sees it: texts in, scores out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from padless.classify.familiarity import Familiarity
from padless.classify.head import Head, Prediction, Scores
from padless.data.examples import Examples
from padless.errors import UserError
from padless.notices import warn

CHUNK_ROWS = 1024


class Scorer(Protocol):
    """One that has vectors, or cuts texts, also has `outputs`: the same call, for `Outputs`."""

    def logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Scores:
        """Raw scores, [rows, outputs], in order. A row's never depend on the other rows."""


@dataclass(frozen=True)
class Outputs:
    logits: Scores
    vectors: Scores | None = None
    """What the last layer read, [rows, size]."""
    cut: int = 0
    """How many of the texts were longer than the model reads."""


@dataclass(frozen=True)
class Predictor:
    head: Head
    scorer: Scorer
    familiarity: Familiarity | None = None
    tally: Counter[str] = field(default_factory=Counter, compare=False)
    """How many `texts` it has read so far, and how many of them were `cut`."""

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
            outputs = _outputs(self.scorer, [_clean(texts[row]) for row in rows], pairs)
            self.tally.update(texts=len(rows), cut=outputs.cut)
            for row, prediction in zip(rows, self.head.predictions(outputs.logits), strict=True):
                found[row] = prediction
            if self.familiarity and outputs.vectors is not None:
                shares = self.familiarity.of(outputs.vectors).tolist()
                for row, share in zip(rows, shares, strict=True):
                    found[row] = replace(found[row], familiarity=share)
        return found

    @contextmanager
    def warning_of_cuts(self) -> Iterator[None]:
        before = self.tally.copy()
        yield
        since = self.tally - before
        warn_of_cuts(since["cut"], since["texts"], self.head)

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
    return outputs_of(scorer, examples, advance).logits


def outputs_of(
    scorer: Scorer,
    examples: Examples,
    advance: Callable[[int], None] | None = None,
    with_vectors: bool = False,
) -> Outputs:
    logits, vectors, cut = [], [], 0
    for start in range(0, len(examples), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        pairs = examples.text_pairs and examples.text_pairs[rows]
        part = _outputs(scorer, examples.texts[rows], pairs)
        logits.append(part.logits)
        vectors += [part.vectors] if with_vectors and part.vectors is not None else []
        cut += part.cut
        if advance:
            advance(len(part.logits))
    joined = np.concatenate(vectors) if vectors else None
    return Outputs(np.concatenate(logits).astype(np.float64), joined, cut)


def warn_of_cuts(cut: int, texts: int, head: Head) -> None:
    if cut:
        cure = "a higher --max-length" if head.schema.pairs else "--long-texts windows"
        warn(
            f"{cut:,} of {texts:,} texts are longer than the model reads, and were cut. To read "
            f"them whole, train with {cure}."
        )


def _outputs(scorer: Scorer, texts: Sequence[str], text_pairs: Sequence[str] | None) -> Outputs:
    if hasattr(scorer, "outputs"):
        found: Outputs = scorer.outputs(texts, text_pairs)
        return found
    return Outputs(scorer.logits(texts, text_pairs))


def _clean(text: str) -> str:
    """JSON and command lines can carry half a surrogate pair, which tokenizers refuse."""
    return text.encode(errors="replace").decode()
