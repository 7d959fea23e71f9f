"""The `serve` verb of both classifiers."""

from collections.abc import Callable
from pathlib import Path

from padless.classify.scoring import Predictor
from padless.cli.command import printed_json
from padless.notices import note
from padless.runs.record import BEST_MODEL
from padless.serve.server import Service, claim_port, listen, stopped_by_signals


def serve_verb(
    load: Callable[[], Predictor], run: Path, host: str, port: int, as_json: bool
) -> None:
    folder = run.expanduser().resolve()
    name = folder.parent.name if folder.name == BEST_MODEL else folder.name
    with claim_port(host, port) as listener:
        service = Service(load(), name)
        with stopped_by_signals(service):
            url = listen(listener)
            note(f"Serving {run}: POST {url}/predict, and see {url}/docs. Ctrl-C stops it.")
            print(printed_json({"url": url}) if as_json else url, flush=True)
            service.run(listener)
