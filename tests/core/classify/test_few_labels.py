"""The head from names and unlabelled texts, the picks and the estimate, on made-up vectors."""

from dataclasses import replace

import numpy as np
import pytest

from padless.fitting.few_labels import Hints, fit_with_hints
from padless.fitting.linear import fit_linear
from padless.studies.labelling import picking
from padless.studies.labelling.picking import pick
from padless.studies.labelling.review import Labelled, predict, review, suggest
from padless.tasks import get_task

SIZE = 32
NONE = np.empty(0, np.int64)


def project(classes=8, texts=800, noise=0.8, name_noise=1.0, topics=0.0, shares=None, seed=0):
    """Texts around a centre for each class. With `topics`, they cluster by something else too."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(classes, SIZE)) / 2
    truth = random.choice(classes, texts, p=shares)
    other = topics * random.normal(size=(4, SIZE))
    vectors = centres[truth] + noise * random.normal(size=(texts, SIZE))
    vectors += other[random.integers(4, size=texts)]
    names = centres + name_noise * random.normal(size=centres.shape) / 2
    task = get_task("single-label", tuple(map(str, range(classes))))
    keys = random.integers(2**62, size=texts).astype(np.uint64)
    return Labelled(vectors, names, task, keys, NONE, NONE, NONE > 0), truth


def with_rows(start, truth, rows, is_chosen=None):
    rows = np.array(rows, np.int64)
    chosen = rows < 0 if is_chosen is None else np.array(is_chosen)
    return replace(start, rows=rows, targets=truth[rows], is_chosen=chosen)


def accuracy(labelled, truth, hints=None):
    vectors = labelled.standardised[0]
    weights, bias = fit_with_hints(
        vectors[labelled.rows], labelled.targets, labelled.task, hints or labelled.hints
    )
    return np.mean((vectors @ weights.T + bias).argmax(axis=1) == truth)


def names_alone(labelled, truth):
    return np.mean((labelled.standardised[0] @ labelled.hints.directions.T).argmax(1) == truth)


def play(start, truth, rounds, count, seed=0):
    rows, chosen, labelled = [], [], start
    for _ in range(rounds):
        for row, is_random in pick(labelled, predict(labelled), count, seed=seed):
            rows.append(row)
            chosen.append(not is_random)
        labelled = with_rows(start, truth, rows, chosen)
    return labelled


def test_unlabelled_texts_improve_on_the_names_alone():
    start, truth = project()
    assert accuracy(start, truth) > names_alone(start, truth) + 0.1 > 0.6


@pytest.mark.parametrize("seed", range(5))
def test_unlabelled_texts_do_little_harm_where_they_cluster_by_something_else(seed):
    start, truth = project(classes=2, noise=0.5, name_noise=0.7, topics=1, seed=seed)
    assert accuracy(start, truth) > names_alone(start, truth) - 0.03


def test_names_help_few_rows_and_misleading_names_give_way_to_rows():
    start, truth = project()
    few, many = (with_rows(start, truth, range(count)) for count in (10, 120))

    def plain(labelled):
        vectors = labelled.standardised[0]
        weights, bias = fit_linear(vectors[labelled.rows], labelled.targets, labelled.task)
        return np.mean((vectors @ weights.T + bias).argmax(axis=1) == truth)

    names, nothing = start.hints.names, start.hints.unlabelled[:0]
    assert accuracy(few, truth, Hints(names, nothing)) > plain(few) + 0.15
    assert accuracy(many, truth, Hints(np.roll(names, 1, 0), nothing)) > plain(many) - 0.02


def test_a_code_with_no_row_is_never_the_answer_and_codes_alone_suggest_nothing():
    start, _ = project()
    one_code = replace(start, names=start.names * (np.arange(8) > 0)[:, None])
    assert set(predict(one_code).argmax(axis=1)) == set(range(1, 8))
    codes = replace(start, names=0 * start.names)
    assert suggest(codes, predict(codes), [0, 1]) == [None, None]
    assert len(pick(codes, predict(codes), 20)) == 20


def test_several_labels_a_text_are_learned_from_names():
    random = np.random.default_rng(0)
    centres, truth = random.normal(size=(5, SIZE)), random.random((600, 5)) < 0.3
    vectors = truth @ centres + random.normal(size=(600, SIZE))
    task = get_task("multi-label", tuple("abcde"))
    names, keys = centres + random.normal(size=centres.shape) / 2, np.arange(600, dtype=np.uint64)
    start = Labelled(vectors, names, task, keys, NONE, np.zeros((0, 5)), NONE > 0)
    scores = [
        task.metrics(task.likeliest(predict(labelled)), truth)["micro_f1"]
        for labelled in (start, play(start, truth.astype(np.float32), 3, 20))
    ]
    assert 0.75 < scores[0] < scores[1]


def test_picked_rows_find_rare_classes_sooner_than_random_ones():
    shares = [0.88, *[0.02] * 6]
    start, truth = project(classes=7, noise=0.4, shares=shares)
    start = replace(start, names=0 * start.names)
    assert set(play(start, truth, 2, 15).targets) == set(range(7))
    assert len(set(truth[:30])) < 6


def test_no_near_duplicate_is_picked_twice_and_the_texts_can_run_out():
    start, truth = project(texts=60)
    start = replace(start, near_keys=start.near_keys[np.arange(60) // 3])
    labelled, excluded = with_rows(start, truth, [0]), np.arange(60) == 3
    rows = [row for row, _ in pick(labelled, predict(labelled), 100, excluded)]
    assert sorted(row // 3 for row in rows) == [*range(2, 20)]


def test_the_lazy_search_picks_what_a_full_one_does():
    vectors = project(texts=80)[0].standardised[0]
    free, worth = np.arange(5, 80), np.random.default_rng(0).random(75)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    near, expected = np.exp((unit @ unit[free].T - 1) / picking._WIDTH), [*range(5)]
    for _ in range(12):
        gains = np.maximum(near[free] - near[expected].max(axis=0), 0) @ worth
        expected.append(int(free[gains.argmax()]))
    assert [*picking._covering(vectors, free, worth, np.arange(5))][:12] == expected[5:]


@pytest.mark.slow
def test_the_estimate_rests_on_random_rows_and_holds_the_true_score():
    gaps, on_chosen = [], []
    for seed in range(4):
        start, truth = project(texts=3000, noise=1.2, seed=seed)
        labelled = play(start, truth, 4, 75, seed)
        is_new = np.ones(3000, bool)
        is_new[labelled.rows] = False
        found, real = review(labelled), np.mean((predict(labelled).argmax(1) == truth)[is_new])
        assert found.scored_rows == 60 and [p.labels for p in found.curve] == [0, 37, 75, 150, 300]
        gaps.append(found.curve[-1].score - real)
        every = review(replace(labelled, is_chosen=labelled.rows < 0))
        on_chosen.append(every.curve[-1].score - real)
    assert abs(np.mean(gaps)) < 0.05 and np.mean(on_chosen) < -0.1


def test_the_review_says_when_to_stop_which_labels_need_rows_and_which_look_wrong():
    start, truth = project(noise=0.3)
    assert review(with_rows(start, truth, range(5))).advice == "too_few"
    assert review(with_rows(start, truth, range(200))).advice == "flat"
    hard, answers = project(classes=40, noise=0.7)
    assert (
        review(with_rows(replace(hard, names=0 * hard.names), answers, range(80))).advice == "pays"
    )
    wrong = np.where(np.arange(800) == np.flatnonzero(truth == 1)[0], 2, truth)
    found = review(with_rows(start, wrong, np.flatnonzero(truth < 7)[:150]))
    assert found.needy == [7] and found.doubted == [(np.flatnonzero(truth == 1)[0], "1")]
