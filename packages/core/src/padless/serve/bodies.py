"""What `POST /predict` takes and gives, and why a request is refused."""

import json
from typing import Annotated, Any

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect

from padless.classify.inputs import Inputs
from padless.data.schema import Schema
from padless.data.table import listed
from padless.errors import UserError
from padless.models.policy import Policy
from padless.serve.rows import example_row, read_rows

MAX_BYTES = 8 * 2**20
MAX_TEXTS, MAX_EXPLAINED = 1000, 32
MAX_CHARACTERS = 100_000
_SHAPE = 'Send a JSON object such as {"texts": ["first text", "second text"]}.'

_Texts = Annotated[
    list[Annotated[str, Field(max_length=MAX_CHARACTERS)]],
    Field(max_length=MAX_TEXTS, fail_fast=True),
]


class PredictRequest(Policy):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    texts: _Texts = Field(default_factory=list)
    """The texts to label. Give either these or `rows`."""
    text_pairs: _Texts | None = None
    """For a model of pairs, and only for one: the second text of each."""
    rows: Annotated[list[dict[str, Any]], Field(max_length=MAX_TEXTS, fail_fast=True)] | None = None
    """Objects with the training file's column names, which a model of other columns needs. An `id`
    is given back, and other keys are ignored."""


class PredictResponse(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    # Nested, as /openapi.json publishes this name and the core has a `Prediction` of its own.
    class Prediction(BaseModel):
        model_config = ConfigDict(use_attribute_docstrings=True)

        id: Any = None
        """Only for one of `rows` that has an `id`: the same value."""
        prediction: str | list[str] | float | None
        """A label; a list for multi-label; a number for regression; null if empty or abstained."""
        confidence: float | None
        """The probability of the answer; for multi-label, of its least sure decision."""
        probabilities: dict[str, float] | None
        """Each label's probability. Null for regression and for an empty text."""
        familiarity: float | None
        """The share of held-out rows that lie further from the training data. Null if unknown."""
        abstained: bool
        """Whether the text fell below `min_confidence` or `min_familiarity`."""
        abstained_for: str | None
        """`familiarity` or `confidence`: which fell short. Null if it did not abstain."""
        cut: bool
        """Whether the text is longer than the model reads."""
        levels: list[dict[str, Any]] | None = None
        """Only for a tree of labels: each level's `prediction` and `confidence`, from the top."""
        evidence: list[dict[str, Any]] | None = None
        """Only with `explain`: words with `start`, `end`, `text` and `weight`, highest first."""
        similar: list[dict[str, Any]] | None = None
        """Only with `explain`, on a server started with --explain: the nearest training rows."""

    predictions: list[Prediction]
    """A prediction for each text, in order."""


class ErrorResponse(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    detail: str
    """The cause, and what to do."""


async def read_request(request: Request, schema: Schema) -> tuple[PredictRequest, Inputs]:
    """Read and check the body. FastAPI's parsing has no size limit, and echoes a bad body back."""
    values = _parse(await _read(request))
    if not isinstance(values, dict):
        raise HTTPException(422, f"The body is not a JSON object. {_SHAPE}")
    if unknown := values.keys() - PredictRequest.model_fields.keys():
        raise HTTPException(422, f"The key {min(unknown)[:50]!r} is unknown. {_SHAPE}")
    try:
        body = PredictRequest.model_validate(values)
    except ValidationError as error:
        raise _http_error(error) from None
    return body, _inputs_of_texts(body, schema) if body.rows is None else _inputs_of_rows(
        body, schema
    )


def _inputs_of_rows(body: PredictRequest, schema: Schema) -> Inputs:
    if "texts" in body.model_fields_set or body.text_pairs is not None:
        raise HTTPException(422, "`rows` takes the place of `texts` and `text_pairs`. Send one.")
    try:
        inputs = read_rows(body.rows or [], schema)
    except UserError as error:
        raise HTTPException(422, str(error)) from None
    for at, texts in enumerate(zip(*inputs.sides, strict=True)):
        if max(map(len, texts)) > MAX_CHARACTERS:
            cause = f"has a text of over {MAX_CHARACTERS:,} characters. Shorten it."
            raise HTTPException(413, f"`rows[{at}]` {cause}")
    return inputs


def _inputs_of_texts(body: PredictRequest, schema: Schema) -> Inputs:
    if schema.extra_columns:
        example = json.dumps({"rows": [example_row(schema)]}, ensure_ascii=False)
        cause = f"This model also reads the columns {listed(schema.extra_columns)}."
        raise HTTPException(422, f"{cause} Send `rows` in place of `texts`, as in {example}.")
    if "texts" not in body.model_fields_set:
        raise HTTPException(422, f"`texts` is missing. {_SHAPE}")
    texts, pairs = body.texts, body.text_pairs
    if schema.pairs and len(pairs or ()) != len(texts):
        raise HTTPException(
            422,
            f"This model reads pairs of texts: `text_pairs` needs one for each of `texts`, and has "
            f"{len(pairs or ()):,} for {len(texts):,}.",
        )
    if pairs is not None and not schema.pairs:
        raise HTTPException(422, "This model reads single texts. Leave out `text_pairs`.")
    return Inputs(texts, pairs)


async def _read(request: Request) -> bytearray:
    """Read the body up to the size limit, counted as it arrives: a chunked one has no length."""
    too_large = HTTPException(
        413, f"The body is over {MAX_BYTES // 2**20} MiB. Send the texts in several requests."
    )
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "The body is compressed (Content-Encoding). Send plain JSON.")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The connection closed before the end of the body.") from None
    return body


def _parse(body: bytearray) -> object:
    if not body:
        raise HTTPException(400, f"The body is empty. {_SHAPE}")
    try:
        return json.loads(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        cause = f"is not UTF-8 (at byte {error.start:,}). Encode it as UTF-8, not GBK or UTF-16."
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        cause = f"is not valid JSON: {error.msg.removesuffix(' at')} at {place}. {_SHAPE}"
    except RecursionError:
        cause = f"is nested too deeply. {_SHAPE}"
    except ValueError:
        cause = f"holds a number with too many digits. {_SHAPE}"
    raise HTTPException(400, f"The body {cause}")


def _http_error(error: ValidationError) -> HTTPException:
    first = error.errors(include_input=False)[0]
    where = "".join(f"[{part}]" if isinstance(part, int) else part for part in first["loc"])
    items = "objects." if where == "rows" else f"strings. {_SHAPE}"
    status, cause = {
        "list_type": (422, f"must be a list of {items}"),
        "dict_type": (422, "must be an object, with the training file's column names as keys."),
        "string_type": (422, "must be a string."),
        "string_unicode": (422, "holds a lone surrogate (half an emoji, say). Remove it."),
        "too_long": (413, f"has over {MAX_TEXTS:,} texts. Send them in several requests."),
        "string_too_long": (413, f"has over {MAX_CHARACTERS:,} characters. Shorten it."),
    }.get(first["type"], (422, f"is refused: {first['msg']}. {_SHAPE}"))
    return HTTPException(status, f"`{where}` {cause}")
