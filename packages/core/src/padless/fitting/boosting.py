"""Gradient boosting on the cells of --extra-columns.

Each fold grows its own trees for each output. The held-out rows choose how many rounds are kept,
and the model is the mean of the folds, so nothing has to be tuned or fitted again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from padless.data.examples import Examples
from padless.data.holdout import FOLDS, assign_folds, out_of_fold, sample_rows
from padless.models.column_features import ColumnReader, mean_targets, read_cells
from padless.models.columns import Columns, Trees, with_means
from padless.notices import waiting
from padless.tasks.base import Floats, Integers, Mask, Scores, Task

_MOST_ROWS, _MOST_CELLS, _SCORED_ROWS = 50_000, 500_000, 2000
_MOST_OUTPUTS = 100
"""Rarer labels get no trees."""
_ROUNDS, _MOST_TREES = 100, 1000
_SUMMED_RATE, _HIGHEST_RATE = 10, 0.5
_FIELDS = ["feature_idx", "num_threshold", "missing_go_to_left", "left", "right", "value"]
_NODE = np.dtype([*zip(_FIELDS, ("i8", "f8", "?", "i8", "i8", "f8"), strict=True)])


@dataclass(frozen=True)
class Boosted:
    model: Columns
    logits: Scores | None
    """Each training row's, from the other folds. None if there are many rows."""
    prior: Floats
    """The logits of a model that knows only how common each label is."""
    has_learned: bool
    """Whether held-out rows show that it beats `prior`."""


@waiting("Training on the other columns")
def boost(train: Examples, task: Task, seed: int) -> Boosted:
    most = min(_MOST_ROWS, max(_SCORED_ROWS, _MOST_CELLS // task.outputs))
    rows = train.take(sample_rows(train, task, most, seed))
    cells, wanted = rows.inputs.extras or (), task.as_outputs(rows.targets)
    readers = [ColumnReader.fit(column) for column in zip(*cells, strict=True)]
    shared, codes = read_cells(readers, cells)
    sizes = [len(reader.categories) + 1 for reader in readers if len(reader.categories)]
    boosted, start = _outputs(wanted, task)
    grower = _Grower(shared, codes, sizes, wanted[:, boosted], task, seed)

    folds = assign_folds(rows, task, seed)
    if not folds.any():  # one text, or one group
        folds = np.arange(len(rows)) % FOLDS
    scored = np.random.default_rng(seed).permutation(len(rows)) < _SCORED_ROWS
    grown: list[list[Any]] = []
    staged = np.zeros((int(scored.sum()), grower.rounds, len(boosted)))
    for held in folds == np.unique(folds)[:, None]:
        grown.append(grower.grow(~held))
        features = grower.features(held & scored, grower.means(~held))
        staged[held[scored]] = _joined(grown[-1]).values(features).cumsum(axis=1)
    means = grower.means(np.ones(len(rows), dtype=bool))
    model = Columns(readers, means, _joined(grown[0]), boosted, start, task)

    def losses(sums: Floats) -> Scores:
        return task.losses(model.logits(sums), rows.targets[scored])

    best = int(np.argmin([losses(staged[:, at]).mean() for at in range(grower.rounds)]))
    trees = _joined([one for fold in grown for one in fold[: best + 1]])
    gains = losses(0 * staged[:, 0]) - losses(staged[:, best])
    return Boosted(
        replace(model, trees=replace(trees, value=trees.value / len(grown))),
        model.logits(staged[:, best]) if len(staged) == len(train) else None,
        model.logits(np.zeros((1, len(boosted))))[0],
        bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains))),
    )


def _outputs(wanted: Floats, task: Task) -> tuple[Integers, Floats]:
    """The outputs to boost, and the margin that each output starts from."""
    boosted = np.sort(np.argsort(-wanted.sum(axis=0), kind="stable")[:_MOST_OUTPUTS])
    if task.loss == "squared_error":
        return boosted, wanted.mean(axis=0)
    odds = np.log((wanted.sum(axis=0) + 0.5) / ((1 - wanted).sum(axis=0) + 0.5))
    if task.loss == "cross_entropy" and task.outputs == 2:
        return boosted[1:], odds * [0, 1]
    return boosted, odds


@dataclass(frozen=True)
class _Grower:
    shared: Floats
    codes: list[Integers]
    sizes: list[int]
    wanted: Floats
    """[rows, boosted outputs]"""
    task: Task
    seed: int

    @property
    def rounds(self) -> int:
        return min(_ROUNDS, _MOST_TREES // self.wanted.shape[1])

    def means(self, rows: Mask) -> list[Floats]:
        columns, prior = zip(self.codes, self.sizes, strict=True), self.wanted.mean(axis=0)
        return [mean_targets(own[rows], self.wanted[rows], size, prior) for own, size in columns]

    def features(self, rows: Mask, means: Sequence[Floats]) -> Floats:
        return with_means(self.shared[rows], [own[rows] for own in self.codes], means)

    def grow(self, rows: Mask) -> list[Any]:
        """For each round, the nodes of each output's tree."""
        import sklearn.ensemble  # noqa: F401 (it loads OpenMP, which the limit below must find)
        from threadpoolctl import threadpool_limits

        # A row's category must not tell its own target, so its mean comes from other rows.
        parts = np.where(rows, np.random.default_rng(self.seed).integers(FOLDS, size=len(rows)), -1)

        def encoded(held: Mask) -> Floats:
            part = parts == parts[rows][held][0]
            return self.features(part, self.means(rows & ~part))

        features, width = out_of_fold(parts[rows], encoded), self.shared.shape[1]
        features[:, np.isnan(features).all(axis=0)] = 0  # scikit-learn cannot bin those
        found, outputs = [], self.wanted.shape[1]
        with threadpool_limits(1, "openmp"):  # on such small trees, threads mostly wait
            for at in range(outputs):
                read = np.r_[:width, width + at : features.shape[1] : outputs]
                found.append(self._trees(features[:, read], self.wanted[rows, at], read))
        return [*zip(*found, strict=True)]

    def _trees(self, features: Scores, wanted: Floats, places: Integers) -> list[Any]:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        if not features.size or not np.ptp(wanted):
            return [np.zeros(1, _NODE)] * self.rounds
        is_number = self.task.loss == "squared_error"
        booster = (HistGradientBoostingRegressor if is_number else HistGradientBoostingClassifier)(
            learning_rate=min(_SUMMED_RATE / self.rounds, _HIGHEST_RATE),
            max_iter=self.rounds,
            max_leaf_nodes=int(np.clip(len(wanted) ** 0.5 / 7, 4, 31)),
            min_samples_leaf=int(np.clip(len(wanted) / 15 / self.wanted.shape[1], 2, 20)),
            l2_regularization=1.0,
            early_stopping=False,
            random_state=self.seed % 2**32,
        )
        booster.fit(features, wanted)
        # scikit-learn has no public way to the trees. A test compares them with its own answers.
        trees = [tree.nodes[_FIELDS].astype(_NODE) for (tree,) in booster._predictors]
        for nodes in trees:
            nodes["feature_idx"] = places[nodes["feature_idx"]]
        return trees


def _joined(rounds: Sequence[Sequence[Any]]) -> Trees:
    """One `Trees` of many. In scikit-learn's nodes, a leaf's children are 0."""
    trees = [tree for outputs in rounds for tree in outputs]
    nodes, sizes = np.concatenate(trees), np.array([*map(len, trees)])
    roots = sizes.cumsum() - sizes
    left, right = (
        np.where(nodes[side], nodes[side] + roots.repeat(sizes), np.arange(len(nodes)))
        for side in ("left", "right")
    )
    feature, threshold, missing_left, _, _, value = (nodes[name].copy() for name in _FIELDS)
    return Trees(
        roots.reshape(len(rounds), -1), feature, threshold, missing_left, left, right, value
    )
