"""Test accuracy against the number of labels, with the true labels in place of a person.

    uv run --package hf_trainer --with small-text python benchmarks/labelling.py DATA [--plot FILE]

DATA holds the data sets in the folders that docs/benchmarks.md lists. Every method reads the same
frozen vectors, from the encoder that `hf-trainer label` chooses.
"""

import argparse
from dataclasses import replace
from html import escape
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from hf_trainer.labelling import text_encoder
from hf_trainer.settings import Settings
from padless.data.label_names import name_texts
from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.fitting.few_labels import fit_with_hints
from padless.notices import silenced
from padless.studies.labelling.cache import cached_vectors
from padless.studies.labelling.picking import pick
from padless.studies.labelling.review import Labelled, predict, review

# The data, the most texts to choose from, the labels in a round, and names for coded labels.
SETS = {
    "Banking77": ("banking77", None, 77, None),
    "csl_fields": ("csl_fields", 3000, 26, None),
    "SIB-200": ("sib200/eng_Latn", None, 14, None),
    "Yelp": ("uci_sentences/yelp_labelled.txt", 500, 10, ("negative", "positive")),
}
ROUNDS = 5
COLOURS = {
    "Padless": "#2563eb",
    "Padless, random rows": "#93b4f5",
    "small-text": "#d97706",
    "Random rows": "#6b7280",
}


class Job:
    def __init__(self, folder, name):
        data, most, self.step, words = SETS[name]
        splits = load_splits(folder / data, ReadOptions(), valid="none")
        order = np.random.default_rng(0).permutation(len(splits.train))
        pool = splits.train.take(order[:most])
        test = splits.test or splits.train.take(order[most:])
        encoder = text_encoder(
            Settings(), replace(splits, train=pool.take([]), unlabelled=pool.inputs)
        )
        texts = pool.texts, test.texts, words or name_texts(splits.schema.labels, {})
        vectors, tested, names = (cached_vectors(encoder, some) for some in texts)
        centre = vectors.mean(axis=0)
        self.tested = (tested - centre) / np.linalg.norm(vectors - centre, axis=1).mean()
        self.truth, self.test_truth, none = pool.targets, test.targets, np.empty(0, np.int64)
        task = splits.schema.task_type
        self.start = Labelled(vectors, names, task, pool.near_keys(), none, none, none > 0)
        self.vectors = self.start.standardised[0]

    def labelled(self, rows, is_chosen):
        rows, is_chosen = np.array(rows, np.int64), np.array(is_chosen, bool)
        return replace(self.start, rows=rows, targets=self.truth[rows], is_chosen=is_chosen)

    def accuracy(self, answers):
        return float(np.mean(answers == self.test_truth))

    def padless_accuracy(self, labelled):
        rows = self.vectors[labelled.rows]
        weights, bias = fit_with_hints(rows, labelled.targets, labelled.task, labelled.hints)
        return self.accuracy((self.tested @ weights.T + bias).argmax(axis=1))

    def random_order(self, seed):
        return np.random.default_rng(seed).permutation(len(self.truth))

    def padless(self, seed):
        rows, is_chosen, labelled = [], [], self.start
        yield self.padless_accuracy(labelled)
        for _ in range(ROUNDS):
            for row, is_random in pick(labelled, predict(labelled), self.step, seed=seed):
                rows.append(row)
                is_chosen.append(not is_random)
            yield self.padless_accuracy(labelled := self.labelled(rows, is_chosen))
        self.estimates.append(review(labelled).curve[-1].score)

    def padless_on_random_rows(self, seed):
        for number in range(ROUNDS + 1):
            rows = self.random_order(seed)[: number * self.step]
            yield self.padless_accuracy(self.labelled(rows, rows < 0))

    def random_rows(self, seed):
        yield np.nan
        for number in range(1, ROUNDS + 1):
            rows = self.random_order(seed)[: number * self.step]
            model = LogisticRegression(C=10).fit(self.vectors[rows], self.truth[rows])
            yield self.accuracy(model.predict(self.tested))

    def small_text(self, seed):
        """Breaking ties, from a balanced first round. That needs true labels, which favours it."""
        import small_text as st

        np.random.seed(seed)
        classes = np.arange(self.start.task.outputs)
        data = st.SklearnDataset(self.vectors, self.truth, target_labels=classes)
        factory = st.SklearnClassifierFactory(LogisticRegression(C=10), len(classes))
        learner = st.PoolBasedActiveLearner(factory, st.BreakingTies(), data)
        first = st.random_initialization_balanced(self.truth, n_samples=self.step)
        learner.initialize_data(first, self.truth[first])
        yield np.nan
        for _ in range(ROUNDS):
            yield self.accuracy(learner.classifier.model.predict(self.tested))
            learner.update(self.truth[learner.query(num_samples=self.step)])

    def run(self, draws):
        self.estimates = []
        methods = self.padless, self.padless_on_random_rows, self.small_text, self.random_rows
        curves = {
            name: np.mean([[*method(seed)] for seed in range(draws)], axis=0).tolist()
            for name, method in zip(COLOURS, methods, strict=True)
        }
        return {"step": self.step, "curves": curves, "estimate": float(np.mean(self.estimates))}


def plot(results):
    width, height, shapes = 230, 180, []
    for at, (name, found) in enumerate(results.items()):
        left, values = 40 + at * width, np.array([*found["curves"].values()])
        low, high = np.floor(np.nanmin(values) * 10) / 10, np.ceil(np.nanmax(values) * 10) / 10
        xs = left + np.arange(ROUNDS + 1) * (width - 55) / ROUNDS
        shapes.append(f'<text x="{left}" y="20" font-weight="bold">{escape(name)}</text>')
        for tick in np.arange(low, high + 0.01, 0.1):
            y = 32 + height * (high - tick) / (high - low)
            shapes.append(f'<path d="M{left} {y:.0f}H{xs[-1]:.0f}" stroke="#e5e7eb"/>')
            shapes.append(
                f'<text x="{left - 4}" y="{y + 4:.0f}" text-anchor="end">{tick:.0%}</text>'
            )
        for number, x in enumerate(xs):
            labels = number * found["step"]
            shapes.append(
                f'<text x="{x:.0f}" y="{height + 50}" text-anchor="middle">{labels}</text>'
            )
        for colour, ys in zip(
            COLOURS.values(), 32 + height * (high - values) / (high - low), strict=True
        ):
            points = " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(xs, ys, strict=True) if y == y)
            shapes.append(
                f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>'
            )
    shapes.append(f'<text x="40" y="{height + 76}">Test accuracy by labelled rows:</text>')
    for at, (name, colour) in enumerate(COLOURS.items()):
        shapes.append(
            f'<path d="M{250 + 170 * at} {height + 72}h18" stroke="{colour}" stroke-width="3"/>'
        )
        shapes.append(f'<text x="{274 + 170 * at}" y="{height + 76}">{name}</text>')
    size = f'width="{max(len(results), 4) * width + 10}" height="{height + 90}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=[*SETS])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="write the curves to this SVG file")
    options, results = parser.parse_args(), {}
    for name in options.sets:
        with silenced():
            found = results[name] = Job(options.data, name).run(options.draws)
        print(f"{name}, with {[found['step'] * n for n in range(ROUNDS + 1)]} labels")
        for method, curve in found["curves"].items():
            print(f"  {method:22}", *(f"{100 * value:5.1f}" for value in curve))
        print(f"  Padless's own estimate of its last score: {found['estimate']:.1%}", flush=True)
    if options.plot:
        options.plot.write_text(plot(results))


if __name__ == "__main__":
    main()
