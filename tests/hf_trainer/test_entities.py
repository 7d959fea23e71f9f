"""Taggers: how they read, and what a run of one gives."""

import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.numpy import load_file

import padless
from hf_trainer import Classifier
from hf_trainer.entities.learner import TaggerLearner
from padless.classify.inputs import Inputs
from padless.classify.ragged import ragged
from padless.errors import UserError
from padless.tasks import get_task
from padless.tokens.pieces import WHOLE_WORDS, WINDOW, PieceEncoder
from tagged import FILLERS, PEOPLE, PLACES, sentences, spans_of, write
from tiny_encoders import tiny_model

TASK = get_task("entities", ("a",))
NAMES = [word for name in PEOPLE + PLACES for word in name.split() if word != "Annabel"]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *NAMES, "##bel", ",", "."]
VOCABULARY += ["Acme", "看", "赛", "NBA", "##2008"]
SETTINGS = {"lr": 2e-3, "max_steps": 50, "batch_size": 16}


def word_piece():
    vocabulary = {token: index for index, token in enumerate(VOCABULARY)}
    return transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False)


def backend(kind):
    if kind == "word piece":
        return word_piece().backend_tokenizer
    if kind == "bytes":
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        tokenizer.train_from_iterator([" ".join(NAMES)] * 2, 280, show_progress=False)
    else:
        tokenizer = tokenizers.SentencePieceBPETokenizer()
        tokenizer.train_from_iterator([" ".join(NAMES) + "看赛"] * 2, 70, show_progress=False)
    return tokenizer


def reader(tokenizer, window=64, whole_words=True):
    config = {WINDOW: window, WHOLE_WORDS: whole_words, "pad_token_id": 0}
    return PieceEncoder(tokenizer.to_str(), config)


def round_trip(encode, text, names):
    """What a model would find that gave every piece the tag that it is trained on."""
    spans = tuple((text.index(name), text.index(name) + len(name), 0) for name in names)
    pieces = encode(Inputs(["", text, "\u200b"]))
    logits = 9 * np.eye(3)[pieces.tags(ragged([(), spans, ()]))[0]]
    found = TASK.decide(pieces.tables(pieces.word_logits(logits)))[1]
    return [text[start:end] for start, end, _ in found]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cased")
    tiny_model("bert", dropout=0.1, initializer_range=0.1).base_model.save_pretrained(folder)
    word_piece().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return write(tmp_path_factory.mktemp("rows") / "rows.jsonl", sentences(200))


@pytest.fixture(scope="module")
def tagger(base, rows, tmp_path_factory):
    classifier = Classifier(base, **SETTINGS, max_length=12, out=tmp_path_factory.mktemp("run"))
    classifier.train(rows)
    return classifier


@pytest.mark.parametrize("kind", ["word piece", "bytes", "sentence piece"])
def test_offsets_survive_what_a_tokenizer_does_to_a_text(kind):
    text = "👩‍🚀  Oslo😀 \x00 Ｌｉｍａ,\r\nZoe\u0308  Lind\u200b [SEP] Kyo\xadto ❤️Annabel 看赛看"
    names = ["Oslo", "Ｌｉｍａ", "Zoe\u0308  Lind", "Kyo\xadto", "Annabel", "赛"]
    assert round_trip(reader(backend(kind)), text, names) == names


def test_an_entity_ends_inside_a_run_of_letters_only_where_the_data_has_such():
    found = [
        round_trip(reader(backend("word piece"), whole_words=whole), "看NBA2008赛", ["NBA"])
        for whole in (False, True)
    ]
    assert found == [["NBA"], ["NBA2008"]]


@pytest.mark.parametrize("length", [1, 12, 13, 20, 21, 100])
def test_every_token_is_read_once_with_context_on_both_sides(length):
    tokenizer, words = backend("word piece"), (FILLERS * 9)[:length]
    pieces = reader(tokenizer, window=14)(Inputs(["Oslo", " ".join(words)]))
    windows = pieces.windows.rows
    ids = windows.flat["input_ids"]
    assert [VOCABULARY[at] for at in ids[pieces.places]] == ["Oslo", *words]
    assert windows.lengths.max() == min(length, 12) + 2
    inner = pieces.places[3:-2]
    assert not np.isin(ids[inner[:, None] + [-2, -1, 1, 2]], (2, 3)).any()


def test_a_document_is_read_whole_and_each_entity_is_found_once(tagger):
    text, spans = "", []
    for sentence, own in sentences(60, seed=1):
        spans += [[start + len(text), end + len(text), label] for start, end, label in own]
        text += sentence + "\n"
    [found] = padless.load(tagger.run).predict([text])
    assert spans_of(found) == spans and not found.cut
    assert all(one.text == text[one.start : one.end] for one in found.entities)
    middle = float(np.median([one.confidence for one in found.entities]))
    [surest] = tagger.predict([text], min_confidence=middle)
    assert surest.entities == [one for one in found.entities if one.confidence >= middle]


def test_the_head_on_the_frozen_encoder_is_a_usable_model(tagger):
    lines = map(json.loads, (tagger.run / "metrics.jsonl").read_text().splitlines())
    first = next(line for line in lines if line["split"] == "valid")
    assert first["step"] == 0 and first["f1"] > 0.7


def test_the_stock_pipeline_finds_the_same(tagger):
    stock = transformers.pipeline(
        "token-classification", str(tagger.run / "best_model"), aggregation_strategy="simple"
    )
    text = "we met Annabel in Rio de Janeiro ."
    found = [[one["start"], one["end"], one["entity_group"]] for one in stock(text)]
    assert found == spans_of(tagger.predict([text])[0]) == [[7, 14, "PER"], [18, 32, "LOC"]]


def test_padding_and_the_size_of_a_pass_do_not_change_an_update(base, tmp_path):
    long = [(text * 4, spans) for text, spans in sentences(12)]
    data, weights = write(tmp_path / "long.jsonl", long), []
    settings = {"recipe": "plain", "max_steps": 2, "dropout": 0, "max_length": 16, "valid": "none"}
    for more in ({"tokens_per_pass": 20}, {"padding": "max"}):
        run = Classifier(base, **settings, **more, out=tmp_path / next(iter(more))).train(data).run
        weights.append(load_file(run / "best_model/model.safetensors"))
    torch.testing.assert_close(*weights, atol=5e-6, rtol=0)


def test_a_resumed_run_ends_with_the_same_weights(base, rows, tagger, tmp_path, monkeypatch):
    again = Classifier(base, **SETTINGS, max_length=12, save_every=7, out=tmp_path)
    update = TaggerLearner.update
    with monkeypatch.context() as patch:
        patch.setattr(TaggerLearner, "update", lambda s, n, lr: 1 / (n != 30) and update(s, n, lr))
        with pytest.raises(ZeroDivisionError):
            again.train(rows)
    again.train(rows)
    saved = [(run / "best_model/model.safetensors").read_bytes() for run in (tagger.run, tmp_path)]
    assert saved[0] == saved[1]


def test_an_update_adds_a_label_and_keeps_the_others(tagger, tmp_path):
    firms = [
        (f"{text} Acme", [*s, [len(text) + 1, len(text) + 5, "ORG"]]) for text, s in sentences(60)
    ]
    updated = Classifier(tagger.run, **SETTINGS | {"max_steps": 10}, out=tmp_path / "run")
    updated.train(write(tmp_path / "more.jsonl", firms))
    assert updated.labels == (*tagger.labels, "ORG")
    assert spans_of(updated.predict(["we met Boris . Acme"])[0]) == [
        [7, 12, "PER"],
        [15, 19, "ORG"],
    ]


def test_an_update_keeps_a_label_that_the_new_rows_do_not_mark(tagger, tmp_path):
    people = [(text, [one for one in spans if one[2] == "PER"]) for text, spans in sentences(40)]
    updated = Classifier(tagger.run, out=tmp_path / "run")
    updated.train(write(tmp_path / "people.jsonl", people))
    assert spans_of(updated.predict(["we met Boris in Lima"])[0]) == [
        [7, 12, "PER"],
        [16, 20, "LOC"],
    ]


@pytest.mark.slow
def test_the_core_runs_an_int8_export(tagger):
    export = tagger.export(int8=True)
    texts = [text * 3 for text, _ in sentences(10, seed=2)]
    found, expected = (model.predict(texts) for model in (padless.load(export.out), tagger))
    assert [*map(spans_of, found)] == [*map(spans_of, expected)]
    assert json.loads((export.out / "padless.json").read_text())["kind"] == "onnx"


def test_the_audit_ranks_missing_and_wrong_entities_first(base, tmp_path):
    missing, wrong = ("we saw Boris today .", []), ("we left Lima .", [[8, 12, "PER"]])
    data = write(tmp_path / "rows.jsonl", [missing, wrong, *sentences(200)])
    found = Classifier(base).audit(data, out=tmp_path / "sheet.jsonl").suspects[:2]
    assert {one.line: one.suggested for one in found} == {1: [[7, 12, "PER"]], 2: [[8, 12, "LOC"]]}


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"class_weights": "balanced"}, "--class-weights"),
        ({"teacher": "run", "unlabelled": "texts.txt"}, "--teacher"),
        ({"second_model": "other"}, "--second-model"),
        ({"long_texts": "cut"}, "--long-texts cut"),
    ],
)
def test_what_does_not_apply_is_refused_before_a_run_begins(rows, tmp_path, settings, flag):
    with pytest.raises(UserError, match=f"{flag} is for labels of whole texts"):
        Classifier("no/model", **settings, out=tmp_path / "run").train(rows)
    assert not (tmp_path / "run").exists()


def test_labelling_is_refused(rows):
    with pytest.raises(UserError, match="`label` is for labels of whole texts"):
        Classifier("no/model").label(rows)
