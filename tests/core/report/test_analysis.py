import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score

from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.joining import concatenated
from padless.data.schema import Schema
from padless.fitting.analysis import analyse, grouped_rows, mistakes
from padless.fitting.judging import Judged
from padless.models.head import Head
from padless.report.classes import confusions, often_missed
from padless.runs.record import to_json
from padless.tasks import get_task
from padless.tasks.comparing import intervals

BINARY = Schema("single-label", ("no", "yes"), "no")
SCHEMAS = [
    BINARY,
    Schema("single-label", tuple("abcdefghijkl")),
    Schema("multi-label", tuple("abcd")),
    Schema("regression"),
]


def scored(schema, rows, seed=0):
    """Logits that know something of their targets, and the rows."""
    random = np.random.default_rng(seed)
    logits = random.normal(size=(rows, schema.outputs))
    if schema.task == "regression":
        targets = random.integers(5, size=rows).astype(float)
        logits = (logits + targets[:, None]).round(1)
    elif schema.task == "multi-label":
        targets = (random.random(logits.shape) < 0.3).astype(np.float32)
        logits += 2 * targets - 1
    else:
        targets = random.integers(schema.outputs, size=rows)
        logits[np.arange(rows), targets] += 1.5
    return logits, Examples(Inputs([f"text {seed} {row}" for row in range(rows)]), targets)


@pytest.mark.parametrize("schema", SCHEMAS)
def test_a_weighted_resample_scores_as_the_rows_repeated(schema):
    logits, rows = scored(schema, 30)
    answers = Head("any", "toy", schema).decide(logits)
    measure = schema.task_type.weighted_metrics(answers, rows.targets)
    for picked in np.random.default_rng(1).integers(30, size=(8, 30)):
        found, by_label = measure(np.bincount(picked, minlength=30).astype(float))
        assert found == pytest.approx(
            schema.task_type.metrics(answers[picked], rows.targets[picked])
        )
        if schema.labels:
            plain = f1_score(
                rows.targets[picked],
                answers[picked],
                labels=range(schema.outputs),
                average=None,
                zero_division=np.nan,
            )
            np.testing.assert_allclose(by_label, plain)


def test_the_bootstrap_is_as_wide_as_theory_says():
    errors = np.random.default_rng(0).normal(size=2000)
    low, high = intervals(errors, np.zeros(2000), get_task("regression"))[0]["mse"]
    assert (low + high) / 2 == pytest.approx(np.mean(errors**2), abs=0.01)
    assert high - low == pytest.approx(2 * 1.96 * np.std(errors**2) / 2000**0.5, rel=0.1)


def test_a_perfect_score_on_few_rows_is_not_called_certain():
    targets = np.arange(20) % 2
    found, by_label = intervals(targets, targets, BINARY.task_type)
    assert found == {"accuracy": pytest.approx((20 / (20 + 1.96**2), 1), abs=1e-4)}
    assert by_label == [None, None]


def judged(head, logits, rows, train):
    (found := Judged(head.schema.task_type, None)).add("test", rows, logits, rows.seen_in(train))
    return found


def test_the_confusion_matrix_has_the_truth_in_its_rows():
    head = Head("any", "toy", SCHEMAS[1])
    logits, rows = scored(head.schema, 300)
    details = analyse(judged(head, logits, rows, rows), "test", rows)
    plain = confusion_matrix(rows.targets, logits.argmax(axis=1))
    assert details["confusion"]["counts"] == plain.tolist()
    np.fill_diagonal(plain, 0)
    assert details["wrong"] == plain.sum()
    assert [one["missed"] for one in details["classes"].values()] == plain.sum(axis=1).tolist()
    assert [one["extra"] for one in details["classes"].values()] == plain.sum(axis=0).tolist()
    totals = [sum(way.count for way in ways) for ways in confusions(details).pairs]
    assert totals == sorted(np.triu(plain + plain.T).ravel(), reverse=True)[:10]


def test_the_matrix_has_the_most_confused_labels_and_every_cell_its_rows():
    schema = Schema("single-label", tuple(f"c{at:02}" for at in range(40)))
    taken = {(38, 39): 4, (39, 38): 3, (20, 30): 6} | {(at, at + 1): 1 for at in range(18)}
    taken |= {(at, at): 9 for at in range(40)}
    true, given = np.repeat([*taken], [*taken.values()], axis=0).T
    rows = Examples(Inputs([f"text {row}" for row in range(len(true))]), true)
    part = judged(Head("any", "toy", schema), np.eye(40)[given], rows, rows)
    found = confusions(analyse(part, "test", rows) | {"grouped": grouped_rows(part, "test")})
    assert found.labels[:4] == ["c38", "c39", "c20", "c30"] and len(found.labels) == 13
    assert [[(way.count, len(way.rows)) for way in ways] for ways in found.pairs[:3]] == [
        [(4, 4), (3, 3)],
        [(6, 6)],
        [(1, 1)],
    ]
    for cell in [cell for cells in found.matrix for cell in cells][:-1]:
        assert len(cell.rows) == (5 if cell.is_right else cell.count)
    assert [one["line"] for one in found.matrix[1][0].rows] == [5, 6, 7]
    assert len(found.matrix[-1][-1].rows) == 10  # the mistakes, and none of the right rows


def test_a_row_of_joined_files_names_its_own():
    first = Examples(Inputs(["a", "b"]), np.array([0, 0]), "old.csv", np.array([2, 3]), unit="line")
    rows = concatenated([first, Examples(Inputs(["c"]), np.array([0]), "new.xlsx", np.array([7]))])
    part = judged(Head("any", "toy", BINARY), np.array([[0, 2], [0, 1.0]]), rows.take([2, 1]), rows)
    places = [(one["origin"], one["unit"], one["line"]) for one in mistakes(part, "test")]
    assert places == [("new.xlsx", "row", 7), ("old.csv", "line", 3)]


def test_a_label_is_often_missed_if_it_is_rare_here_or_in_training():
    cases = {"common": (90, 900, 0.5), "found": (9, 90, 0.9), "rare": (9, 90, 0.7)}
    cases |= {"rare in training": (90, 90, 0.2), "absent": (0, 9, 0)}
    names = ("rows", "trained", "recall")
    scores = {label: dict(zip(names, case, strict=True)) for label, case in cases.items()}
    assert often_missed({"per_class": scores}) == ["rare in training", "rare"]


def test_mistakes_come_most_confident_first_and_each_text_once():
    rows = Examples(Inputs(["mild", "right", "gross", "gross"]), np.array([0, 1, 0, 0]))
    logits = np.array([[0, 1], [0, 9], [0, 3], [0, 3]], dtype=float)
    found = mistakes(judged(Head("any", "toy", BINARY), logits, rows, rows), "test")
    assert [(one["text"], one["line"]) for one in found] == [("gross", 3), ("mild", 1)]
    assert (found[0]["true"], found[0]["predicted"]) == ("no", "yes")
    assert found[0]["confidence"] == pytest.approx(1 / (1 + np.exp(-3)))


def test_unseen_rows_get_their_own_baseline():
    train = Examples(Inputs(["a", "b", "c"]), np.array([0, 0, 1]))
    rows = Examples(Inputs(["a", "b", "x", "y"]), np.array([0, 0, 0, 1]))
    both = judged(Head("any", "toy", BINARY), np.eye(2)[rows.targets], rows, train)
    whole, unseen = (analyse(both, part, train) for part in ("test", "test_unseen"))
    assert whole["seen"] == 2
    assert whole["baseline"]["metrics"]["accuracy"] == 0.75
    assert unseen["baseline"]["metrics"]["accuracy"] == 0.5


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_the_details_stay_small_for_thousands_of_classes_and_huge_texts(task):
    schema = Schema(task, tuple(f"class {at}" for at in range(2000)))
    logits, rows = scored(schema, 60)
    rows = Examples(Inputs([text * 20_000 for text in rows.texts]), rows.targets)
    part = judged(Head("any", "toy", schema), logits, rows, rows)
    details = analyse(part, "test", rows) | {"mistakes": mistakes(part, "test")}
    assert len(details["mistakes"]) == 30
    del details["per_class"]  # a line for each class
    assert len(to_json(details)) < 60_000


def test_the_rows_behind_the_matrix_are_bounded():
    logits, rows = scored(SCHEMAS[1], 3000)
    rows = Examples(Inputs([text * 100 for text in rows.texts]), rows.targets)
    quoted = grouped_rows(judged(Head("any", "toy", SCHEMAS[1]), logits, rows, rows), "test")
    assert len({(one["true"], one["predicted"]) for one in quoted}) == 12 * 12
    assert len(to_json(quoted)) < 150_000


@pytest.mark.parametrize("schema", SCHEMAS)
def test_a_single_row_is_analysed(schema):
    logits, rows = scored(schema, 1)
    head = Head("any", "toy", schema)
    assert analyse(judged(head, logits, rows, rows), "test", rows)["seen"] == 1
