"""What `padless.load` gives for a BART."""

import os
from collections.abc import Sequence

from fairseq_bart.generation import open_generator
from fairseq_bart.model.sources import find_source
from padless.data.cells import as_text
from padless.errors import UserError
from padless.notices import progress


class TrainedBart:
    """A run, a transformers folder or a fairseq checkpoint, kept loaded between calls."""

    def __init__(self, path: str | os.PathLike[str], *, device: str = "auto") -> None:
        with open_generator(find_source(os.fspath(path)), device) as generator:
            self._generator = generator

    def generate(self, texts: str | Sequence[str], *, beams: int | None = None) -> list[str]:
        """Write an output for each text, in order. By default with the model's saved `beams`."""
        if beams is not None and not 1 <= beams <= 100:
            raise UserError(f"beams={beams}: must be from 1 to 100.")
        texts = [texts] if isinstance(texts, str) else list(texts)
        self._generator.cut = 0
        with progress("Generating", len(texts)) as advance:
            outputs = self._generator(list(map(as_text, texts)), beams, advance)
        self._generator.warn_of_cuts()
        return outputs


def generate(
    run: str | os.PathLike[str],
    texts: str | Sequence[str],
    *,
    beams: int | None = None,
    device: str = "auto",
) -> list[str]:
    """Load a model, and write an output for each text."""
    return TrainedBart(run, device=device).generate(texts, beams=beams)
