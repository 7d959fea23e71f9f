from dataclasses import replace
from types import SimpleNamespace

import pytest

from padless.serve.batcher import WAITING_TEXTS, Batcher, Overloaded


class Watched:
    def __init__(self, inner):
        self.inner, self.sizes = inner, []

    def logits(self, texts, text_pairs=None):
        self.sizes.append(len(texts))
        if "poison" in texts:
            raise RuntimeError("cannot score this")
        return self.inner.logits(texts, text_pairs)


@pytest.fixture
def batcher(model):
    return Batcher(replace(model.predictor, scorer=Watched(model.predictor.scorer)), batch_texts=4)


def drain(batcher):
    batcher.close()
    batcher.work()
    return batcher.predictor.scorer.sizes


def labels(found):
    return [one.prediction for one in found]


def test_waiting_requests_share_batches_and_get_their_own_answers(batcher, model):
    asked = [["awful"], ["lovely", "awful"], [], ["lovely"], ["awful"] * 6, ["lovely", ""]]
    answers = [batcher.submit(texts, None) for texts in asked]
    assert drain(batcher) == [4, 3, 4]  # the empty text is not scored
    assert [labels(one.result()) for one in answers] == [labels(model.predict(t)) for t in asked]


def test_a_request_that_breaks_the_model_fails_alone(batcher):
    before, bad, after = (batcher.submit([text], None) for text in ("lovely", "poison", "awful"))
    drain(batcher)
    assert labels(before.result() + after.result()) == ["good", "<b>差</b>"]
    assert isinstance(bad.exception(), RuntimeError)


def test_a_cancelled_request_costs_nothing(batcher):
    batcher.submit(["awful"] * 4, None).cancel()
    wanted = batcher.submit(["lovely"], None)
    assert drain(batcher) == [1]
    assert labels(wanted.result()) == ["good"]


def test_the_queue_is_bounded(batcher):
    batcher.submit([""] * WAITING_TEXTS, None)
    with pytest.raises(Overloaded):
        batcher.submit(["one more"], None)
    drain(batcher)
    assert batcher.waiting == 0


LONG = "an awful room " * 200


def after_first_batch(batcher, action):
    scorer = batcher.predictor.scorer

    def once(texts, text_pairs=None):
        del scorer.logits
        action()
        return scorer.logits(texts, text_pairs)

    scorer.logits = once


def test_a_small_request_waits_for_one_slice_of_a_large_one(batcher, model):
    batcher.batch_texts, batches = 256, []
    texts = [LONG, "a lovely room " * 200] * 20
    large = [batcher.submit(texts, None) for _ in range(3)]

    def ask():
        small = batcher.submit(["lovely"], None)
        small.add_done_callback(lambda _: batches.append(batcher.batches))

    after_first_batch(batcher, ask)
    assert drain(batcher)[0] == 2 and batches == [2]
    assert all(labels(one.result()) == labels(model.predict(texts)) for one in large)
    assert (batcher.requests, batcher.texts, batcher.waiting) == (4, 121, 0)


def test_small_requests_do_not_starve_a_large_one(batcher):
    large, batches = batcher.submit(["awful"] * 6, None), []
    large.add_done_callback(lambda _: batches.append(batcher.batches))
    for _ in range(40):
        batcher.submit(["ok"], None)
    drain(batcher)
    assert batches == [3]


@pytest.mark.parametrize(("seconds_a_text", "size"), [(0.09, 4), (0.012, 33)])
def test_slices_follow_the_models_speed(batcher, monkeypatch, seconds_a_text, size):
    sizes, batcher.batch_texts = batcher.predictor.scorer.sizes, 256
    clock = SimpleNamespace(perf_counter=lambda: sum(sizes) * seconds_a_text)
    monkeypatch.setattr("padless.serve.batcher.time", clock)
    batcher.submit([LONG] * 200, None)
    assert drain(batcher)[-2] == size


def test_cancelling_drops_the_slices_that_are_left(batcher):
    after_first_batch(batcher, batcher.submit([LONG] * 50, None).cancel)
    assert (drain(batcher), batcher.waiting, batcher.requests) == ([2], 0, 0)
