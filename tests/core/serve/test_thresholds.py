from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from padless import UserError
from padless.classify.scoring import Outputs
from padless.models.policy import Policy
from padless.models.predictor import Predictor
from padless.serve.server import Service

TEXTS = ["the room was quite lovely", "zebras juggle violet anvils awful"]


def test_a_request_abstains_as_python_does_and_overrules_the_flags(serve, model):
    client = serve(model.predictor, Policy(min_familiarity=0.01))
    for own, policy in [({}, {"min_familiarity": 0.01}), ({"min_familiarity": 0, "top_k": 1},) * 2]:
        found = client.post("/predict", json={"texts": TEXTS} | own).json()["predictions"]
        assert found == [one.as_json() for one in model.predict(TEXTS, **policy)]
        assert [one["abstained"] for one in found] == [False, not own]
        assert [one["abstained_for"] for one in found] == [None, None if own else "familiarity"]
    refused = client.post("/predict", json={"texts": TEXTS, "min_confidence": 95})
    assert (refused.status_code, "`min_confidence`" in refused.json()["detail"]) == (422, True)

    families = text_string_to_metric_families(client.get("/metrics").text)
    counts = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert [counts["padless_requests_total", status] for status in ("200", "422")] == [2, 1]
    assert [counts["padless_predictions_total", label] for label in model.labels] == [1, 2]
    assert (counts["padless_texts_total",], counts["padless_abstained_total",]) == (4, 1)
    assert (counts["padless_request_seconds_count",], counts["padless_familiarity_count",]) == (
        3,
        4,
    )


def test_each_prediction_says_whether_it_was_cut_and_why_it_was_withheld(serve, model):
    def scores(inputs):
        return Outputs(model.predictor.model.scores(inputs).logits, cut=inputs.characters() > 30)

    client = serve(Predictor(model.predictor.head, SimpleNamespace(scores=scores)))
    body = {"texts": ["", *TEXTS, "the room"], "min_confidence": 0.8}
    found = client.post("/predict", json=body).json()["predictions"]
    assert [one["cut"] for one in found] == [False, False, True, False]
    assert [one["abstained_for"] for one in found] == [None, None, None, "confidence"]


def test_familiarity_needs_vectors(serve, model):
    bare = Predictor(model.predictor.head, model.predictor.model)
    refused = serve(bare).post("/predict", json={"texts": TEXTS, "min_familiarity": 0.05})
    assert (refused.status_code, "--overwrite" in refused.json()["detail"]) == (422, True)
    with pytest.raises(UserError, match="--min-familiarity needs vectors"):
        Service(bare, "run", Policy(min_familiarity=0.05))
