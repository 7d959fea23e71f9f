"""The page's answers, on disk before the next text shows.

The journal lies beside the user's file, with a line of JSON for each action. Lines are only added,
so several processes can share it. A text is named by its hash, so rows may move in the meantime.
"""

import os
import secrets
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from padless.data.predicting.replacing import state_file
from padless.errors import UserError
from padless.notices import note, warn
from padless.report.wording import count
from padless.studies.labelling.project import Answer, Project


class Entry(BaseModel, frozen=True):
    action: Literal["answer", "skip", "undo", "show"]
    """An undo takes back its tab's last answer or skip."""
    tab: str
    """For `show`, the process."""
    key: str = ""
    labels: tuple[str, ...] = ()
    round: int = 0
    is_chosen: bool = False
    given: tuple[str, ...] | None = None
    """What the user's file said at the time. If it says something else now, that is newer."""


def journal_path(data: Path) -> Path:
    """Beside the data, or in the user's state folder where that cannot be written."""
    data = data.resolve()
    beside = data.with_name(f"{data.name}.answers")
    return beside if os.access(data.parent, os.W_OK) else state_file("answers", data)


class Journal:
    """Keeps `project.answers` as the user's file and the journal together have them."""

    def __init__(self, path: Path, project: Project) -> None:
        self.path, self.project = path, project
        self.skipped: set[int] = set()
        self.answered: dict[int, None] = {}
        """The rows whose answer comes from the journal, the latest last."""
        self.checked: set[int] = set()
        """The rows that a person has answered for a second time."""
        self.shown_elsewhere: set[int] = set()
        """The rows that another process has handed out."""
        self.changes = 0
        self._process = secrets.token_hex(4)
        self._given = dict(project.answers)
        self._by_key: dict[str, list[Entry]] = defaultdict(list)
        self._by_tab: dict[str, list[Entry]] = defaultdict(list)
        self._bytes_read = 0
        self._lock = FileLock(path.with_name(f".{path.name}.lock"))
        self.catch_up()
        if self.answered:
            note(f"Took {count(len(self.answered), 'earlier answer')} from {path}.")
        if lost := sum(project.find(key) is None for key in self._by_key if self._answers(key)):
            warn(
                f"{path} also holds answers for {count(lost, 'text')} that the data no longer has."
            )

    def last(self, tab: str) -> Entry | None:
        """What an undo in this tab would take back."""
        return entries[-1] if (entries := self._by_tab.get(tab)) else None

    def answer(self, tab: str, row: int, answer: Answer) -> None:
        key, given = self.project.key(row), self._given_labels(row)
        self._append(Entry(action="answer", tab=tab, key=key, given=given, **vars(answer)))

    def skip(self, tab: str, row: int, is_chosen: bool) -> None:
        self._append(Entry(action="skip", tab=tab, key=self.project.key(row), is_chosen=is_chosen))

    def undo(self, tab: str) -> None:
        self._append(Entry(action="undo", tab=tab))

    def show(self, row: int) -> None:
        """Ask other processes to leave this text alone. Nothing is lost if that fails."""
        with suppress(OSError):
            self._append(Entry(action="show", tab=self._process, key=self.project.key(row)))

    def catch_up(self) -> None:
        """Apply the lines added since the last call, by this process or by another."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._bytes_read)
                *lines, unfinished = file.read().split(b"\n")
                self._bytes_read = file.tell() - len(unfinished)
        except FileNotFoundError:
            return
        for key in dict.fromkeys(map(self._take, lines)):
            if key and (row := self.project.find(key)) is not None:
                self._settle(key, row)
        if lines:
            self.project.drop_unused_labels()

    def _append(self, entry: Entry) -> None:
        """Raises OSError, and changes nothing, unless the entry has reached the disk."""
        line = entry.model_dump_json(exclude_defaults=True).encode() + b"\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock, self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            self._bytes_read = min(self._bytes_read, size)  # the journal was deleted meanwhile
            file.seek(max(size - 1, 0))
            if file.read(1) not in (b"", b"\n"):  # a crash cut the last line short
                line = b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
                if entry.action != "show":
                    os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        self.catch_up()

    def _take(self, line: bytes) -> str | None:
        """Returns the key of the text that the line concerns."""
        try:
            entry = Entry.model_validate_json(line)
        except ValidationError:
            warn(f"a damaged line of {self.path} is left out.")
            return None
        if entry.action == "show":
            if entry.tab != self._process and (row := self.project.find(entry.key)) is not None:
                self.shown_elsewhere.add(row)
            return None
        if entry.action != "undo":
            self._by_tab[entry.tab].append(entry)
            self._by_key[entry.key].append(entry)
            return entry.key
        if not self._by_tab[entry.tab]:
            return None
        undone = self._by_tab[entry.tab].pop()
        self._by_key[undone.key] = [one for one in self._by_key[undone.key] if one is not undone]
        return undone.key

    def _answers(self, key: str) -> list[Entry]:
        return [entry for entry in self._by_key[key] if entry.action == "answer"]

    def _given_labels(self, row: int) -> tuple[str, ...] | None:
        return self._given[row].labels if row in self._given else None

    def _settle(self, key: str, row: int) -> None:
        answers = [one for one in self._answers(key) if one.given == self._given_labels(row)]
        answer = self._given.get(row)
        self.answered.pop(row, None)
        if answers:
            last = answers[-1]
            if len(last.labels) != 1 and self.project.task.cell == "label":
                raise UserError(
                    f"The answers in {self.path} are multi-label. Add --task multi-label, or "
                    "delete that file to start afresh."
                )
            answer = Answer(
                tuple(map(self.project.add_label, last.labels)), last.round, last.is_chosen
            )
            self.answered[row] = None
        self.project.answer(row, answer)
        is_checked = len(answers) + (row in self._given) > 1
        (self.checked.add if is_checked else self.checked.discard)(row)
        is_skipped = answer is None and any(one.action == "skip" for one in self._by_key[key])
        (self.skipped.add if is_skipped else self.skipped.discard)(row)
        self.changes += 1
