"""Build fairseq's BART, new or from trained weights."""

import argparse
from dataclasses import dataclass
from functools import partial

import torch
from fairseq import utils
from fairseq.data import Dictionary
from fairseq.models.bart import BARTModel
from fairseq.tasks.denoising import DenoisingTask

from fairseq_bart.corpus.vocabulary import Vocabulary
from fairseq_bart.engine.options import parse_options
from fairseq_bart.engine.unpadded import Batch
from fairseq_bart.engine.weights import SHARED, Weights, distinct_tensors, load_weights
from fairseq_bart.model.architecture import Architecture, from_fairseq
from fairseq_bart.model.sources import Source
from padless import UserError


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


def load_bart(source: Source, device: torch.device | str = "cpu") -> Bart:
    """For inference."""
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
    """0.12.2 keeps a second copy of an encoder layer's weights, for an inference shortcut.

    Training never updates it, but stores and all-reduces it. Stock fairseq makes it afresh when
    it loads a checkpoint, so it does not miss it in ours.
    """
    for name, _ in list(layer.named_parameters(recurse=False)):
        delattr(layer, name)
    vars(layer)["_load_from_state_dict"] = partial(torch.nn.Module._load_from_state_dict, layer)
