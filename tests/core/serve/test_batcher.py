from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from padless.classify.inputs import Inputs
from padless.models.base import ScorerModel
from padless.models.passes import Passes, PassModel
from padless.serve.batcher import WAITING_TEXTS, Batcher, Overloaded
from padless.tokens.encoded import Encoded, Windows


class Watched:
    def __init__(self, inner):
        self.inner, self.sizes = inner, []

    def logits(self, texts, text_pairs=None):
        self.sizes.append(len(texts))
        if "poison" in texts:
            raise RuntimeError("cannot score this")
        return self.inner.scores(Inputs(texts, text_pairs)).logits


@pytest.fixture
def batcher(model):
    return Batcher(
        replace(model.predictor, model=ScorerModel(Watched(model.predictor.model))), batch_texts=4
    )


def drain(batcher):
    batcher.close()
    batcher.work()
    return batcher.predictor.model.scorer.sizes


def labels(found):
    return [one.prediction for one in found]


def test_waiting_requests_share_batches_and_get_their_own_answers(batcher, model):
    asked = [["awful"], ["lovely", "awful"], [], ["lovely"], ["awful"] * 6, ["lovely", ""]]
    answers = [batcher.submit(Inputs(texts)) for texts in asked]
    assert drain(batcher) == [4, 3, 4]  # the empty text is not scored
    assert [labels(one.result()) for one in answers] == [labels(model.predict(t)) for t in asked]


def test_a_request_that_breaks_the_model_fails_alone(batcher):
    before, bad, after = (batcher.submit(Inputs([text])) for text in ("lovely", "poison", "awful"))
    drain(batcher)
    assert labels(before.result() + after.result()) == ["good", "<b>差</b>"]
    assert isinstance(bad.exception(), RuntimeError)


def test_a_cancelled_request_costs_nothing(batcher):
    batcher.submit(Inputs(["awful"] * 4)).cancel()
    wanted = batcher.submit(Inputs(["lovely"]))
    assert drain(batcher) == [1]
    assert labels(wanted.result()) == ["good"]


def test_the_queue_is_bounded(batcher):
    batcher.submit(Inputs([""] * WAITING_TEXTS))
    with pytest.raises(Overloaded):
        batcher.submit(Inputs(["one more"]))
    drain(batcher)
    assert batcher.waiting == 0


LONG = "an awful room " * 200


def after_first_batch(batcher, action):
    scorer = batcher.predictor.model.scorer

    def once(texts, text_pairs=None):
        del scorer.logits
        action()
        return scorer.logits(texts, text_pairs)

    scorer.logits = once


def test_a_small_request_waits_for_one_slice_of_a_large_one(batcher, model):
    batcher.batch_texts, batches = 256, []
    texts = [LONG, "a lovely room " * 200] * 20
    large = [batcher.submit(Inputs(texts)) for _ in range(3)]

    def ask():
        small = batcher.submit(Inputs(["lovely"]))
        small.add_done_callback(lambda _: batches.append(batcher.batches))

    after_first_batch(batcher, ask)
    assert drain(batcher)[0] == 2 and batches == [2]
    assert all(labels(one.result()) == labels(model.predict(texts)) for one in large)
    assert (batcher.requests, batcher.texts, batcher.waiting) == (4, 121, 0)


def test_small_requests_do_not_starve_a_large_one(batcher):
    large, batches = batcher.submit(Inputs(["awful"] * 6)), []
    large.add_done_callback(lambda _: batches.append(batcher.batches))
    for _ in range(40):
        batcher.submit(Inputs(["ok"]))
    drain(batcher)
    assert batches == [3]


@pytest.mark.parametrize(("seconds_a_text", "size"), [(0.09, 4), (0.012, 33)])
def test_slices_follow_the_models_speed(batcher, monkeypatch, seconds_a_text, size):
    sizes, batcher.batch_texts = batcher.predictor.model.scorer.sizes, 256
    clock = SimpleNamespace(perf_counter=lambda: sum(sizes) * seconds_a_text)
    monkeypatch.setattr("padless.serve.batcher.time", clock)
    batcher.submit(Inputs([LONG] * 200))
    assert drain(batcher)[-2] == size


def test_cancelling_drops_the_slices_that_are_left(batcher):
    after_first_batch(batcher, batcher.submit(Inputs([LONG] * 50)).cancel)
    assert (drain(batcher), batcher.waiting, batcher.requests) == ([2], 0, 0)


def test_short_texts_are_answered_between_the_windows_of_long_ones(model, monkeypatch):
    """A pass takes 0.1 s by the clock here, and a long text 50 passes."""
    passes, waits, asked = [], [], []

    def encode(inputs):
        ids = [[0, *map(len, text.split()), 0] for text in inputs.texts]
        return Windows.split(
            Encoded.of([({"input_ids": ids}, [False] * len(ids))], 0), [1, 0, 1], 402
        )

    def forward(batch):
        passes.append(batch)
        if len(passes) in (3, 60, 130):
            began, text = len(passes), "lovely " * (1500 if len(passes) == 60 else 1)
            asked.append(batcher.submit(Inputs([text])))
            asked[-1].add_done_callback(lambda _: waits.append(len(passes) - began))
        return [np.eye(2)[batch["input_ids"][:, 1] // 6]]

    head = replace(model.predictor.head, long_texts="windows")
    windowed = PassModel(Passes(forward, 402, None), encode)
    batcher = Batcher(replace(model.predictor, head=head, model=windowed))
    monkeypatch.setattr(
        "padless.serve.batcher.time", SimpleNamespace(perf_counter=lambda: len(passes) / 10)
    )
    long = batcher.submit(Inputs(["room " * 20_000, "lovely " * 20_000, "room " * 20_000]))
    batcher.close()
    batcher.work()
    first, second = head.schema.labels
    assert labels(long.result()) == [first, second, first]
    assert [labels(one.result()) for one in asked] == [[second]] * 3
    assert max(waits) <= 9 and len(passes) == 156
