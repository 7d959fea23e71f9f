import csv

import padless
from padless.models.policy import Policy
from padless.serve.bodies import MAX_EXPLAINED
from toy import Toy, reviews


def test_training_rows_are_served_only_if_the_operator_asks(serve, tmp_path):
    with (tmp_path / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *reviews(60)])
    model = padless.load(Toy(out=tmp_path / "run").train(tmp_path / "data.csv").run)
    texts = ["the room was lovely", "awful food", ""]
    expected = [one.as_json() for one in model.predict(texts, explain=True)]

    def ask(client, **more):
        return client.post("/predict", json={"texts": texts} | more).json()["predictions"]

    operator = Policy(explain=True)
    opened, closed = (serve(model.predictor_for(one), one) for one in (operator, None))
    assert ask(opened) == expected and len(expected[0]["similar"]) == 3
    without_rows = [{k: v for k, v in one.items() if k != "similar"} for one in expected]
    assert ask(closed, explain=True) == without_rows
    assert ask(closed) == ask(opened, explain=False) == [p.as_json() for p in model.predict(texts)]
    refused = opened.post("/predict", json={"texts": ["a"] * (MAX_EXPLAINED + 1)})
    assert (refused.status_code, '"explain": false' in refused.json()["detail"]) == (413, True)
