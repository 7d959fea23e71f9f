"""Find a trained model's files and read its vocabulary, without loading the model."""

import json
from dataclasses import dataclass
from pathlib import Path

from fairseq_bart.corpus.bpe import fetch, load_vocabulary, read_fairseq_vocabulary
from fairseq_bart.corpus.vocabulary import Vocabulary
from fairseq_bart.model.architecture import SIZES, Architecture, from_transformers
from padless import UserError
from padless.runs.experiment import Experiment
from padless.runs.formats import RECORD
from padless.runs.model_files import check_folder, check_readable
from padless.runs.record import BEST_MODEL, SEQ2SEQ, find_model, read_record

CHECKPOINT = "checkpoint.pt"
_FAIRSEQ = (CHECKPOINT, "model.pt", "checkpoint_best.pt", "checkpoint_last.pt")
_TRANSFORMERS = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class ModelFiles:
    """Where a trained model's weights are, and its vocabulary."""

    name: str
    weights: Path
    vocabulary: Vocabulary
    dictionary: Path | None = None
    """The dict.txt of a fairseq checkpoint. None for other models."""
    bpe: str | None = None
    revision: str | None = None
    """Its commit, for a model from the hub."""


def find_start(model: str, bpe: str | None) -> ModelFiles | None:
    """The files of the model that --model names. None for a size, which means a new model."""
    if model in SIZES:
        return None
    if "/" not in model and not Path(model).exists():
        raise UserError(
            f"--model {model} is not a size ({', '.join(SIZES)}), a path or a hub name such as "
            "facebook/bart-base."
        )
    return find_source(model, bpe=bpe)


def with_recorded_revision(
    experiment: Experiment, start: ModelFiles | None, bpe: str | None
) -> tuple[Experiment, ModelFiles | None]:
    """Keep a resumed run on the commit of the hub's model that it began with."""
    if start and (newest := start.revision):
        experiment = experiment.with_model_revision(lambda: newest)
        if experiment.model_revision not in (None, newest):
            start = find_source(start.name, bpe=bpe, revision=experiment.model_revision)
    return experiment, start


def read_architecture(source: ModelFiles) -> Architecture:
    """Read the config.json of a model in transformers' format."""
    try:
        config = json.loads(source.weights.with_name("config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the model in {source.weights.parent}: {error}") from error
    return from_transformers(config, source.name)


def trained_columns(run: str) -> tuple[str, ...]:
    """The source and the target column, for a run of `finetune` or its model's folder."""
    path = Path(run).expanduser()
    path = path.resolve().parent if path.name == BEST_MODEL else path
    if not (path / RECORD).is_file() or (record := read_record(path)).task != SEQ2SEQ:
        return ()
    return record.settings["source_column"], record.settings["target_column"]


def find_source(
    name: str, dictionary: Path | None = None, bpe: str | None = None, revision: str | None = None
) -> ModelFiles:
    """Find the files of a run, a transformers folder, a hub model or a fairseq checkpoint."""
    path = Path(name).expanduser()
    if not path.is_file():
        if path.suffix == ".pt" and not path.exists():
            raise UserError(f"There is no checkpoint {path}.")
        choices = [("config.json", weights) for weights in _TRANSFORMERS]
        folder = fetch(name, choices, "The model", revision)
        if (folder / RECORD).is_file():
            folder = find_model(folder, "fairseq_bart")
        present = [folder / f for f in (*_TRANSFORMERS, *_FAIRSEQ) if (folder / f).is_file()]
        if not present:
            raise UserError(
                f"{folder} holds no model. Name a run, a transformers folder or a fairseq .pt file."
            )
        path = present[0]
    check_folder(path.parent)
    check_readable(path)
    if path.name in _TRANSFORMERS:
        if Path(name).expanduser().exists():
            return ModelFiles(name, path, load_vocabulary(bpe or str(path.parent)))
        return ModelFiles(name, path, load_vocabulary(bpe or name), revision=path.parent.name)
    dictionary = dictionary or path.parent / "dict.txt"
    if dictionary.is_dir():
        dictionary = dictionary / "dict.txt"
    if not dictionary.is_file():
        raise UserError(
            f"A fairseq checkpoint does not hold its dictionary, and there is no {dictionary}. "
            "Copy the dict.txt that it was trained with there, or give it to `export` as "
            "--dictionary."
        )
    return ModelFiles(
        name, path, read_fairseq_vocabulary(dictionary, bpe).closed(), dictionary, bpe
    )
