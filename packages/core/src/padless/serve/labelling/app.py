"""The page's routes. Each tab names itself with `?tab=`, and a script may leave that out."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from pydantic import BaseModel
from starlette.types import ASGIApp

from padless.errors import UserError
from padless.notices import warn
from padless.report.pages import render
from padless.serve.guard import guarded
from padless.serve.labelling.labeller import Labeller
from padless.serve.labelling.replies import describe_status, describe_text
from padless.studies.labelling.project import Project

_SHAPE = 'Send application/json, such as {"id": "the text\'s id", "labels": ["a label"]}.'


class _Text(BaseModel, extra="forbid"):
    id: str


class _Answer(_Text):
    labels: list[str]
    new: bool = False
    """Whether a label that is not listed is meant, and no typing mistake."""


class _Reply(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, since a user's text may hold a lone surrogate."""
        return json.dumps(content).encode()


def create_app(labeller: Labeller, name: str, write_sheet: Callable[[], Path]) -> ASGIApp:
    project = labeller.project
    app = FastAPI(openapi_url=None)

    def find(key: str) -> int:
        if (row := project.find(key)) is None:
            raise HTTPException(404, "No text has this id. Reload the page, or GET /api/next.")
        return row

    def showing(row: int | None, tab: str) -> Response:
        text = None if row is None else describe_text(labeller, row)
        return _Reply({"next": text, "status": describe_status(labeller, tab)})

    @app.get("/")
    def page() -> Response:
        return HTMLResponse(render("label.html", "padless.serve.labelling", name=name))

    @app.get("/api/next")
    def next_text(tab: str = "") -> Response:
        with labeller.visit(tab):
            return showing(labeller.next(tab), tab)

    @app.post("/api/answer")
    def answer(body: _Answer, tab: str = "") -> Response:
        with labeller.visit(tab):
            labeller.answer(tab, find(body.id), _checked_labels(body, project))
            return showing(labeller.next(tab), tab)

    @app.post("/api/skip")
    def skip(body: _Text, tab: str = "") -> Response:
        with labeller.visit(tab):
            labeller.skip(tab, find(body.id))
            return showing(labeller.next(tab), tab)

    @app.post("/api/undo")
    def undo(tab: str = "") -> Response:
        with labeller.visit(tab):
            return showing(labeller.undo(tab), tab)

    @app.post("/api/unskip")
    def unskip(tab: str = "") -> Response:
        with labeller.visit(tab):
            labeller.journal.skipped.clear()
            return showing(labeller.next(tab), tab)

    @app.post("/api/leave", status_code=204)
    def leave(tab: str = "") -> None:
        with labeller.visit(tab):
            labeller.leave(tab)

    @app.get("/api/status")
    def status(tab: str = "") -> Response:
        with labeller.visit(tab):
            return _Reply(describe_status(labeller, tab))

    @app.get("/api/texts/{key}")
    def text(key: str, tab: str = "") -> Response:
        with labeller.visit(tab):
            return _Reply(describe_text(labeller, find(key)))

    @app.post("/api/finish")
    def finish(tab: str = "") -> Response:
        with labeller.visit(tab):
            path, count = write_sheet().absolute(), len(project.answers)
            command = project.train_command(path)
            return _Reply({"sheet": str(path), "command": command, "labelled": count})

    @app.get("/sheet")
    def sheet(tab: str = "") -> Response:
        with labeller.visit(tab):
            path = write_sheet()
            return FileResponse(path, filename=path.name)

    @app.exception_handler(OSError)
    def unsaved(_: Request, error: OSError) -> Response:
        detail = f"{error.filename or labeller.journal.path} cannot be written: {error.strerror}."
        warn(f"{detail} The last action on the page was not saved.")
        return _Reply({"detail": detail}, 507)

    @app.exception_handler(UserError)
    def refused(_: Request, error: UserError) -> Response:
        return _Reply({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    def misshapen(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _Reply({"detail": f"`{first['loc'][-1]}`: {first['msg']}. {_SHAPE}"}, 422)

    return guarded(app)


def _checked_labels(body: _Answer, project: Project) -> list[str]:
    task, labels = project.task, list(dict.fromkeys(map(project.spelling, body.labels)))
    if len(labels) != 1 and task.cell == "label":
        raise UserError("Give one label. For several or none, start with --task multi-label.")
    for label in labels:
        if label not in task.labels and not body.new:
            raise UserError(f'{label[:50]!r} is not a label. To add it, send "new": true.')
    return labels
