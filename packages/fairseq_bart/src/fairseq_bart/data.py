"""From what the user names, raw or prepared, to noised samples in a model's vocabulary."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_bart.corpus.bpe import choose_vocabulary, vocabulary_of_run
from fairseq_bart.corpus.options import CorpusOptions
from fairseq_bart.corpus.prepare import Recipe, prepare
from fairseq_bart.corpus.prepared import Prepared, is_prepared, open_prepared
from fairseq_bart.corpus.reading import FOR_PAIRS, text_fields
from fairseq_bart.corpus.vocabulary import Vocabulary
from fairseq_bart.model.sources import ModelFiles
from fairseq_bart.noise import NoisedSamples, noised_samples
from fairseq_bart.pairs.columns import are_named_as_pair
from fairseq_bart.pairs.reading import parallel_files
from fairseq_bart.settings import Settings
from padless import UserError
from padless.notices import chose, note, silenced, warn
from padless.runs.record import DataRecord
from padless.settings import flag


@dataclass(frozen=True)
class TrainingData:
    splits: dict[str, NoisedSamples]
    records: dict[str, DataRecord]
    warnings: tuple[str, ...]


def open_for(
    folder: Path, vocabulary: Vocabulary | None, options: CorpusOptions, bpe: str | None = None
) -> Prepared:
    """A prepared folder, which must have been made with `vocabulary` if that is given."""
    prepared = open_prepared(folder, bpe, options.documents)
    for warning in prepared.warnings:
        warn(warning)
    if vocabulary is None:
        return prepared
    # Fillers and <mask> may differ, as they do between fairseq's and transformers' bart-base.
    ours, theirs = prepared.vocabulary.tokens, vocabulary.tokens
    if any(n >= len(theirs) or ours[n] != theirs[n] for n in prepared.vocabulary.ordinary):
        raise UserError(
            f"{folder} was prepared with another vocabulary ({len(ours):,} tokens) than the "
            f"model's ({len(theirs):,}). Pass the raw text, which is then encoded for the model."
        )
    return replace(prepared, vocabulary=vocabulary)


def open_corpus(corpus: Path, settings: Settings, start: ModelFiles | None = None) -> Prepared:
    """Open a prepared folder, or prepare raw text into the cache and open that."""
    if settings.vocab_size and (start or is_prepared(corpus)):
        owner = start.name if start else corpus
        raise UserError(f"{owner} already has its vocabulary, so --vocab-size cannot apply.")
    if is_prepared(corpus):
        for name in ("valid_fraction", "test_fraction", "min_sentence_length"):
            if getattr(settings, name) != Settings.model_fields[name].default:
                warn(f"{flag(name)} has no effect on {corpus}. Give it to `prepare`.")
        return open_for(corpus, start.vocabulary if start else None, settings, settings.bpe)
    _point_to_finetune(corpus, settings)
    vocabulary = start.vocabulary if start else choose_vocabulary(settings)
    recipe = Recipe({"train": corpus}, vocabulary, settings, settings.held_shares)
    apart = tuple(Path(path).expanduser() for path in settings.held_paths.values())
    prepared = prepare(recipe := replace(recipe, seed=settings.seed, apart=apart))
    # Another release may have trained another vocabulary from the same text.
    own = vocabulary_of_run(settings) if settings.vocab_size else None
    if own and own.fingerprint != prepared.vocabulary.fingerprint:
        return prepare(replace(recipe, vocabulary=own))
    return prepared


def _point_to_finetune(corpus: Path, options: CorpusOptions) -> None:
    with silenced():  # preparing says the same
        read, *others = text_fields(corpus, options) or [""]
    paired = [other for other in others if are_named_as_pair(read, other)]
    if paired and not options.text_column:
        warn(f"Pre-training reads only {read!r} of {corpus}, and not {paired[0]!r}. {FOR_PAIRS}")
    elif corpus.is_file() and parallel_files(corpus):
        warn(f"Pre-training reads only {corpus.name}, and not its other half. {FOR_PAIRS}")


def load_data(
    corpus: Path, name: str, settings: Settings, start: ModelFiles | None
) -> TrainingData:
    main = open_corpus(corpus, settings, start)
    places = {split: (main, split, name) for split in main.splits}
    for split, text in settings.held_paths.items():
        path = Path(text).expanduser()
        if is_prepared(path):
            other = open_for(path, main.vocabulary, settings, settings.bpe)
        else:
            other = prepare(Recipe({split: path}, main.vocabulary, settings))
        if split not in other.splits:
            raise UserError(f"--{split} {path} has no {split} split.")
        places[split] = (other, split, text)
    for split in ("valid", "test"):
        if getattr(settings, split) == "none":
            places.pop(split, None)
    if "train" not in places:
        raise UserError(f"{corpus} has no train split.")
    if "valid" not in places and settings.valid != "none":
        warn(f"{corpus} has no valid split, so the last model is kept. --valid FILE gives one.")

    assert settings.max_length is not None
    splits, records = {}, {}
    for split, (prepared, stored, source) in places.items():
        noised = noised_samples(prepared, stored, settings, settings.max_length, settings.seed)
        note(f"{prepared.describe(stored)}; {len(noised):,} samples")
        if split == "valid" and len(noised) > settings.valid_samples:
            chose("validation samples", f"{settings.valid_samples:,}", "--valid-samples")
            noised = replace(noised, samples=noised.samples.spread(settings.valid_samples))
        content = f"{prepared.splits[stored].fingerprint} {prepared.vocabulary.fingerprint}"
        splits[split] = noised
        records[split] = DataRecord(
            source=source,
            rows=len(noised),
            fingerprint=hashlib.sha256(content.encode()).hexdigest(),
        )
    warnings = dict.fromkeys(w for prepared, _, _ in places.values() for w in prepared.warnings)
    return TrainingData(splits, records, tuple(warnings))
