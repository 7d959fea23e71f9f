"""Turn each framework's way of running out of memory into advice."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from padless.errors import UserError

_OUT_OF_MEMORY = re.compile(
    r"out of memory|can't allocate memory|bad_alloc|memory not enough|not enough memory", re.I
)


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
            raise UserError(f"Out of memory. {advice}") from error
        raise
