"""Hand out texts and take answers at once, while the model refits on another thread."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from padless.studies.labelling.journal import Journal
from padless.studies.labelling.picking import pick
from padless.studies.labelling.project import Answer
from padless.studies.labelling.review import Labelled, Review, predict, review
from padless.tasks.base import Mask

# Texts are picked a round at a time, which keeps them varied and keeps the share of random ones.
_ROUND, _FEWEST_WAITING = 20, 8
# A browser lets a hidden tab ask for news only once a minute.
_SILENT_SECONDS, _RELOAD_SECONDS = 150, 3


@dataclass
class _Pick:
    row: int
    is_chosen: bool
    kept_until: float = field(default_factory=lambda: time.monotonic() + _SILENT_SECONDS)
    """For a text that a tab shows: when another tab may have it."""


class Labeller:
    """One thread calls `work`. The others call the rest, inside `visit`."""

    def __init__(self, journal: Journal, seed: int = 0) -> None:
        self.journal, self.project = journal, journal.project
        self.review: Review | None = None
        self.reviewed_labels: tuple[str, ...] = ()
        self.problems: dict[str, str] = {}
        """Why the last refit or review failed."""
        self._changed = threading.Condition()
        self._closed = False
        self._waiting: deque[_Pick] = deque()
        self._shown: dict[str, _Pick] = {}  # by tab
        self._seed, self._random = seed, np.random.default_rng(seed)
        self._round = self.project.round
        self._reviewed: Labelled | None = None
        self._refit()

    @contextmanager
    def visit(self, tab: str) -> Iterator[None]:
        with self._changed:
            self.journal.catch_up()
            now = time.monotonic()
            for other, shown in list(self._shown.items()):
                if other == tab:
                    shown.kept_until = now + _SILENT_SECONDS
                elif now > shown.kept_until:
                    self._waiting.append(self._shown.pop(other))
            yield
            self._changed.notify_all()

    def next(self, tab: str) -> int | None:
        """The tab's text, which stays the same until it is answered or skipped."""
        shown = self._shown.pop(tab, None)
        taken = self._taken()
        if not shown or taken[shown.row]:
            if not (shown := self._first_waiting(taken) or self._draw(taken)):
                return None
            self.journal.show(shown.row)
        self._shown[tab] = _Pick(shown.row, shown.is_chosen)
        return shown.row

    def answer(self, tab: str, row: int, labels: Sequence[str]) -> None:
        if earlier := self.project.answers.get(row):
            answer = Answer(tuple(labels), earlier.round, earlier.is_chosen)
        else:
            sizes = Counter(one.round for one in self.project.answers.values())
            self._round += sizes[self._round] >= _ROUND
            answer = Answer(tuple(labels), self._round, self._is_chosen(row))
        self.journal.answer(tab, row, answer)

    def skip(self, tab: str, row: int) -> None:
        self.journal.skip(tab, row, self._is_chosen(row))

    def undo(self, tab: str) -> int | None:
        """Take back the tab's last answer or skip, and return the text to show."""
        undone = self.journal.last(tab)
        if undone:
            self.journal.undo(tab)
        if not undone or (row := self.project.find(undone.key)) is None:
            return self.next(tab)
        if row not in self.project.answers:
            if shown := self._shown.get(tab):
                self._waiting.appendleft(shown)
            self._shown[tab] = _Pick(row, undone.is_chosen)
        return row

    def leave(self, tab: str) -> None:
        """The tab closes, or reloads."""
        if shown := self._shown.get(tab):
            shown.kept_until = time.monotonic() + _RELOAD_SECONDS

    def probabilities(self, row: int) -> dict[str, float]:
        """By label, as of the last fit."""
        return dict(zip(self._fitted.task.labels, self._probabilities[row].tolist(), strict=True))

    def work(self) -> None:
        """A review takes seconds, so it has a thread of its own and holds up no picks."""
        with ThreadPoolExecutor(1, "review") as pool:
            pool.submit(self._repeat, self._review, lambda: self._fitted is not self._reviewed)
            try:
                self._repeat(self._refit, lambda: self._fitted_at != self.journal.changes)
            finally:
                self.close()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def abandon(self) -> None:
        """No request waits for the model."""

    def _repeat(self, step: Callable[[], None], is_due: Callable[[], bool]) -> None:
        while True:
            with self._changed:
                # With a time limit, since Windows cannot interrupt a wait without one.
                is_wanted = self._changed.wait_for(lambda: self._closed or is_due(), 1)
            if self._closed:
                return
            try:
                if is_wanted:
                    step()
                    self.problems.pop(step.__name__, None)
            except Exception as error:
                logging.getLogger("uvicorn.error").exception("The model failed to refit.")
                self.problems[step.__name__] = f"{type(error).__name__}: {error}"

    def _refit(self) -> None:
        self._fitted_at = self.journal.changes
        self.project.name_vectors()
        with self._changed:
            labelled, excluded = self.project.labelled(), self._taken()
            excluded[[*(one.row for one in self._waiting), *self.journal.shown_elsewhere]] = True
            is_short = len(self._waiting) <= _FEWEST_WAITING
        probabilities = predict(labelled)
        with self._changed:
            self._fitted: Labelled = labelled
            self._probabilities = probabilities
            self._changed.notify_all()
        if is_short:
            picks = pick(labelled, probabilities, _ROUND, excluded, self._seed)
            with self._changed:
                self._waiting += [_Pick(row, not is_random) for row, is_random in picks]

    def _review(self) -> None:
        began, self._reviewed = time.monotonic(), (labelled := self._fitted)
        found = review(labelled)
        with self._changed:
            self.review, self.reviewed_labels = found, labelled.task.labels
            # Rest as long as it took, which leaves time for the refits.
            self._changed.wait_for(lambda: self._closed, time.monotonic() - began)

    def _taken(self) -> Mask:
        taken = np.zeros(len(self.project), dtype=bool)
        shown = (one.row for one in self._shown.values())
        taken[[*self.project.answers, *self.journal.skipped, *shown]] = True
        return taken

    def _first_waiting(self, taken: Mask) -> _Pick | None:
        while self._waiting:
            first = self._waiting.popleft()
            if not taken[first.row] and first.row not in self.journal.shown_elsewhere:
                return first
        return None

    def _draw(self, taken: Mask) -> _Pick | None:
        """A random text, if the answers outrun the model.

        Near-duplicates, and texts that another process may be showing, are left for the end.
        """
        near = self._fitted.near_keys
        avoided = [*np.flatnonzero(taken), *self.journal.shown_elsewhere]
        fresh = np.flatnonzero(~np.isin(near, near[avoided]))
        rows = fresh if len(fresh) else np.flatnonzero(~taken)
        return _Pick(int(self._random.choice(rows)), not len(fresh)) if len(rows) else None

    def _is_chosen(self, row: int) -> bool:
        """A text that was not handed out, as after a restart, must not count as a random one."""
        return next((one.is_chosen for one in self._shown.values() if one.row == row), True)
