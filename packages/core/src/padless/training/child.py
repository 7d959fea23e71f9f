"""Call a function in a child process, as often as needed.

The child reads pickles from a pipe, so it ends with its parent, however that ends. Unlike a child
of `multiprocessing`, it does not run the user's script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

from padless.allocator import collect_seldom
from padless.notices import silenced

T = TypeVar("T")
OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
"""On Windows, what keeps Ctrl-C from a child process."""


class ChildFailed(Exception):
    """The child ended without an answer. If the function raised, the caller can repeat the call."""


class Child(Generic[T]):
    def __init__(self, function: Callable[..., T], threads: int) -> None:
        limits = dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS"), str(threads))
        self._unsent: Callable[..., T] | None = function
        self._process: Any = None
        with suppress(OSError):  # too many processes, or too little memory
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env=dict(os.environ) | limits,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for the parent
                creationflags=OWN_GROUP,
            )

    def __call__(self, *arguments: object) -> T:
        """Wait for the result. Only one thread may do so at a time."""
        found: T = pickle.loads(self.pickled(*arguments))
        return found

    def pickled(self, *arguments: object) -> bytes:
        """The result, for a thread that must not import what loading it would."""
        if self._process is None:
            raise ChildFailed
        try:
            pickle.dump((self._unsent, arguments), self._process.stdin)
            self._unsent = None
            self._process.stdin.flush()
            return bytes(pickle.load(self._process.stdout))
        except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
            raise ChildFailed from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process is None:
            return
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe.close()


def _serve() -> None:
    answers, function = os.fdopen(os.dup(1), "wb"), None
    os.dup2(2, 1)  # whatever a framework prints must stay out of the answers
    collect_seldom()
    with suppress(Exception), silenced():
        while True:
            sent, arguments = pickle.load(sys.stdin.buffer)
            function = function or sent
            pickle.dump(pickle.dumps(function(*arguments)), answers)
            answers.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
