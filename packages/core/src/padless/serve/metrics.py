"""What `GET /metrics` gives Prometheus. Each server has its own registry."""

from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from padless.classify.head import Prediction
from padless.notices import printable
from padless.serve.batcher import Batcher

_SHARES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


class Metrics(Collector):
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
