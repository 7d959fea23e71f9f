"""--explain: the words behind an answer, and the nearest training rows."""

import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import padless
from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.cli.classifier import add_verbs
from padless.cli.command import new_app
from padless.data.schema import Schema
from padless.models.evidence import find_evidence, split_words
from padless.models.head import Head
from toy import Toy, reviews

BINARY = Schema("single-label", ("bad", "good"))
WEIGHTS = {"lovely": 3.0, "good": 2.0, "awful": -1.0, "干净": 2.0, "很吵": -1.0, "😀": 0.5}


def total(text):
    return sum(weight * text.count(word) for word, weight in WEIGHTS.items())


def evidence(logits_of, *texts, schema=BINARY, extras=None, reads=None):
    """Explain a model that is `logits_of(*row)`. Also gives how many characters it had to read."""
    read = []

    def scores(inputs):
        assert inputs.extras == (extras and [extras] * len(inputs))
        rows = [[text[:reads] for text in row] for row in zip(*inputs.sides, strict=True)]
        read.append(inputs.characters().sum())
        cut = inputs.characters() > (reads or np.inf)
        return Outputs(np.array([logits_of(*row) for row in rows], dtype=float), cut=cut)

    row = Inputs(*([text] for text in texts), extras=extras and [extras])
    found = find_evidence(SimpleNamespace(scores=scores), Head("padless", "toy", schema), row)
    for item in found:
        assert texts[item.get("side") == "text_pair"][item["start"] : item["end"]] == item["text"]
    return found, sum(read)


def weights(found):
    return [(item["text"], item["weight"]) for item in found]


def test_a_linear_model_gives_its_own_weights_however_sure_it_is():
    text = "😀 An awful road, but a good room and a lovely view of the sea."
    found, _ = evidence(lambda text: [0, 500 + total(text)], text, extras=("web", "3"))
    assert weights(found) == [("lovely", 3), ("good", 2), ("😀", 0.5), ("awful", -1)]
    found, _ = evidence(lambda text: [500, total(text)], text)
    assert weights(found) == [("awful", 1), ("😀", -0.5), ("good", -2), ("lovely", -3)]


def test_words_that_stand_in_for_each_other_are_all_found():
    text = "the bed was good and the view from our room was lovely"
    found, _ = evidence(lambda text: [0, 8 * (total(text) > 0)], text)
    assert sorted(weights(found)) == [("good", 4), ("lovely", 4)]


def test_chinese_is_explained_in_words():
    found, _ = evidence(lambda text: [0, total(text)], "酒店的房间非常干净，服务员good")
    assert sorted(weights(found)) == [("good", 2), ("干净", 2)]
    words = [word.text for word in split_words("Don't<br />go: 房间干净 हिंदी $5!")]
    assert words == ["Don't", "go", "房间", "干净", "हिंदी", "$", "5"]


def test_a_long_text_is_read_only_a_few_times_over():
    filler = "we went there on a day in may, " * 400
    text = f"{filler}lovely {filler}awful {filler}good"
    found, read = evidence(lambda text: [0, total(text)], text)
    assert weights(found) == [("lovely", 3), ("good", 2), ("awful", -1)]
    assert read < 4 * len(text)


def test_words_that_the_model_does_not_read_are_no_evidence():
    text = "a good room, " + "we went there on a day in may, " * 100 + "lovely"
    found, _ = evidence(lambda text: [0, total(text)], text, reads=100)
    assert weights(found) == [("good", 2)]


@pytest.mark.parametrize("filler", ["", "on a day in may " * 30], ids=["short", "long"])
def test_pairs_several_labels_and_numbers(filler):
    texts = f"{filler}a lovely room", f"{filler}an awful road"
    found, _ = evidence(lambda a, b: [0, total(a) + total(b)], *texts)
    assert [(one["side"], one["weight"]) for one in found] == [("text", 3), ("text_pair", -1)]

    words, text = ("room", "road", "sea"), " ".join(texts)
    several = Schema("multi-label", ("inside", "outside", "far"))
    found, _ = evidence(lambda text: [4 * (w in text) - 2 for w in words], text, schema=several)
    assert {(one["label"], one["text"]) for one in found} == {
        ("inside", "room"),
        ("outside", "road"),
    }

    found, _ = evidence(lambda text: [10 * total(text)], text, schema=Schema("regression"))
    assert weights(found) == [("lovely", 30), ("awful", -10)]


@pytest.fixture
def app():
    add_verbs(app := new_app("toy", ""), Toy)
    return app


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with `data.csv`, and `run`, which names that file by a relative path."""
    folder = tmp_path_factory.mktemp("reasons")
    with (folder / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *reviews()])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Toy(out="run").train("data.csv")
    return folder


def test_similar_rows_are_training_rows_and_never_held_out_ones(trained):
    model, rows = padless.load(trained / "run" / "best_model"), reviews()
    held = set(Toy().read(trained / "data.csv").valid.texts)
    found = model.predict([text for text, _ in rows[:30]] + [""], explain=True)
    for line, ((text, label), one) in enumerate(zip(rows[:30], found, strict=False), 2):
        assert one.evidence[0]["text"] == {"good": "lovely", "bad": "awful"}[label]
        assert len(one.similar) == 3 and not held & {row["text"] for row in one.similar}
        own = {"text": text, "label": label, "line": line, "similarity": 1}
        assert text in held or one.similar[0] == own
    assert held & {text for text, _ in rows[:30]}
    assert (found[-1].evidence, found[-1].similar) == ([], [])
    assert "evidence" not in model.predict("lovely")[0].as_json()


def test_the_command_says_when_the_data_has_changed_or_gone(trained, tmp_path, command):
    folder = shutil.copytree(trained, tmp_path / "copy")
    ask = "predict", folder / "run", "--text", "a lovely room", "--explain"
    lines = command(*ask)[1].splitlines()
    assert lines[1].startswith("  for: lovely +") and lines[-1].startswith("  like line ")
    command(*ask, "--out", tmp_path / "out.jsonl")
    written = json.loads((tmp_path / "out.jsonl").read_text())
    assert (written["evidence"][0]["start"], len(written["similar"])) == (2, 3)

    data = folder / "data.csv"
    data.write_text(data.read_text().replace(",good", ",bad", 5))
    for reason in ("has changed since training", "is not a file or folder here"):
        status, out, errors = command(*ask, "--json")
        (found,) = json.loads(out)["predictions"]
        assert (status, reason in errors, "similar" in found) == (0, True, False)
        assert found["evidence"][0]["text"] == "lovely"
        data.unlink(missing_ok=True)
