from dataclasses import replace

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
    assert drain(batcher) == [4, 6, 1]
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
