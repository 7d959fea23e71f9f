"""The weights of a blend, and the parts that need no framework."""

import numpy as np
import pytest

from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.fitting.blend_weights import choose_weights
from padless.fitting.long_texts import cutting_is_as_good
from padless.models.blend import widened
from padless.models.neighbours import Neighbours
from padless.models.similarity import pair_features
from padless.tasks import get_task
from toy import WORDS, reviews

CLASSES = get_task("single-label", ("a", "b", "c"))


def evidence(targets, strength, seed):
    """The exact logits of an observer who sees the class through noise."""
    noise = np.random.default_rng(seed).normal(size=(len(targets), 3))
    return strength * (strength * np.eye(3)[targets] + noise)


def test_independent_evidence_is_summed_and_noise_or_a_copy_is_left_out():
    targets = np.arange(3000) % 3
    first, second, noise = (evidence(targets, *how) for how in ((1, 0), (1.3, 1), (1, 2)))
    parts = [first, 4 * second, np.random.default_rng(3).permutation(noise)]
    assert choose_weights(parts, targets, CLASSES).parts == pytest.approx([1, 0.25, 0], rel=0.15)
    assert np.count_nonzero(choose_weights([first, first + 1e-3], targets, CLASSES).parts) == 1
    assert choose_weights(parts[::-1], targets, CLASSES).parts[0] == 0


@pytest.mark.parametrize("unit", [1e-4, 1e7])
def test_regressors_of_any_unit_get_the_weights_of_least_squares(unit):
    random = np.random.default_rng(0)
    targets = unit * (100 + random.normal(size=2000))
    parts = [
        (targets + unit * random.normal(shift, size, 2000))[:, None]
        for shift, size in ((1, 0.5), (0, 1))
    ]
    found = choose_weights(parts, targets, get_task("regression"))
    best = np.linalg.lstsq(np.hstack([*parts, np.full((2000, 1), unit)]), targets, rcond=None)[0]
    assert found.parts == pytest.approx(best[:2], abs=0.02)
    assert np.mean(found.applied(parts)[:, 0] - targets) == pytest.approx(0, abs=0.01 * unit)


def test_class_weights_move_the_answers_of_parts_that_ignored_them():
    targets = np.arange(3000) % 3
    parts = [evidence(targets, 1, seed) for seed in (0, 1)]
    bias = choose_weights(parts, targets, CLASSES, np.array([0.3, 0.3, 2.4])).bias
    assert bias[2] - bias[0] == pytest.approx(np.log(8), abs=0.25)


def test_an_earlier_part_neither_favours_nor_opposes_a_new_label():
    logits = np.array([[2.0, -1.0]])
    assert widened(logits, CLASSES).tolist() == [[2, -1, 2]]
    assert widened(logits, get_task("multi-label", CLASSES.labels)).tolist() == [[2, -1, 0]]


def test_neighbours_find_a_label_that_lies_on_both_sides_of_another():
    stored = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]], np.float16)
    votes = Neighbours(stored, np.array([0, 0, 1, 1]), 2).of_vectors(stored * 3 + 0.2)
    assert votes.argmax(axis=1).tolist() == [0, 0, 1, 1]


def test_the_overlap_of_a_pair_counts_words_in_english_and_characters_in_chinese():
    pairs = Inputs(["The cat sat", "今天很冷", "", "a 12"], ["the cat", "今天很热", "", "a 13"])
    features = pair_features(pairs, [np.eye(4), np.eye(4)[[0, 0, 2, 3]]])
    assert features[:3, :2] == pytest.approx(np.array([[2.5 / 3.5, 1], [3.5 / 4.5] * 2, [1, 1]]))
    assert features[3, 9] == 1 / 3 and features[:, -1].tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(("signal", "is_as_good"), [("first", True), ("last", False), ("", False)])
def test_cutting_is_as_good_only_where_the_start_is_shown_to_tell_all(signal, is_as_good):
    random, telling = np.random.default_rng(0), [text for text, _ in reviews(200)]
    noise = [[" ".join(random.choice(WORDS, 12)) for _ in telling] for _ in range(2)]
    starts, ends = {"first": (telling, noise[1]), "last": (noise[0], telling), "": noise}[signal]
    whole = Inputs([f"{start} {end}" for start, end in zip(starts, ends, strict=True)])
    rows, task = Examples(whole, np.arange(200) % 2), get_task("single-label", ("bad", "good"))
    assert cutting_is_as_good(rows, Inputs(starts), task, 0) is is_as_good
