"""Progress through a known amount of work: a bar on a terminal, an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from padless.notices import note, printable, shows_bars

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the amount done so far."""
    if not shows_bars():
        note(title)
        last = time.monotonic()

        def log(done: int) -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                note(f"{title}: {done / max(total, 1):.0%}")

        yield log
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # With no thread to refresh the bar, workers can be forked while it shows.
    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task = bar.add_task(escape(printable(title)), total=total)
        yield lambda done: bar.update(task, completed=done, refresh=True)
