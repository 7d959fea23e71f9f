"""The server's routes, and the counters that `GET /metrics` gives Prometheus."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel, ConfigDict

from padless import __version__
from padless.classify.head import Prediction
from padless.errors import UserError
from padless.models.policy import Policy
from padless.notices import printable
from padless.report.pages import render
from padless.runs.record import to_json
from padless.serve.batcher import WAITING_TEXTS, Batcher, Overloaded, Stopping
from padless.serve.bodies import (
    MAX_BYTES,
    MAX_CHARACTERS,
    MAX_EXPLAINED,
    MAX_TEXTS,
    ErrorResponse,
    PredictRequest,
    PredictResponse,
    read_request,
)
from padless.serve.rows import example_row

_ERRORS = {
    400: "The body is not JSON in UTF-8.",
    413: f"Over {MAX_BYTES // 2**20} MiB, {MAX_TEXTS:,} texts ({MAX_EXPLAINED} with `explain`), "
    f"or {MAX_CHARACTERS:,} characters in a text.",
    415: "The body is compressed.",
    422: "The JSON has the wrong shape for this model.",
    500: "The model failed on these texts.",
    503: f"Over {WAITING_TEXTS:,} texts would be waiting, or the server is stopping. Try again "
    "after Retry-After.",
}

_SHARES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


class Health(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    status: str
    """Always `ok`: the port answers only once the model is loaded."""
    task: str
    """single-label, multi-label or regression."""
    labels: list[str]
    """The model's labels. Empty for regression."""
    pairs: bool
    """Whether the model needs `text_pairs`."""
    extra_columns: list[str]
    """The columns that the model reads beside the text. If there are any, it needs `rows`."""
    requests: int
    """The requests that the model has answered since the start."""
    texts: int
    """The texts in those requests."""
    batches: int
    """The calls of the model that those requests took."""
    waiting: int
    """Texts in the queue now."""


def create_app(batcher: Batcher, name: str, policy: Policy | None = None) -> FastAPI:
    """Build the app. A request's own thresholds overrule those of `policy`."""
    schema, usual, counts = (
        batcher.predictor.head.schema,
        policy or Policy(),
        _ServerMetrics(batcher),
    )
    # FastAPI's own documentation pages load from a CDN, which a firewall may block.
    app = FastAPI(title=f"Padless: {name}", version=__version__, docs_url=None, redoc_url=None)
    texts = {"texts": ["A text"]} | ({"text_pairs": ["Its pair"]} if schema.pairs else {})
    example = {"rows": [example_row(schema)]} if schema.extra_columns else texts
    body = {"application/json": {"schema": PredictRequest.model_json_schema(), "example": example}}
    responses: dict[int | str, dict[str, Any]] = {
        200: {"model": PredictResponse, "description": "The predictions."},
        **{code: {"model": ErrorResponse, "description": why} for code, why in _ERRORS.items()},
    }

    @app.post(
        "/predict",
        operation_id="predict",
        responses=responses,
        openapi_extra={"requestBody": {"required": True, "content": body}},
    )
    async def predict(request: Request) -> Response:
        """Label texts. Requests that arrive together share a batch."""
        try:
            with counts.seconds.time():
                response = await answer(request)
        except HTTPException as error:
            counts.requests.labels(error.status_code).inc()
            raise
        counts.requests.labels(response.status_code).inc()
        return response

    async def answer(request: Request) -> Response:
        given, inputs = await read_request(request, schema)
        own = given.model_dump(include=set(Policy.model_fields), exclude_none=True)
        chosen = usual.model_copy(update=own)
        if chosen.explain and len(inputs) > MAX_EXPLAINED:
            cure = 'Send them in several requests, or with "explain": false.'
            raise HTTPException(413, f"Over {MAX_EXPLAINED} texts are too many to explain. {cure}")
        try:
            chosen.check(batcher.predictor, "`{}`".format)
            work = batcher.submit(inputs, bool(chosen.explain))
            found = await _while_connected(request, work)
        except Stopping:
            message = "The server is stopping, and had no time left for this request."
            raise HTTPException(503, message, {"Retry-After": "1"}) from None
        except Overloaded:
            message = "The server has more texts waiting than it holds. Try again shortly."
            raise HTTPException(503, message, {"Retry-After": "1"}) from None
        except UserError as error:
            raise HTTPException(422, str(error)) from None
        except Exception as error:
            logging.getLogger("uvicorn.error").exception("The model failed on a request.")
            message = f"The model failed ({type(error).__name__}). The server's log has the cause."
            raise HTTPException(500, message) from None
        if found is None:
            raise HTTPException(400, "The connection closed before the answer.")
        found = [*map(chosen.apply, found)]
        counts.count(found)
        ids = [{"id": row["id"]} if "id" in row else {} for row in given.rows or [{}] * len(found)]
        answers = [own | one.as_json() for own, one in zip(ids, found, strict=True)]
        reply = to_json({"predictions": answers})
        # In a JSON string, this escape of a label's stray surrogate reads back as the same.
        return Response(reply.encode(errors="backslashreplace"), media_type="application/json")

    @app.get("/health", operation_id="health", response_description="The server is up.")
    async def health() -> Health:
        """What is served, and how much so far. It does not wait for the model."""
        return Health(
            status="ok",
            task=schema.task,
            labels=list(schema.labels),
            pairs=schema.pairs,
            extra_columns=list(schema.extra_columns),
            requests=batcher.requests,
            texts=batcher.texts,
            batches=batcher.batches,
            waiting=batcher.waiting,
        )

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        return Response(generate_latest(counts.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def try_it() -> HTMLResponse:
        model = {"labels": schema.labels, "explains": schema.task_type.explains}
        model |= {"max_characters": MAX_CHARACTERS, **usual.model_dump()}
        values = {"name": name, "schema": schema, "model": model}
        return HTMLResponse(render("try.html", "padless.serve", **values))

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        values = {"name": name, "api": app.openapi(), "url": request.base_url}
        return HTMLResponse(render("docs.html", "padless.serve", **values))

    return app


async def _while_connected(
    request: Request, work: Future[list[Prediction]]
) -> list[Prediction] | None:
    """The result, or None if the client hangs up first, which cancels the work."""
    answer = asyncio.wrap_future(work)
    # After the body, the only message left to receive is the disconnection.
    gone = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answer, gone), return_when=asyncio.FIRST_COMPLETED)
        return answer.result() if answer.done() else None
    finally:
        gone.cancel()
        answer.cancel()


class _ServerMetrics(Collector):
    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self.registry = own = CollectorRegistry()
        own.register(self)
        ProcessCollector(registry=own)
        self.requests = Counter("padless_requests", "POST /predict", ["status"], registry=own)
        self.seconds = Histogram("padless_request_seconds", "POST /predict", registry=own)
        self._labels = Counter("padless_predictions", "Labels given", ["label"], registry=own)
        self._abstained = Counter("padless_abstained", "Texts below a threshold", registry=own)
        self._shares = {
            name: Histogram(f"padless_{name}", f"Each text's {name}", buckets=_SHARES, registry=own)
            for name in ("confidence", "familiarity")
        }

    def count(self, predictions: Sequence[Prediction]) -> None:
        for found in predictions:
            self._abstained.inc(found.abstained)
            for name, histogram in self._shares.items():
                if (share := getattr(found, name)) is not None:
                    histogram.observe(share)
            for label in (
                found.prediction if isinstance(found.prediction, list) else [found.prediction]
            ):
                if isinstance(label, str):
                    self._labels.labels(printable(label).encode(errors="replace").decode()).inc()

    def collect(self) -> Iterator[Metric]:
        batcher, cut = self._batcher, self._batcher.predictor.tally["cut"]
        yield CounterMetricFamily("padless_texts", "Texts answered", batcher.texts)
        yield CounterMetricFamily("padless_cut_texts", "Texts longer than the model reads", cut)
        yield CounterMetricFamily("padless_batches", "Calls of the model", batcher.batches)
        yield GaugeMetricFamily("padless_waiting_texts", "Texts in the queue", batcher.waiting)
