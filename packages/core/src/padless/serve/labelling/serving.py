"""Serve the page until a signal says stop, and then write the sheet."""

import gc
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import count, takewhile
from pathlib import Path

from padless.data.predicting.replacing import protect, refuse_to_replace
from padless.errors import UserError
from padless.notices import chose, note
from padless.serve.labelling.app import create_app
from padless.serve.labelling.labeller import Labeller
from padless.serve.server import Server, claim_port, listen, stopped_by_signals
from padless.studies.labelling.journal import Journal, journal_path
from padless.studies.labelling.project import Project

# The same address each time lets an open tab go on after a restart.
USUAL_PORT = 8077


def serve_labelling(
    project: Project,
    port: int | None,
    out: Path | None,
    overwrite: bool,
    announce: Callable[[str], None],
    seed: int = 0,
) -> None:
    """`announce` is given the page's address, once the page answers."""
    name = project.source.resolve().name if project.source else "Texts"
    path = out or _usual_sheet(project.source)
    journal = Journal(journal_path(project.source or path), project)
    if out is None:
        # A sheet from before this journal began has answers that the journal lacks.
        if not journal.answered:
            protect(*takewhile(Path.exists, _names(path)))
        chose("sheet", _free_name(path), "--out")
    project.load_encoder()  # for the name of a new label
    labeller = Labeller(journal, seed)

    def write_sheet() -> Path:
        """If the sheet was edited or trained on meanwhile, the new one gets the next name."""
        free = out if out and overwrite else _free_name(path)
        project.write(free, overwrite=overwrite)
        return free

    server = Server(create_app(labeller, name, write_sheet), labeller)
    with ExitStack() as stack:
        listener, address = _listening(stack, port)
        gc.freeze()  # or a collection, which walks all of the framework's objects, delays a text
        stack.callback(gc.unfreeze)
        try:
            with stopped_by_signals(server):
                announce(address)
                note(
                    f"Open {address} to label. Each answer is saved in {journal.path}. "
                    "Ctrl-C stops the page and writes the sheet."
                )
                server.run(listener)
        finally:
            with labeller.visit(""):
                if journal.answered:
                    sheet = write_sheet()
                    note(f"Wrote {sheet}, with {len(project.answers):,} labelled. To train on it:")
                    note(f"  {project.train_command(sheet)}")


def _listening(stack: ExitStack, port: int | None) -> tuple[socket.socket, str]:
    if port is None:
        with suppress(UserError):
            return _listening(stack, USUAL_PORT)
    listener = stack.enter_context(claim_port("127.0.0.1", port or 0))
    return listener, listen(listener)


def _usual_sheet(source: Path | None) -> Path:
    """Beside the data if that can be written, and in Excel's format if the data is."""
    if source is None:
        return Path("labelled.csv")
    source = source if source.is_file() else source.resolve()
    suffix = {".xlsx": ".xlsx", ".xls": ".xlsx", ".tsv": ".tsv"}.get(source.suffix.lower(), ".csv")
    folder = source.parent if os.access(source.parent, os.W_OK) else Path()
    return folder / f"{source.stem.partition('.labelled')[0]}.labelled{suffix}"


def _names(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}{number}") for number in count(2))


def _free_name(path: Path) -> Path:
    """This name, or the first after it that replaces nothing of the user's."""
    return next(filter(_is_free, _names(path)))


def _is_free(path: Path) -> bool:
    try:
        refuse_to_replace(path)
    except UserError:
        return False
    return True
