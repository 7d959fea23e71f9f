"""From settings and text to a model's description, first weights and rows of ids."""

import math
from collections.abc import Container
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ms_lstm.architecture import Architecture, Description, Weights, first_weights, read_description
from ms_lstm.embeddings import WordVectors, read_vectors
from ms_lstm.encoding import Corpus, build_vocabulary, commonest_tokens
from ms_lstm.settings import PRESETS, Settings
from padless import UserError
from padless.data import limits
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.models.head import Head
from padless.notices import chose, note, waiting, warn
from padless.runs.record import DataRecord, find_model
from padless.schedule import Schedule
from padless.settings import flag
from padless.tokens.encoded import MOST_TRAINED_TOKENS
from padless.tokens.vocabulary import Ids, Vocabulary, shorten

_EMBEDDING_SIZE, _MAX_LENGTH = 64, 768
_ENOUGH_STEPS, _MOST_EPOCHS = 600, 20


@dataclass(frozen=True)
class Prepared:
    settings: Settings
    """With the choices filled in."""
    description: Description
    rows: list[Ids]
    weights: Weights
    base: Path | None = None
    """A saved model, whose weights take the place of those above."""
    keeps_head: bool = False
    embeddings: DataRecord | None = None
    new_vectors: WordVectors | None = None
    """Pretrained vectors for words that the saved model lacks."""


@waiting("Tokenising, and building the vocabulary")
def prepare(settings: Settings, splits: Splits, devices: int) -> Prepared:
    _check_task(settings, splits.schema)
    settings = _with_epochs(settings, len(splits.train), devices)
    name = settings.model or next(iter(PRESETS))
    if name in PRESETS:
        prepared = _fresh(settings.model_copy(update={"model": name}), PRESETS[name], splits)
    elif Path(name).expanduser().is_dir():
        prepared = _continued(settings, find_model(Path(name).expanduser(), "ms_lstm"), splits)
    else:
        raise UserError(
            f"--model {name} is neither a preset ({', '.join(PRESETS)}) nor an ms_lstm run folder. "
            "For a model from the Hugging Face hub, use hf_trainer."
        )
    shape, limit = prepared.description.architecture, prepared.description.max_length
    layers = (
        f"{shape.num_layers} x {shape.hidden_size}, {'two' if shape.bidirectional else 'one'}-way"
    )
    chose("model", f"{name} ({layers}, {shape.pooling} pooling)", "--model")
    flags = "--max-length or --long-texts windows"
    if settings.long_texts == "windows":  # an LSTM needs none to read any length
        limit, flags = max(settings.max_length or 0, MOST_TRAINED_TOKENS), "--max-length"
        whole = replace(prepared.description, max_length=limits.ROW_CHARACTERS)
        prepared = replace(prepared, description=whole)
    if long := sum(len(row) > limit for row in prepared.rows):
        share = f"{long:,} training texts ({long / len(prepared.rows):.1%}) lose their middle"
        chose("longest text", f"{limit:,} tokens", flags, f"so {share}")
    return replace(prepared, rows=[shorten(row, limit) for row in prepared.rows])


def _check_task(settings: Settings, schema: Schema) -> None:
    if schema.pairs or schema.task_type.loss != "cross_entropy":
        found = "pairs of texts" if schema.pairs else f"a {schema.task} task"
        cure = "name one text with --text-column" if schema.pairs else "give --task single-label"
        raise UserError(
            f"This data holds {found}, and ms_lstm gives one label to one text. Train it with "
            f"the package hf_trainer, or if it was misread, {cure}."
        )
    if settings.output_size and max(2, settings.output_size) != schema.outputs:
        raise UserError(
            f"output_size {settings.output_size} means {max(2, settings.output_size)} classes, "
            f"and the data has {schema.outputs}. Give --output-size {schema.outputs}, "
            "or leave the setting out."
        )


def _with_epochs(settings: Settings, rows: int, devices: int) -> Settings:
    """Raise the default epochs on little data, to give some hundreds of updates."""
    if settings.epochs or settings.max_steps:
        return settings
    enough = math.ceil(_ENOUGH_STEPS / Schedule.of(settings, rows, devices).steps_per_epoch)
    epochs = max(settings.DEFAULT_EPOCHS, min(enough, _MOST_EPOCHS))
    chose("epochs", epochs, "--epochs")
    return settings.model_copy(update={"epochs": epochs})


def _fresh(settings: Settings, preset: dict[str, Any], splits: Splits) -> Prepared:
    if settings.freeze_embeddings and settings.embeddings is None:
        raise UserError("--freeze-embeddings would freeze random vectors. Give --embeddings too.")
    corpus = Corpus.of(splits.train.texts)
    vectors, record = _read_embeddings(settings, corpus.counts, settings.embedding_size)
    known = vectors.vectors if vectors else {}
    vocabulary = build_vocabulary(
        corpus.counts, settings.min_count, settings.vocabulary_size, known
    )
    if corpus.share(vocabulary) < 0.5 and not settings.gives("min_count"):
        # Most words occur once, so without those there would be little left to read.
        vocabulary = build_vocabulary(corpus.counts, 1, settings.vocabulary_size, known)
    covered = corpus.share(vocabulary)
    size = f"{len(vocabulary):,} tokens, {covered:.1%} of the training text"
    chose("vocabulary", size, "--vocabulary-size or --min-count")
    if covered < 0.5:
        warn("Most of the text will read as one unknown word. Try --min-count 1, or more data.")
    _report_vectors(vectors, corpus, vocabulary)

    defaults = preset | {"embedding_size": vectors.size if vectors else _EMBEDDING_SIZE}
    shape = {key: _given(settings, key, default) for key, default in defaults.items()}
    architecture = Architecture(len(vocabulary), outputs=splits.schema.outputs, **shape)
    max_length = settings.max_length or _MAX_LENGTH
    return Prepared(
        settings.model_copy(update=shape | {"max_length": max_length}),
        Description(architecture, vocabulary, max_length),
        corpus.encode(vocabulary),
        first_weights(architecture, vocabulary, vectors, settings.seed),
        embeddings=record,
    )


def _continued(settings: Settings, folder: Path, splits: Splits) -> Prepared:
    """Keep a saved model's words and layers, and its head too if its labels are kept."""
    old = Head.load(folder, "ms_lstm")
    keeps_head = bool(splits.kept_labels) or old.schema.labels == splits.schema.labels
    saved = read_description(folder)
    shape = asdict(saved.architecture)
    del shape["outputs"], shape["vocabulary_size"]
    clashes = [key for key, value in shape.items() if _given(settings, key, value) != value]
    if clashes:
        raise UserError(
            f"--model {settings.model} brings its own layers. "
            f"Leave out {', '.join(map(flag, clashes))}."
        )
    corpus = Corpus.of(splits.train.texts)
    unknown = {token: n for token, n in corpus.counts.items() if token not in saved.vocabulary}
    vectors, record = _read_embeddings(settings, unknown, saved.architecture.embedding_size)
    known = vectors.vectors if vectors else {}
    # A frozen table learns nothing, so there only a pretrained vector is worth a new row.
    fewest = math.inf if settings.freeze_embeddings else settings.min_count
    added = commonest_tokens(unknown, fewest, settings.vocabulary_size, known)
    vocabulary = saved.vocabulary.extended(added)
    size = f"the model's {len(saved.vocabulary):,} tokens and {len(added):,} new ones"
    size += f", {corpus.share(vocabulary):.1%} of the training text"
    chose("vocabulary", size, "--vocabulary-size or --min-count")
    if vectors:
        note(f"embeddings: for {len(known.keys() & added):,} of the new tokens")
    architecture = replace(
        saved.architecture, vocabulary_size=len(vocabulary), outputs=splits.schema.outputs
    )
    max_length = settings.max_length or (
        saved.max_length if old.long_texts == "cut" else _MAX_LENGTH
    )
    return Prepared(
        settings.model_copy(update=shape | {"max_length": max_length}),
        Description(architecture, vocabulary, max_length),
        corpus.encode(vocabulary),
        first_weights(architecture, vocabulary, None, settings.seed),
        folder,
        keeps_head,
        record,
        vectors,
    )


def _read_embeddings(
    settings: Settings, wanted: Container[str], size: int | None
) -> tuple[WordVectors | None, DataRecord | None]:
    if settings.embeddings is None:
        return None, None
    path = settings.embeddings.expanduser()
    found = read_vectors(path, wanted, size)
    record = DataRecord(source=str(path), rows=len(found.vectors), fingerprint=found.fingerprint())
    return found if settings.freeze_embeddings or not found.vectors else found.rescaled(), record


def _given(settings: Settings, key: str, default: Any) -> Any:
    return default if getattr(settings, key) is None else getattr(settings, key)


def _report_vectors(vectors: WordVectors | None, corpus: Corpus, vocabulary: Vocabulary) -> None:
    if vectors is None:
        chose("embeddings", "random", "--embeddings")
        return
    found = {token for token in vectors.vectors if token in vocabulary}
    if not found:
        raise UserError(
            "--embeddings has a vector for none of the data's words. Give a file in the data's "
            "language, or leave it out to start from random vectors."
        )
    coverage = corpus.share(found)
    note(
        f"embeddings: size {vectors.size}, for {len(found):,} of the vocabulary's tokens; "
        f"coverage {coverage:.1%} of the training text"
    )
    if coverage < 0.5:
        warn("--embeddings covers under half of the text. Is it for the same language?")
