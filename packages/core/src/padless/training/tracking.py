"""Send a run to SwanLab. It never prompts, and its failure never stops training."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from padless.notices import warn
from padless.runs.experiment import Experiment

Log = Callable[[dict[str, Any]], None]


@contextmanager
def track(experiment: Experiment, run: Path, history: list[dict[str, Any]]) -> Iterator[Log]:
    """Yield a function that takes the lines of metrics.jsonl.

    SwanLab cannot resume offline, so a resumed run starts a new record and replays `history`.
    """
    if experiment.settings.tracker == "none":
        yield lambda line: None
        return
    session, failed = None, False

    @contextmanager
    def guarded() -> Iterator[None]:
        nonlocal failed
        try:
            with redirect_stdout(sys.stderr):
                yield
        except Exception as error:
            if not failed:
                warn(f"SwanLab failed ({error}). Training goes on; metrics.jsonl has every value.")
            failed = True

    def log(line: dict[str, Any]) -> None:
        if session is not None and not failed:
            values = {
                f"{line['split']}/{name}": value
                for name, value in line.items()
                if name not in ("split", "step") and value is not None
            }
            with guarded():
                session.log(values, step=line["step"])

    with guarded():
        session = _start(experiment, run)
    for line in history:
        log(line)
    state = "crashed"
    try:
        yield log
        state = "success"
    except KeyboardInterrupt:
        state = "aborted"
        raise
    finally:
        if session is not None:
            with guarded():
                session.finish(state)


def _start(experiment: Experiment, run: Path) -> Any:
    import swanlab

    settings = experiment.settings
    # Its terminal proxy would take over the streams that the progress bar and --json need.
    quiet: dict[str, Any] = {"interactive": False, "terminal": {"proxy_type": "none"}}
    return swanlab.init(
        mode=settings.tracker_mode,
        project=settings.project,
        name=settings.name or run.resolve().name,
        log_dir=str(run / "swanlog"),
        config=settings.recorded(),
        settings=swanlab.Settings(**quiet),
    )
