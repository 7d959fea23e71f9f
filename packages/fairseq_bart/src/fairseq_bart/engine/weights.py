"""Read a trained BART from a run, a transformers folder, the hub or a fairseq checkpoint.

Only tensors and plain values are unpickled, so a file cannot run code.
"""

import argparse
import pickle
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from fairseq import meters
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from fairseq_bart.corpus.bpe import read_fairseq_vocabulary
from fairseq_bart.corpus.vocabulary import UNK, Vocabulary
from fairseq_bart.model.architecture import Architecture, from_fairseq
from fairseq_bart.model.sources import ModelFiles, read_architecture
from padless import UserError
from padless.notices import warn

SHARED = "shared.weight"
# The names that the two libraries have in common, once transformers' `model.` is taken off.
_BODY = re.compile(r"(en|de)coder\.(embed_positions|layernorm_embedding|layers\.\d+\.[\w.]+)\.\w+")
_EMBEDDINGS = (SHARED, "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")


@dataclass(frozen=True)
class Weights:
    architecture: Architecture
    vocabulary: Vocabulary
    tensors: dict[str, Tensor]
    """Each tensor once, with the tied embeddings under SHARED."""


def distinct_tensors(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors of either library's state dict, without heads, tied copies and version marks."""
    state = {name.removeprefix("model."): tensor for name, tensor in state.items()}
    tensors = {name: tensor for name, tensor in state.items() if _BODY.fullmatch(name)}
    for name in _EMBEDDINGS:
        if name in state:
            tensors.setdefault(SHARED, state[name])
    return {name: tensor.detach().float().cpu() for name, tensor in tensors.items()}


def load_weights(source: ModelFiles) -> Weights:
    if source.dictionary is None:
        architecture, state = _read_transformers(source)
    else:
        architecture, state = _read_fairseq(source.weights)
    tensors, vocabulary = distinct_tensors(state), source.vocabulary
    if SHARED not in tensors:
        raise UserError(f"{source.weights} holds no BART embeddings.")
    rows = len(tensors[SHARED])
    if source.dictionary is not None:
        listed = len(read_fairseq_vocabulary(source.dictionary, source.bpe))
        # A model that was fine-tuned as a translation task has lost the last row, <mask>.
        if rows not in (listed, listed - 1):
            raise UserError(
                f"{source.weights} has {rows:,} embeddings, but {source.dictionary} gives "
                f"{listed:,} symbols. Use the dict.txt that the model was trained with."
            )
    if (order := list(vocabulary.stored_ids)) and len(order) > rows:
        raise UserError(
            f"The tokenizer of {source.name} has more tokens than its {rows:,} embeddings."
        )
    if order:
        tensors[SHARED] = tensors[SHARED][[*order, *range(len(order), rows)]]
    if rows > len(vocabulary):
        vocabulary = vocabulary.extended([f"<unused{n}>" for n in range(rows - len(vocabulary))])
    unseen = tensors[SHARED][UNK].expand(len(vocabulary) - rows, -1)
    if len(unseen):
        tensors[SHARED] = torch.cat([tensors[SHARED], unseen])
    return Weights(architecture, vocabulary, tensors)


def checkpoint_types() -> AbstractContextManager[None]:
    """Lets `torch.load` build the few harmless classes that fairseq checkpoints hold."""
    kinds = (meters.AverageMeter, meters.TimeMeter, meters.StopwatchMeter)
    older = [(kind, f"fairseq.meters.{kind.__name__}") for kind in kinds]
    return torch.serialization.safe_globals([argparse.Namespace, *kinds, *older])


def _read_transformers(source: ModelFiles) -> tuple[Architecture, dict[str, Tensor]]:
    architecture = read_architecture(source)
    try:
        safe = source.weights.suffix == ".safetensors"
        state = load_file(source.weights) if safe else read_checkpoint(source.weights)
    except (OSError, ValueError, SafetensorError) as error:
        raise UserError(f"Cannot read the model in {source.weights.parent}: {error}") from error
    if state.get("final_logits_bias", torch.zeros(1)).any():
        warn(f"fairseq's BART has no output bias, so that of {source.name} is left out.")
    return architecture, state


def _read_fairseq(path: Path) -> tuple[Architecture, dict[str, Tensor]]:
    state = read_checkpoint(path)
    options = state.get("args") or (state.get("cfg") or {}).get("model")
    if options is None or "model" not in state:
        raise UserError(f"{path} is not a fairseq checkpoint.")
    options = options if isinstance(options, dict) else vars(options)
    if any(name.startswith("classification_heads.") for name in state["model"]):
        warn(f"The classification heads of {path} are left out.")
    return from_fairseq(options, str(path)), state["model"]


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        with checkpoint_types():
            state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
        found = re.search(r"GLOBAL (\S+)", str(error))
        if found:
            raise UserError(
                f"{path} holds a {found[1]}, and loading that could run code. If you trust the "
                'file, save a copy of it with only the tensors and the "args" or a plain "cfg".'
            ) from error
        raise UserError(f"{path} is damaged, or is not a checkpoint.") from error
    if not isinstance(state, dict):
        raise UserError(f"{path} is not a checkpoint.")
    return state
