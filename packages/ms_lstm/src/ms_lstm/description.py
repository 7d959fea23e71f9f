"""What a saved model holds beside its weights: `model.json` and `vocabulary.txt`."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from ms_lstm import tokenizer
from ms_lstm.architecture import Architecture
from ms_lstm.vocabulary import Ids, Vocabulary
from padless import UserError

FORMAT = 1
MODEL, VOCABULARY, WEIGHTS = "model.json", "vocabulary.txt", "model.ckpt"
GRAPH = "model.mindir"


@dataclass(frozen=True)
class Description:
    architecture: Architecture
    vocabulary: Vocabulary
    max_length: int

    def encode(self, texts: Iterable[str]) -> list[Ids]:
        return [self.vocabulary.encode(text, self.max_length) for text in texts]


def write_description(folder: Path, description: Description) -> None:
    stored = {
        "format": FORMAT,
        "tokenizer": tokenizer.VERSION,
        "max_length": description.max_length,
        "architecture": asdict(description.architecture),
    }
    (folder / MODEL).write_text(json.dumps(stored, indent=2) + "\n")
    (folder / VOCABULARY).write_bytes(("\n".join(description.vocabulary.tokens) + "\n").encode())


def read_description(folder: Path) -> Description:
    try:
        stored = json.loads((folder / MODEL).read_bytes())
        for part, newest in (("format", FORMAT), ("tokenizer", tokenizer.VERSION)):
            if stored[part] > newest:
                raise UserError(
                    f"{folder / MODEL} has {part} version {stored[part]}, and this release reads "
                    f"up to {newest}. Upgrade ms_lstm."
                )
        architecture = TypeAdapter(Architecture).validate_python(stored["architecture"])
        # No token holds white space, so this also reads a file whose line ends were changed.
        vocabulary = Vocabulary(tuple((folder / VOCABULARY).read_bytes().decode().split()))
        if len(vocabulary) != architecture.vocabulary_size:
            raise ValueError(f"{VOCABULARY} should have {architecture.vocabulary_size:,} lines")
        return Description(architecture, vocabulary, int(stored["max_length"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{folder} does not hold a whole ms_lstm model ({error}). "
            "Give a run folder or its best_model/, or copy it again."
        ) from error
