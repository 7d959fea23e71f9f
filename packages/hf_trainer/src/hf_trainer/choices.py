"""Which encoder to take when --model is not given. docs/benchmarks.md has the trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hf_trainer.makers import usage_of
from hf_trainer.settings import Settings
from padless.data.language import detect_language
from padless.data.splits import Splits
from padless.devices.device import Kind
from padless.fitting.folds import folds_blended
from padless.fitting.hints import labels_without_rows
from padless.fitting.parts import NEIGHBOURS, SIMILARITY
from padless.fitting.settings import FEW_ROWS
from padless.fitting.updating import old_folder, parts_in
from padless.notices import chose
from padless.runs.formats import RECORD
from padless.runs.record import BEST_MODEL, read_record
from padless.tokens.encoded import MOST_TRAINED_TOKENS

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
_MANY_LABELS, _MOST_NEIGHBOURS = 10, 10_000
_CHARACTERS_IN_A_TOKEN = {"english": 4.2, "chinese": 1.1, "other": 3.5}


@dataclass(frozen=True)
class Encoder:
    name: str
    reason: str
    weights: float
    """In its layers, which is what a token costs."""
    epochs: float = 0
    """With time for fewer epochs than this, the next quicker one gives the better model."""
    layers: int | None = None
    frozen_rows: float = 1000
    """The fewest that a useful head is fitted on."""


_MINILM_6 = "sentence-transformers/all-MiniLM-L6-v2"
_MINILM_12 = "sentence-transformers/all-MiniLM-L12-v2"
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_E5 = "intfloat/e5-small-v2"
_NLI = "cross-encoder/nli-MiniLM2-L6-H768"
_ROBERTA, _DISTILROBERTA = "FacebookAI/roberta-base", "distilbert/distilroberta-base"
_QUICKER = "as --time is too short for a larger one"
_SECONDS = {
    _MINILM_6: _E5,
    _MINILM_12: _E5,
    _E5: _MINILM_6,
    BY_LANGUAGE["chinese"][0]: _MULTILINGUAL,
}
SECOND = "second encoder"


def candidates(splits: Splits, device: Kind, timed: bool) -> list[Encoder]:
    """The encoders to try: the best first, and then ever quicker ones for a short --time."""
    language, rows, schema = detect_language(splits.texts), len(splits.train), splits.schema
    name, reason = BY_LANGUAGE[language]
    if schema.task_type.tags_words:
        return _taggers(splits)
    if language == "english" and schema.pairs:  # it starts out knowing how two texts relate
        reason = "an encoder for English pairs"
        return [Encoder(_NLI, reason, 43e6), Encoder(_MINILM_6, _QUICKER, 11e6)]
    wants_base = schema.pairs or rows >= max(_MANY_ROWS, _MANY_FOR_A_LABEL * schema.outputs)
    if language == "chinese":
        return depths_of(name, reason, splits)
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


def _taggers(splits: Splits) -> list[Encoder]:
    """Encoders that see capitals, and were trained on words and not for a sentence's vector."""
    language = detect_language(splits.texts)
    name, reason = BY_LANGUAGE[language]
    if language == "chinese":
        return depths_of(name, reason, splits)
    if language == "other":
        found = [Encoder(name, reason, 85e6), Encoder(_MULTILINGUAL, _QUICKER, 21e6)]
        return _for_tagging(found, (30_000, 0), splits)
    found = [
        Encoder(_ROBERTA, "a cased encoder for English", 85e6),
        Encoder(_DISTILROBERTA, _QUICKER, 43e6),
        Encoder(_MINILM_6, _QUICKER, 11e6),
    ]
    return _for_tagging(found, (70_000, 0, 0), splits)


def best_tagger(named: str | None, splits: Splits) -> str:
    """The encoder for entities where time sets no limit."""
    if named is not None:
        return choose_model(named, ())
    best = _taggers(splits)[0]
    chose("model", best.name, "--model", best.reason)
    return best.name


def _for_tagging(found: list[Encoder], trained: Sequence[int], splits: Splits) -> list[Encoder]:
    """Each encoder pays once there is time to train it on so many tokens, or for three epochs."""
    tokens = mean_tokens(splits)
    return [
        replace(one, epochs=min(count / tokens / len(splits.train), 3), frozen_rows=15_000 / tokens)
        for one, count in zip(found, trained, strict=True)
    ]


def depths_of(name: str, reason: str, splits: Splits) -> list[Encoder]:
    """Chinese has no good small encoder. Its BERT's lower layers beat the multilingual one."""
    if name != BY_LANGUAGE["chinese"][0]:
        return [Encoder(name, reason, 0)]
    found = [Encoder(name, reason, 85e6 * (n or 12) / 12, layers=n) for n in (None, 6, 4)]
    tags_words = splits.schema.task_type.tags_words
    return _for_tagging(found, (70_000, 12_000, 0), splits) if tags_words else found


def second_model(settings: Settings, splits: Splits, first: str) -> str | None:
    """A sentence encoder that knows other things than the first, where one is worth trying."""
    if not settings.blend or settings.second_model:
        return settings.second_model
    if old := old_folder(settings):
        record = read_record(old.parent) if (old.parent / RECORD).is_file() else None
        was_used = {SECOND, SIMILARITY} & {*parts_in(old)}
        return record.settings.get("second_model") if record and was_used else None
    is_named = bool(settings.given.get("model"))  # whoever names a model expects no other download
    if splits.schema.pairs:
        usual = _MINILM_6 if detect_language(splits.texts) == "english" else _MULTILINGUAL
        return (first if usage_of(first).pooling else None) if is_named else usual
    has_hints = splits.unlabelled is not None or labels_without_rows(splits)
    is_few = len(splits.train) < FEW_ROWS or folds_blended(splits, SECOND)
    return _SECONDS.get(first) if is_few and not (is_named or has_hints) else None


def wants_neighbours(settings: Settings, splits: Splits) -> bool:
    """Whether the nearest rows may add to the head, and repay a pass over the training rows."""
    rows, schema = len(splits.train), splits.schema
    is_few = rows < FEW_ROWS or (len(schema.labels) > _MANY_LABELS and rows <= _MOST_NEIGHBOURS)
    is_few |= folds_blended(splits, NEIGHBOURS)
    has_classes = schema.task_type.loss == "cross_entropy" and not schema.pairs
    return settings.blend and has_classes and is_few and settings.teacher is None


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
    scored = sum(len(rows) for rows in (splits.valid, splits.test) if rows is not None)
    forward_rows = 1.5 * scored + min(len(train), encoder.frozen_rows)
    forward_rows += 3 * encoder.epochs * len(train)
    return 2 * encoder.weights * mean_tokens(splits) * forward_rows


def mean_tokens(splits: Splits) -> float:
    """About how many tokens of a row training reads, from its characters."""
    train = splits.train
    tokens = train.inputs.characters() / _CHARACTERS_IN_A_TOKEN[detect_language(train.texts)] + 2
    most = np.inf if splits.schema.task_type.tags_words else MOST_TRAINED_TOKENS
    return float(tokens.clip(max=most).mean())
