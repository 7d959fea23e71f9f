"""Labels in levels, and multi-label answers that obey what every training row does."""

import numpy as np
import pytest

from padless.models.policy import Policy
from padless.tasks import get_task
from padless.tasks.base import UNCALIBRATED, Calibration

TREE = get_task("single-label", ("a##x", "a##y", "b", "b##z##1"))
PATHS = get_task("multi-label", ("a", "a##x", "a##y", "b", "b##z"))


def levels(found):
    return [(level["prediction"], round(level["confidence"], 6)) for level in found.levels]


def test_a_level_has_the_probability_of_all_that_lies_under_it():
    logits = np.log([[0.5, 0.4, 0.05, 0.05], [0.1, 0.1, 0.3, 0.5], [0.4, 0.1, 0.2, 0.3]])
    first, second, third = TREE.predictions(logits, UNCALIBRATED)
    assert levels(first) == [("a", 0.9), ("a##x", 0.5), ("a##x", 0.5)]
    assert levels(second) == [("b", 0.8), ("b##z", 0.5), ("b##z##1", 0.5)]

    found = [Policy(min_confidence=0.7).apply(one) for one in (first, second, third)]
    assert [one.prediction for one in found] == ["a", "b", None]
    assert [one.abstained for one in found] == [False, False, True]
    assert [one.confidence for one in found] == pytest.approx([0.9, 0.8, 0.4])
    assert Policy(min_confidence=0.45).apply(first) == first


def test_labels_that_only_look_like_paths_are_no_tree():
    task = get_task("single-label", ("C##", "##", "F#"))
    assert task.predictions(np.eye(3), UNCALIBRATED)[0].levels is None
    assert task.metric_names == ["accuracy", "macro_f1", "mcc", "loss"]


def test_each_level_has_its_score():
    answers, targets = np.array([0, 1, 2, 3, 0]), np.array([0, 0, 3, 3, 2])
    found = TREE.metrics(answers, targets)
    assert [found[f"level_{n}_accuracy"] for n in (1, 2, 3)] == [0.8, 0.4, 0.4]
    assert [*found, "loss"] == TREE.metric_names
    weighted = TREE.weighted_metrics(answers, targets)(np.array([1.0, 3, 0, 0, 1]))[0]
    assert (weighted["level_1_accuracy"], weighted["level_2_accuracy"]) == (0.8, 0.2)

    found = PATHS.metrics(np.array([[1, 1, 0, 0, 0]]) > 0, np.array([[1.0, 0, 1, 1, 1]]))
    assert [found[f"level_{n}_micro_f1"] for n in (1, 2)] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("rows", "answers"),
    [
        ([[0, 1], [3]], [["a", "a##x"], ["b", "b##z"]]),
        ([[0, 1], []], [["a", "a##x"], []]),
        ([[1], [3]], [["a##x"], ["b##z"]]),
        ([], [["a", "a##x"], []]),
    ],
)
def test_answers_have_a_label_and_its_parents_if_every_training_row_did(rows, answers):
    rules = PATHS.with_rules(UNCALIBRATED, PATHS.targets(rows, np.arange(len(rows))))
    logits = np.array([[-1.0, 2, -3, -3, -3], [-5, -5, -5, -2, -1]])
    assert [one.prediction for one in PATHS.predictions(logits, rules)] == answers


def test_several_paths_fall_back_to_their_parents():
    logits = np.array([[5.0, 0.2, -0.2, -5, -5]])
    (found,) = PATHS.predictions(logits, Calibration(with_parents=True))
    assert levels(found) == [(["a"], 0.993307), (["a", "a##x"], 0.549834)]
    assert Policy(min_confidence=0.9).apply(found).prediction == ["a"]
