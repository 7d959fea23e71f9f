"""Build fairseq's BART, new or from trained weights."""

import argparse
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from fairseq import utils
from fairseq.data import Dictionary
from fairseq.models.bart import BARTModel
from fairseq.tasks.denoising import DenoisingTask

from fairseq_bart.corpus.vocabulary import BOS, EOS, PAD, Ids, Vocabulary
from fairseq_bart.engine.options import parse_options
from fairseq_bart.engine.unpadded import Batch
from fairseq_bart.engine.weights import SHARED, Weights, distinct_tensors, load_weights
from fairseq_bart.model.architecture import Architecture, from_fairseq
from fairseq_bart.model.sources import ModelFiles
from padless import UserError

# The standard deviation of fairseq's first embeddings.
_SCALE = 0.02
# The fastest wave over positions is this many times as fast as the slowest.
_WAVE_RANGE = 100.0
_ALIGNMENT = 0.8


@dataclass(frozen=True)
class Bart:
    options: argparse.Namespace
    vocabulary: Vocabulary
    task: DenoisingTask
    model: BARTModel

    @property
    def architecture(self) -> Architecture:
        return from_fairseq(vars(self.options), "The model")

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.encoder.embed_tokens.weight.device)

    def to_device(self, batch: Batch) -> Batch:
        moved: Batch = utils.apply_to_sample(lambda tensor: tensor.to(self.device), batch)
        return moved

    def weights(self) -> Weights:
        tensors = distinct_tensors(self.model.state_dict())
        return Weights(self.architecture, self.vocabulary, tensors)


def build_task(options: argparse.Namespace, vocabulary: Vocabulary) -> DenoisingTask:
    dictionary = Dictionary()
    for symbol, count in vocabulary.entries:
        dictionary.add_symbol(symbol, count)
    return DenoisingTask(options, dictionary)


def build_bart(options: argparse.Namespace, vocabulary: Vocabulary) -> Bart:
    torch.manual_seed(options.seed)
    task = build_task(options, vocabulary)
    model = BARTModel.build_model(options, task)
    for layer in model.encoder.layers.children():  # with LayerDrop, plain iteration skips some
        _drop_inference_copies(layer)
    return Bart(options, vocabulary, task, model)


def load_bart(source: ModelFiles, device: torch.device | str = "cpu") -> Bart:
    """Load a trained model for inference."""
    weights = load_weights(source)
    bart = build_bart(parse_options(weights.architecture), weights.vocabulary)
    set_weights(bart, weights, source.name)
    bart.model.to(device).eval()
    return bart


@torch.no_grad()
def set_weights(bart: Bart, weights: Weights, name: str) -> None:
    parameters = dict(bart.model.named_parameters())
    parameters[SHARED] = parameters.pop("encoder.embed_tokens.weight")
    for key in sorted(parameters.keys() | weights.tensors.keys()):
        shapes = [
            tuple(at[key].shape) if key in at else None for at in (weights.tensors, parameters)
        ]
        if shapes[0] != shapes[1]:
            raise UserError(
                f"{name} does not fit the architecture: its {key} has the shape {shapes[0]}, where "
                f"{shapes[1]} is needed. The sizes of a trained model cannot be changed."
            )
        parameters[key].copy_(weights.tensors[key])


def _drop_inference_copies(layer: torch.nn.Module) -> None:
    """Remove the second copy of an encoder layer's weights that fairseq 0.12.2 keeps for inference.

    Training never updates it, but stores and all-reduces it. Stock fairseq makes it afresh when it
    loads a checkpoint, so it does not miss it in ours.
    """
    for name, _ in list(layer.named_parameters(recurse=False)):
        delattr(layer, name)
    vars(layer)["_load_from_state_dict"] = partial(torch.nn.Module._load_from_state_dict, layer)


@torch.no_grad()
def give_head_start(model: BARTModel, texts: list[Ids]) -> None:
    """Put word frequencies and a path for copying into a new model's first weights.

    BART has no output bias. From fairseq's first weights, a short run learns word frequencies by
    making the encoder's output constant, and then never reads its source. So the frequencies are
    put in from the start, and cross-attention starts out passing the source's tokens on to the tied
    output layer.
    """
    table = model.encoder.embed_tokens.weight
    size, width = table.shape
    counts = np.bincount(np.concatenate(texts), None, size)
    counts[[BOS, EOS]] = len(texts)
    scores = torch.from_numpy(np.log1p(counts)).float()

    # One direction of the embeddings holds the log-frequency, and the last bias points along it.
    signs = 1.0 - 2 * (torch.arange(width) % 2)
    table += torch.outer(scores - scores.mean() - table @ signs, signs) / width
    model.decoder.layers[-1].final_layer_norm.bias += signs

    for layer in model.decoder.layers.children():
        layer.encoder_attn.v_proj.weight += torch.eye(width)
        layer.encoder_attn.out_proj.weight += torch.eye(width)


@torch.no_grad()
def align_positions(model: BARTModel) -> None:
    """Start each target position out attending to the source near the same position.

    Both sides get the same sinusoids as their learned positions, and cross-attention's queries and
    keys pass them through. From random positions, finding that alignment takes much of a short run.
    """
    width = model.encoder.embed_tokens.embedding_dim
    heads = model.decoder.layers[0].encoder_attn.num_heads
    head, within = np.divmod(np.arange(width), width // heads)
    # Each head gets pairs of a sine and a cosine from the whole range of rates.
    rates = _WAVE_RANGE ** (-(within // 2 * heads + head) / (width / 2))
    for side in (model.encoder, model.decoder):
        table = side.embed_positions.weight
        waves = np.sin(np.outer(np.arange(len(table)), rates) + within % 2 * math.pi / 2)
        table.copy_(torch.from_numpy(waves * _SCALE * math.sqrt(2)))
        table[PAD] = 0
    for layer in model.decoder.layers.children():
        layer.encoder_attn.q_proj.weight += _ALIGNMENT * torch.eye(width)
        layer.encoder_attn.k_proj.weight += _ALIGNMENT * torch.eye(width)
