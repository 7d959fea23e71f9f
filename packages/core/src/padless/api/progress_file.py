"""The answers so far of a long `predict --out`, from which the same command goes on after a kill.

They are in a hidden file beside the output, a line of JSON for each chunk. A line counts only for
the same rows, model and flags. The output itself is written anew, so every format can resume.
"""

import glob
import hashlib
import json
from array import array
from base64 import b64decode, b64encode
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from padless import __version__
from padless.api.workers import Answered, Job, answer_chunks
from padless.classify.head import Entity, Prediction
from padless.classify.inputs import Inputs
from padless.data.predicting.inputs import RowChunk
from padless.data.predicting.replacing import writing_errors
from padless.errors import UserError
from padless.models.predictor import Predictor
from padless.notices import note

_USUAL = vars(Prediction(None))


@dataclass(frozen=True)
class ProgressFile:
    file: BinaryIO
    job: Job
    identity: str

    def answer(
        self, predictor: Predictor, chunks: Iterator[RowChunk], rows: int
    ) -> Generator[Answered, None, None]:
        """As `answer_chunks`, but with the stored answers for as long as they apply."""
        done = 0
        for chunk in chunks:
            if (found := self._read(chunk.inputs)) is None:
                chunks = chain([chunk], chunks)
                break
            predictor.count(chunk.inputs, found)
            done += len(found)
            yield chunk, found
        if done:
            note(f"Going on after {done:,} rows, which an earlier try answered.")
        for chunk, found in answer_chunks(self.job, predictor, chunks, rows - done):
            self._write(chunk.inputs, found)
            yield chunk, found

    def _read(self, inputs: Inputs) -> list[Prediction] | None:
        start, line = self.file.tell(), self.file.readline()
        check, _, answers = line.partition(b" ")
        if check == self._check(inputs, answers):
            return [
                _prediction(fields, self.job.head.schema.labels) for fields in json.loads(answers)
            ]
        self.file.seek(start)
        self.file.truncate()
        return None

    def _write(self, inputs: Inputs, found: list[Prediction]) -> None:
        rows = [_fields(one, self.job.head.schema.labels) for one in found]
        answers = json.dumps(rows).encode() + b"\n"
        self.file.write(self._check(inputs, answers) + b" " + answers)
        self.file.flush()

    def _check(self, inputs: Inputs, answers: bytes) -> bytes:
        """A hash of all that a line depends on, and of the line, which a kill may have cut."""
        given = json.dumps([self.identity, vars(inputs)], default=list).encode()
        return hashlib.blake2b(given + answers, digest_size=16).hexdigest().encode()


@contextmanager
def open_progress(out: str | Path, job: Job) -> Iterator[ProgressFile]:
    """The file is deleted once the block ends well."""
    target = Path(out).expanduser()
    path = target.with_name(f".{target.name}.progress")
    lock = FileLock(f"{path}.lock", blocking=False)
    with writing_errors(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(f"Another command is writing {target}. Choose another --out.") from None
    try:
        for draft in target.parent.glob(f".{glob.escape(target.name)}.[0-9]*.partial"):
            draft.unlink(missing_ok=True)  # of the try that was killed
        with writing_errors(target):
            path.touch()
            file = path.open("r+b")
        is_done = False
        try:
            yield ProgressFile(file, job, _identity(job))
            is_done = True
        finally:
            with suppress(OSError):  # a full disk, which has been reported
                file.close()
            if is_done or not path.stat().st_size:
                path.unlink()
            else:
                note(f"The answers so far are in {path}. The same command goes on from there.")
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def _identity(job: Job) -> str:
    """The model's files and the flags. The device may change, as it moves only the last digits."""
    flags = replace(job, files=None, request=job.request._replace(device=""))
    return repr((__version__, job.files and job.files.stamps, flags))


def _fields(found: Prediction, labels: Sequence[str]) -> dict[str, Any]:
    """A prediction, in as little room as keeps it exact."""
    fields = {name: value for name, value in found.as_json().items() if value is not _USUAL[name]}
    if found.probabilities and tuple(found.probabilities) == labels:
        fields["probabilities"] = b64encode(array("d", found.probabilities.values())).decode()
    return fields


def _prediction(fields: dict[str, Any], labels: Sequence[str]) -> Prediction:
    if "entities" in fields:
        fields["entities"] = [Entity(**one) for one in fields["entities"]]
    if isinstance(packed := fields.get("probabilities"), str):
        fields["probabilities"] = dict(zip(labels, array("d", b64decode(packed)), strict=True))
    return Prediction(fields.pop("prediction", None), **fields)
