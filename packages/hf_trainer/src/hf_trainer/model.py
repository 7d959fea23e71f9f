"""A pretrained encoder with a head for the user's task, and how it is saved."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedTokenizerBase

from hf_trainer.makers import Usage, usage_of, with_prefix
from hf_trainer.objectives import LOSSES
from hf_trainer.pooling import (
    add_pooling,
    as_saved,
    drop_mean_pooling,
    freeze_pooling,
    pooling_modules,
)
from hf_trainer.pretrained import load_classifier, load_config, quietly, training_tokenizer
from hf_trainer.settings import Settings
from padless.data.splits import Splits
from padless.errors import UserError
from padless.fitting.settings import FEW_ROWS
from padless.notices import warn
from padless.tasks.base import Targets
from padless.tasks.entities.tags import tag_names


@dataclass(frozen=True)
class Network:
    network: Any
    """The transformers classifier, with any adapters inside it."""
    tokenizer: PreTrainedTokenizerBase
    adapters: Any = None
    """The peft model around `network`."""
    scale: float = 1.0
    shift: float = 0.0
    """A regressor learns standardised targets: its answer is `output * scale + shift`."""

    def learned(self, targets: Targets) -> Targets:
        """The targets in the units that the network learns."""
        if targets.dtype.kind != "f":  # the indexes of classes
            return targets
        return np.asarray((targets - self.shift) / self.scale, np.float32)

    def save(self, folder: Path) -> None:
        """Save a stock transformers model, with adapters merged and answers in the user's units."""
        network = self.network
        if self.adapters is not None:
            network = copy.deepcopy(self.adapters).merge_and_unload()
        if (self.scale, self.shift) != (1, 0):
            network = copy.deepcopy(network) if network is self.network else network
            with torch.no_grad():
                last = output_layer(network)
                last.weight.mul_(self.scale)
                if last.bias is not None:
                    last.bias.mul_(self.scale).add_(self.shift)
        with quietly(), as_saved(network):
            network.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
        # The name of that class which transformers 4 knows too.
        stated = (file := folder / "tokenizer_config.json").read_bytes()
        file.write_bytes(stated.replace(b'"TokenizersBackend"', b'"PreTrainedTokenizerFast"'))


def build_model(
    settings: Settings, splits: Splits, revision: str | None = None, adapts: bool = True
) -> Network:
    """With `adapts`, it lower-cases, pools and prefixes as the encoder was trained to."""
    name, schema = str(settings.model), splits.schema
    config = load_config(name, revision)
    tokenizer = training_tokenizer(name, config, settings.max_length, revision, adapts)
    loss, kept = LOSSES[schema.task_type.loss], splits.kept_labels
    labels = schema.labels or (schema.label_column or "value",)
    names = tag_names if loss.per_token else tuple
    _name_outputs(config, names(labels[:kept] if kept else labels))
    if loss.per_token:
        drop_mean_pooling(config)
    if settings.layers and settings.layers < config.num_hidden_layers:
        drop_mean_pooling(config)
        config.num_hidden_layers = settings.layers
        if kinds := getattr(config, "layer_types", None):
            config.layer_types = kinds[: settings.layers]
    config.problem_type = loss.problem_type  # left alone, the checkpoint's own is inherited
    if config.pad_token_id is None:
        config.pad_token_id = tokenizer.pad_token_id
    if settings.dropout is not None:
        # Dropping whole layers is turned off with the rest, but never on.
        words = ("dropout", "pdrop") if settings.dropout else ("dropout", "pdrop", "layerdrop")
        for key, value in config.to_dict().items():
            if any(word in key for word in words) and type(value) in (int, float, type(None)):
                setattr(config, key, float(settings.dropout))

    torch.manual_seed(settings.seed)
    options = {"ignore_mismatched_sizes": True, "output_loading_info": True}
    network, report = load_classifier(name, revision, loss.per_token, config=config, **options)
    _check_loaded(name, network, tokenizer, report)
    if kept:
        _add_outputs(network, names(labels))
    elif (
        settings.recipe == "auto" and settings.frozen_rows and not (schema.pairs or loss.per_token)
    ):
        usage = usage_of(name, revision) if adapts else Usage()
        add_pooling(network, usage.pooling, has_few_rows=len(splits.train) < FEW_ROWS)
        tokenizer = with_prefix(tokenizer, usage.prefix) if usage.prefix else tokenizer

    scale, shift = 1.0, 0.0
    if loss.standardises:
        last = output_layer(network)
        last.reset_parameters()  # a head that was trained before speaks in other units
        shift = 0.0 if last.bias is None else float(splits.train.targets.mean())
        scale = float(((splits.train.targets - shift) ** 2).mean() ** 0.5) or 1.0
    adapters = _add_adapters(network, settings) if settings.lora_rank else None
    freeze_pooling(network)
    return Network(network, tokenizer, adapters, scale, shift)


def _name_outputs(config: Any, labels: tuple[str, ...]) -> None:
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: index for index, label in enumerate(labels)}


@torch.no_grad()
def _add_outputs(network: Any, labels: tuple[str, ...]) -> None:
    """Add labels to the head. Each begins as the mean of the old, so no answer changes."""
    last = output_layer(network)
    for name, old in list(last.named_parameters()):
        new = old.mean(dim=0, keepdim=True).expand(len(labels) - len(old), *old.shape[1:])
        if name == "bias" and network.config.problem_type == "multi_label_classification":
            new = new.clamp(max=0) - 4
        setattr(last, name, nn.Parameter(torch.cat([old, new])))
    last.out_features = network.num_labels = len(labels)
    _name_outputs(network.config, labels)


def _check_loaded(name: str, network: Any, tokenizer: Any, report: dict[str, Any]) -> None:
    """Refuse an encoder that is partly random. Only the head may be new."""
    fresh = {*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])}
    if lost := sorted(key for key in fresh if _in_encoder(network, key)):
        warn(
            f"{name} lacks {len(lost)} of the encoder's weights ({lost[0]}); they start at random."
        )
    if len(tokenizer) > (rows := network.get_input_embeddings().num_embeddings):
        raise UserError(
            f"The tokenizer of {name} has {len(tokenizer):,} tokens, and its model only {rows:,}. "
            "Give --model a folder whose two parts belong together."
        )


def _add_adapters(network: Any, settings: Settings) -> Any:
    from peft import LoraConfig, get_peft_model

    assert settings.lora_rank is not None
    pooling = {part for module in pooling_modules(network) for part in module.modules()}
    targets = [
        name
        for name, module in network.named_modules()
        if _in_encoder(network, name)
        and type(module).__name__ in ("Linear", "Conv1D")
        and module not in pooling
    ]
    alpha: Any = settings.lora_alpha or 2 * settings.lora_rank
    lora = LoraConfig(r=settings.lora_rank, lora_alpha=alpha, target_modules=targets)
    adapters = get_peft_model(network, lora)
    for name, parameter in network.named_parameters():
        if not _in_encoder(network, name):
            parameter.requires_grad_(True)
    return adapters


def _in_encoder(network: Any, name: str) -> bool:
    return name.startswith(f"{network.base_model_prefix}.") and ".pooler." not in name


def output_layer(network: Any) -> nn.Linear:
    """The head's last layer. XLM-R lists its head before its encoder, and the others after."""
    encoder = set(network.base_model.modules())
    return [m for m in network.modules() if isinstance(m, nn.Linear) and m not in encoder][-1]
