"""Which encoder to take when --model is not given. docs/benchmarks.md has the trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from padless.data.language import detect_language
from padless.data.splits import Splits
from padless.devices.device import Kind
from padless.notices import chose
from padless.runs.formats import RECORD
from padless.runs.record import BEST_MODEL

BY_LANGUAGE = {
    "english": ("google-bert/bert-base-uncased", "as the text is in English"),
    "chinese": ("google-bert/bert-base-chinese", "as the text is in Chinese"),
    "other": ("FacebookAI/xlm-roberta-base", "as the text is not clearly English or Chinese"),
}


def choose_model(named: str | None, texts: Sequence[str]) -> str:
    if named is None:
        model, reason = BY_LANGUAGE[detect_language(texts)]
        chose("model", model, "--model", reason)
        return model
    folder = Path(named).expanduser()
    if (folder / RECORD).is_file():  # a run stands for its best model
        return str(folder / BEST_MODEL)
    return str(folder) if folder.is_dir() else named


# From here on, fine-tuning a base-size encoder is worth four times the wait.
_MANY_ROWS, _MANY_FOR_A_LABEL = 5000, 300
_MANY_LABELS = 10
_CHARACTERS_IN_A_TOKEN = {"english": 4.2, "chinese": 1.1, "other": 3.5}


@dataclass(frozen=True)
class Encoder:
    name: str
    reason: str
    weights: float
    """In its layers, which is what a token costs."""
    epochs: float = 0
    """With time for fewer epochs than this, the next quicker one gives the better model."""


_MINILM_6 = "sentence-transformers/all-MiniLM-L6-v2"
_MINILM_12 = "sentence-transformers/all-MiniLM-L12-v2"
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_E5 = "intfloat/e5-small-v2"
_QUICKER = "as --time is too short for a larger one"


def candidates(splits: Splits, device: Kind, timed: bool) -> list[Encoder]:
    """The encoders to try: the best first, and then ever quicker ones for a short --time."""
    language, rows, schema = detect_language(splits.texts), len(splits.train), splits.schema
    name, reason = BY_LANGUAGE[language]
    wants_base = schema.pairs or rows >= max(_MANY_ROWS, _MANY_FOR_A_LABEL * schema.outputs)
    if language == "chinese":  # even frozen, it beats the multilingual encoder
        return [Encoder(name, reason, 85e6), Encoder(_MULTILINGUAL, _QUICKER, 21e6)]
    found = [Encoder(name, reason, 85e6, epochs=1.5)] if wants_base else []
    if language == "other":
        return [*found, Encoder(_MULTILINGUAL, _QUICKER if found else reason, 21e6)]
    if schema.outputs <= _MANY_LABELS:
        reason = "a sentence encoder for English with few labels"
        found.append(Encoder(_E5, _QUICKER if found else reason, 21e6))
    else:
        reason = "a sentence encoder for English with many labels"
        if splits.unlabelled is not None:  # reading twice as long saves a person's labels
            found.append(Encoder(_MINILM_12, _QUICKER if found else reason, 21e6))
        elif timed or device != "cpu":
            found.append(Encoder(_MINILM_12, _QUICKER if found else reason, 21e6, epochs=6))
    return [*found, Encoder(_MINILM_6, _QUICKER if found else reason, 11e6)]


def frozen_model(named: str | None, splits: Splits) -> str:
    """The encoder for work that fine-tunes nothing."""
    if named is not None:
        return choose_model(named, ())
    # Frozen, an encoder that was trained on sentences is both the better and the quicker.
    encoder = next(one for one in candidates(splits, "cpu", False) if not one.epochs)
    chose("model", encoder.name, "--model", encoder.reason)
    return encoder.name


def operations(encoder: Encoder, splits: Splits) -> float:
    """Roughly the floating-point operations in the shortest useful run of an encoder."""
    train = splits.train
    characters = train.inputs.characters()
    tokens = characters / _CHARACTERS_IN_A_TOKEN[detect_language(train.texts)] + 2
    scored = sum(len(rows) for rows in (splits.valid, splits.test) if rows is not None)
    forward_rows = 1.5 * scored + min(len(train), 1000) + 3 * encoder.epochs * len(train)
    return 2 * encoder.weights * float(tokens.clip(max=512).mean()) * forward_rows
