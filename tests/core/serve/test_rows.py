"""`rows` in POST /predict."""

from dataclasses import replace

import numpy as np
import pytest

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.data.schema import Schema
from padless.models.head import Head
from padless.models.predictor import Predictor
from padless.serve.rows import read_rows

SCHEMA = Schema("regression", text_column="Title,Body", extra_columns=("Net amount", "opened"))


class Amount:
    def scores(self, inputs):
        return Outputs(np.array([[float(amount or -1)] for amount, _ in inputs.extras]))


@pytest.fixture(scope="module")
def columns(serve):
    return serve(Predictor(Head("padless", "toy", SCHEMA), Amount()))


def test_any_model_takes_rows_and_gives_their_ids_back(client):
    rows = [{"text": "awful", "id": 7, "tags": {"a": 1}}, {"text": "lovely"}, {"text": None}]
    found = client.post("/predict", json={"rows": rows}).json()["predictions"]
    texts = client.post("/predict", json={"texts": ["awful", "lovely", ""]}).json()["predictions"]
    assert found == [{"id": 7} | texts[0], *texts[1:]]


def test_rows_are_read_as_the_training_file_was():
    rows = [
        {"Title": "Late", "Body": "again ", "Net amount": 1250.50, "opened": "01/02/2024"},
        {"body": 12, "net_amount": "$1,250.50", "opened": None},
        {"text": " as sent", "Net amount": None, "opened": "soon"},
    ]
    extras = [("1250.5", "2024-02-01"), ("1250.5", ""), ("", "soon")]
    expected = Inputs(["Late again", "12", " as sent"], None, extras)
    assert read_rows(rows, replace(SCHEMA, day_first=True)) == expected
    pairs = Schema("regression", pairs=True, text_column="data.q", pair_column="answer")
    assert read_rows([{"data": {"q": "a"}, "answer": "b"}], pairs) == Inputs(["a"], ["b"])


def test_the_description_and_the_page_have_the_columns(columns):
    operation = columns.get("/openapi.json").json()["paths"]["/predict"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    example["rows"].append(example["rows"][0] | {"Net amount": 3})
    found = columns.post("/predict", json=example).json()["predictions"]
    assert [one["prediction"] for one in found] == [-1, 3]
    assert columns.get("/health").json()["extra_columns"] == ["Net amount", "opened"]
    assert 'data-column="Net amount"' in columns.get("/").text
    assert "Net amount" in columns.get("/docs").text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"texts": ["a"]}, "also reads the columns 'Net amount' and 'opened'. Send `rows`"),
        ({"rows": [{"Body": "a", "Net amount": 1}]}, "`rows[0]` lacks 'opened'"),
        ({"rows": [{"Title": "a", "Net amount": 1, "opened": ""}]}, "`rows[0]` lacks 'Body'"),
        ({"rows": ["a"]}, "`rows[0]` must be an object"),
        ({"rows": [], "texts": []}, "takes the place of `texts`"),
    ],
)
def test_wrong_rows_are_refused_with_the_cause(columns, body, cause):
    response = columns.post("/predict", json=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
