import json
import random

import numpy as np
import pytest

from padless import UserError
from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.language import detect_language
from padless.data.options import ReadOptions
from padless.data.schema import Schema
from padless.data.splits import load_splits

OPTIONS = ReadOptions()
ROWS = [(f"remark {n}", "common" if n % 5 else "rare") for n in range(500)]


def test_the_split_is_stratified_and_loses_nothing():
    splits = load_splits(ROWS, OPTIONS, valid_fraction=0.2)
    assert np.bincount(splits.valid.targets).tolist() == [80, 20]
    assert sorted(splits.train.texts + splits.valid.texts) == sorted(text for text, _ in ROWS)


def test_the_split_follows_the_seed_and_not_the_order_of_rows():
    def held(rows, seed):
        return set(load_splits(rows, OPTIONS, seed=seed).valid.texts)

    assert held(ROWS, 1) == held(ROWS[::-1], 1)
    assert len(held(ROWS, 1) & held(ROWS, 2)) < 20


@pytest.mark.parametrize("task", ["single-label", "multi-label", "regression"])
def test_repeats_stay_on_one_side_and_every_label_stays_in_training(task):
    for seed in range(25):
        rng = random.Random(seed)
        label = {
            "single-label": lambda rng=rng: f"c{int(rng.expovariate(0.3))}",
            "multi-label": lambda rng=rng: [f"c{int(rng.expovariate(0.2))}" for _ in range(2)],
            "regression": rng.random,
        }[task]
        rows = [(f"remark {rng.randrange(60)}", label()) for _ in range(100)]
        splits = load_splits(rows, ReadOptions(task=task), valid_fraction=0.3, seed=seed)
        assert not set(splits.train.texts) & set(splits.valid.texts)
        assert 15 <= len(splits.valid) <= 45
        if task == "single-label":
            assert len(set(splits.train.targets)) == len(splits.schema.labels)
        elif task == "multi-label":
            assert splits.train.targets.any(axis=0).all()


def test_too_few_rows_to_hold_any_out():
    splits = load_splits([("good", "a"), ("bad", "b")], OPTIONS)
    assert (len(splits.train), splits.valid) == (2, None)
    assert "too few rows" in splits.warnings[-1]


def test_valid_none_trains_on_every_row():
    splits = load_splits(ROWS, OPTIONS, valid="none")
    assert (len(splits.train), splits.valid) == (500, None)


def test_validation_labels_take_the_indexes_of_training():
    splits = load_splits(ROWS, OPTIONS, valid=[("new", "RARE"), ("remark 3", "rare")])
    assert splits.valid.targets.tolist() == [1, 1]
    assert splits.valid.seen_in(splits.train).tolist() == [False, True]


def test_a_label_that_training_lacks_is_refused():
    with pytest.raises(UserError, match=r"lacks: 'odd' \(row 2\)"):
        load_splits(ROWS, OPTIONS, valid=[("a", "rare"), ("b", "odd")])


def test_validation_lists_are_split_as_those_of_training():
    train = [("a", "x/y"), ("b", "x"), ("c", "y")]
    assert load_splits(train, OPTIONS, valid=[("d", "y/x")]).valid.targets.tolist() == [[1, 1]]


def test_a_fingerprint_is_of_the_content(save):
    def fingerprint(source):
        return load_splits(source, OPTIONS, valid="none").train.fingerprint()

    assert fingerprint(save("a.tsv", map("\t".join, ROWS))) == fingerprint(ROWS)
    changes = [ROWS[::-1], [("remark 0", "common"), *ROWS[1:]], [("other", "rare"), *ROWS[1:]]]
    assert len({fingerprint(rows) for rows in (ROWS, *changes)}) == 4


def test_keys_never_change_since_runs_store_them():
    assert Examples(Inputs(["好"]), np.zeros(1)).keys().tolist() == [18257586024447239725]
    first, second = Examples(Inputs(["ab", "a"], ["c", "bc"]), np.zeros(2)).keys()
    assert first != second


def test_a_schema_survives_json():
    schema = load_splits(ROWS, OPTIONS).schema
    assert Schema.from_dict(json.loads(json.dumps(schema.to_dict())) | {"later": 1}) == schema


@pytest.mark.parametrize(
    ("train", "valid"),
    [
        (["0", "1", "1"], ["0", "1", "1", "1"]),
        (["0", "0", "1"], ["0", "1", "1"]),
        (["a", "a", "b", "c"], ["b", "b"]),
        ([["a"], ["a", "b"], ["c"]], [["a", "b"], ["b"], []]),
        ([0.5, 1.5, 4.0], [1.0, 2.5]),
    ],
)
def test_the_baseline_agrees_with_the_metrics_of_a_constant_answer(train, valid):
    def rows(labels):
        return [(f"remark {n}", label) for n, label in enumerate(labels)]

    splits = load_splits(rows(train), OPTIONS, valid=rows(valid))
    schema, task = splits.schema, splits.schema.task_type
    answer, metrics = task.constant_answer(
        splits.train.compact_targets, splits.valid.compact_targets
    )
    if schema.task == "single-label":
        assert answer == max(train, key=train.count)
        answer = schema.labels.index(answer)
    elif schema.task == "multi-label":
        answer = [label in answer for label in schema.labels]
    reference = task.metrics(np.array([answer] * len(valid)), splits.valid.targets)
    assert metrics == pytest.approx({k: v for k, v in reference.items() if v == v})


def test_languages(english, chinese):
    assert detect_language(english) == "english"
    assert detect_language([*chinese, "iPhone 15 Pro 很好用"]) == "chinese"
    for text in (
        "Das Zimmer ist sehr sauber und nicht laut",
        "部屋はとてもきれいでした",
        "Очень чисто",
    ):
        assert detect_language([text] * 3) == "other"
