"""The task `entities`: decoding, scores, mistakes, and the dictionary as a whole run."""

import itertools
import json

import numpy as np
import pytest
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2

import padless
from padless import cli
from padless.classify.ragged import flattened, gathered, ragged
from padless.errors import UserError
from padless.runs.record import QUOTES
from padless.studies.baseline import Baseline
from padless.tasks import get_task
from padless.tasks.base import UNCALIBRATED, Answered, Calibration
from padless.tasks.entities.mistakes import find_mistakes
from padless.tasks.entities.tags import Words, best_valid_tags, tag_names
from padless.tokens.boundaries import marks_whole_words
from tagged import sentences, spans_of, write

TASK = get_task("entities", ("a", "b"))
TAGS = tag_names(TASK.labels)


def tables(logits):
    """Rows whose words are two characters each, with a space between."""
    return ragged(
        np.column_stack([3 * np.arange(len(row)), 3 * np.arange(len(row)) + 2, row])
        for row in logits
    )


def random_logits(rows, seed, lean=0.0, longest=12):
    random = np.random.default_rng(seed)
    bias = np.array([lean, 0, 0, 0, 0])
    return [2 * random.normal(size=(n, 5)) + bias for n in random.integers(longest, size=rows)]


@pytest.fixture
def app():
    return cli.app


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entities")
    test = [*sentences(30, 1), ("we met Zelda Quist in New York .", [[7, 18, "PER"]])]
    files = write(folder / "train.jsonl", sentences(80)), write(folder / "test.jsonl", test)
    return Baseline(out=folder / "run").train(files[0], test=files[1]).run


@pytest.mark.parametrize("lean", [-2, 0, 4])
def test_decoding_finds_the_best_of_all_valid_sequences(lean):
    def is_valid(tags):
        pairs = itertools.pairwise((0, *tags))
        return all(tag % 2 or not tag or before in (tag - 1, tag) for before, tag in pairs)

    rows = random_logits(60, 0, lean, longest=6)
    valid = [[*filter(is_valid, itertools.product(range(5), repeat=n))] for n in range(6)]
    best = [max(valid[len(r)], key=lambda tags: r[range(len(r)), tags].sum()) for r in rows]
    opens = np.concatenate([np.arange(len(row)) == 0 for row in rows])
    assert best_valid_tags(np.concatenate(rows), opens).tolist() == [*itertools.chain(*best)]


def test_the_scores_are_the_strict_ones_of_seqeval():
    true = random_logits(300, 1, lean=2)
    noise = np.random.default_rng(2)
    logits = tables([row + noise.normal(size=row.shape) for row in true])
    targets, answers = TASK.decide(tables(true)), TASK.decide(logits)
    words = Words.of(logits)
    sides = (
        [
            [TAGS[tag] for tag in tags]
            for tags in np.split(words.true_tags(s), words.lengths.cumsum())
        ]
        for s in (targets, answers)
    )
    theirs = classification_report(*sides, mode="strict", scheme=IOB2, output_dict=True)
    ours = TASK.per_class(answers, targets) | {"micro avg": TASK.metrics(answers, targets)}
    assert 0.3 < ours["micro avg"]["f1"] < 0.9
    for label, scores in ours.items():
        names = {"f1": "f1-score", "rows": "support"}
        assert scores == pytest.approx({key: theirs[label][names.get(key, key)] for key in scores})


def test_a_model_that_is_too_cautious_and_too_sure_is_corrected():
    """The true tags are drawn from honest logits, and the model's are those, distorted."""
    random = np.random.default_rng(0)
    honest = random.normal(size=(3000, 1, 5)) * 2 + [2, 0, -30, 0, -30]
    targets = TASK.decide(tables(honest + random.gumbel(size=honest.shape)))
    logits = tables(2 * honest + [3, 0, 0, 0, 0])
    fitted = TASK.fit_decision(UNCALIBRATED, logits, targets, None)
    before, after = (TASK.decide(logits, one) for one in (UNCALIBRATED, fitted))
    assert fitted.offsets[0] <= -3 and 1.6 < fitted.temperature < 2.6
    assert TASK.metrics(after, targets)["f1"] > TASK.metrics(before, targets)["f1"] + 0.02
    found = Answered(logits, after, targets)
    error = TASK.details(found, fitted, found, None)["calibration_error"]
    assert error["after"] < 0.05 < 0.1 < error["before"]


def test_confidence_is_that_of_the_words_tags_and_of_the_end():
    probabilities = [[0.1, 0.8, 0, 0.1, 0], [0.3, 0, 0.7, 0, 0], [0.6, 0, 0.4, 0, 0]]
    logits = tables([np.log(np.array(probabilities) + 1e-12)])
    [entity] = TASK.predictions(logits, Calibration())[0].entities
    assert (entity.start, entity.end, entity.label) == (0, 5, "a")
    assert entity.confidence == pytest.approx(0.8 * 0.7 * 0.6)


def test_mistakes_are_of_four_kinds():
    true = [(0, 3, 0), (5, 8, 0), (10, 20, 0), (25, 28, 1), (40, 44, 1)]
    predicted = [(0, 3, 0), (5, 8, 1), (10, 14, 0), (15, 20, 1), (28, 30, 0), (40, 44, 1)]
    assert [(one.kind, len(one.predicted)) for one in find_mistakes(true, predicted)] == [
        ("wrong_label", 1),
        ("wrong_boundary", 2),
        ("missed", 0),
        ("spurious", 1),
    ]


def test_ranks_gather_rows_of_any_length():
    whole, sent = tables(random_logits(7, 3)), [[], []]

    def run(rank, known):
        calls = itertools.count()

        def total(values):
            turn = next(calls)
            sent[rank][turn:] = [values]
            return values + known[turn] if turn < len(known) else values

        places = np.arange(rank, 7, 2)
        return gathered(whole[places], places, 7, total)

    run(0, [])  # to learn what it sends first
    run(1, sent[0][:1])
    found = run(0, sent[1])
    for ours, theirs in zip(flattened(found), flattened(whole), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("text", "span", "whole"),
    [
        ("in Oslo, now", (3, 7), True),
        ("서울에서 만나요", (0, 2), False),
        ("北京大学", (0, 2), True),
        ("看NBA2008赛季", (1, 4), False),
    ],
)
def test_the_data_says_whether_entities_end_inside_words(text, span, whole):
    assert marks_whole_words([text], ragged([((*span, 0),)])) == whole


def test_the_dictionary_finds_the_longest_names_where_they_stand(run):
    text = "😀  Ｅｖａ met Eva\r\nLind,\u200b in Rio de Janeiro; Annabel, Annas"
    found, blank = padless.load(run).predict([text, " "])
    assert [(one.text, one.label) for one in found.entities] == [
        ("Eva\r\nLind", "PER"),
        ("Rio de Janeiro", "LOC"),
        ("Annabel", "PER"),
    ]
    assert all(one.text == text[one.start : one.end] for one in found.entities)
    assert blank.entities == [] and "entities" in blank.as_json()
    assert not any(b"Annabel" in file.read_bytes() for file in (run / "best_model").iterdir())
    assert "token-classification" in (run / "best_model/README.md").read_text()


def test_a_run_records_its_mistakes_and_its_unseen_entities(run):
    details = json.loads((run / "run.json").read_text())["results"]["details"]["test"]
    kinds = {"missed": 1, "spurious": 1, "wrong_label": 0, "wrong_boundary": 0}
    assert details["mistake_kinds"] == kinds
    unseen = {"entities": 1, "f1": 0, "precision": 0, "recall": 0}
    assert details["unseen_entities"] == unseen
    assert padless.load(run).evaluate(run.parent / "test.jsonl").unseen_entities == unseen
    assert "Zelda" not in (run / "run.json").read_text()
    missed, spurious = json.loads((run / QUOTES).read_text())["test"]["mistakes"]
    assert (missed["line"], missed["true"]) == (31, [{"start": 7, "end": 18, "label": "PER"}])
    assert spurious["predicted"] == [{"start": 22, "end": 30, "label": "LOC"}]


def test_an_unknown_label_counts_as_missed(run, tmp_path):
    rows = [("Anna left Oslo", [[0, 4, "PER"], [10, 14, "LOC"]]), ("on May Day", [[3, 10, "DAY"]])]
    found = padless.load(run).evaluate(write(tmp_path / "more.jsonl", rows))
    assert found.metrics["f1"] == pytest.approx(0.8) and found.unknown_labels == {"DAY": 1}


def test_folds_score_every_row(tmp_path):
    rows = [*sentences(90), ("then Boris left Lima", [[5, 10, "PER"]])]
    result = Baseline(out=tmp_path / "run", folds=3).train(write(tmp_path / "rows.jsonl", rows))
    count = sum(len(spans) for _, spans in rows)
    assert result.metrics["valid"]["precision"] == pytest.approx(count / (count + 1))
    assert spans_of(padless.load(result.run).predict(["Lima"])[0]) == [[0, 4, "LOC"]]


@pytest.mark.parametrize("flag", ["--top-k=2", "--min-familiarity=0.1", "--explain"])
def test_what_needs_one_answer_for_a_text_is_refused(command, run, flag):
    status, _, errors = command("predict", run, "--text", "Anna", flag)
    assert status == 2 and flag.split("=")[0] in errors and "whole text" in errors


def test_recall_targets_are_refused_before_training(run, tmp_path):
    with pytest.raises(UserError, match="--recall"):
        Baseline(out=tmp_path / "run", recall=["PER=0.9"]).train(run.parent / "train.jsonl")
    assert not (tmp_path / "run").exists()


def test_the_estimators_refuse_entities():
    with pytest.raises(UserError, match="y seems to hold entities"):
        padless.TfidfClassifier().fit(*zip(*sentences(10), strict=True))
