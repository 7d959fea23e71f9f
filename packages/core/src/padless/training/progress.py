"""Show work as it goes: a bar on a terminal, plain lines anywhere else."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from padless.notices import format_metrics, format_score, note, shows_bars
from padless.schedule import Schedule
from padless.training.loop import Evaluated, Event, Stepped

_SECONDS_BETWEEN_LINES = 15
_RECENT_STEPS = 50


@contextmanager
def show_progress(
    schedule: Schedule, start: int, validates: bool
) -> Iterator[Callable[[Event], None]]:
    recent: deque[Stepped] = deque(maxlen=_RECENT_STEPS)
    terminal, printed_at = shows_bars(), -float("inf")
    bar = Progress(
        TextColumn("{task.description}"),
        BarColumn(bar_width=None),
        MofNCompleteColumn(),
        TextColumn("{task.fields[status]}"),
        console=Console(stderr=True),
        redirect_stdout=False,
        refresh_per_second=2,
    )
    task = bar.add_task("", total=schedule.steps, completed=start, status="")

    def show(event: Event) -> None:
        nonlocal printed_at
        if isinstance(event, Evaluated):
            best = "  (best so far)" if event.best else ""
            when = f"step {event.step}" if schedule.eval_every else f"epoch {event.epoch}"
            note(f"{when}  {event.split}: {format_metrics(event.metrics)}{best}")
        if not isinstance(event, Stepped):
            return
        recent.append(event)
        epoch = f"epoch {event.epoch}/{schedule.epoch(schedule.steps)}"
        status = _status(recent, schedule.steps - event.step)
        if pause := schedule.pauses(event.step):
            status += "  validating" if validates else ""
        if terminal:
            bar.update(task, completed=event.step, description=epoch, status=status)
        elif pause or time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES:
            note(f"{epoch}  step {event.step}/{schedule.steps}  {status}")
            printed_at = time.monotonic()

    if terminal:
        with bar:
            yield show
    else:
        yield show


@contextmanager
def row_progress(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Count rows on standard error: a bar on a terminal, else a line now and then."""
    if shows_bars():
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(what, total=total)
            yield lambda rows: bar.advance(task, rows)
        return
    done, printed_at = 0, time.monotonic()

    def advance(rows: int) -> None:
        nonlocal done, printed_at
        done += rows
        if time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES:
            note(f"{what}: {done:,}{f' of {total:,}' if total else ''} rows")
            printed_at = time.monotonic()

    yield advance


def _status(recent: deque[Stepped], steps_left: int) -> str:
    seconds = max(sum(event.seconds for event in recent), 1e-9)
    loss = sum(event.update.loss for event in recent) / len(recent)
    speed = sum(event.update.tokens for event in recent) / seconds
    left = timedelta(seconds=round(steps_left * seconds / len(recent)))
    return f"loss {format_score(loss)}  {speed:,.0f} tokens/s  {left} left"
