"""A frozen encoder's vector for each row, for work that needs no training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from hf_trainer.encoder import torch_model
from hf_trainer.labelling import text_encoder
from hf_trainer.makers import usable_length, usage_of, with_prefix
from hf_trainer.pooling import drop_mean_pooling
from hf_trainer.pretrained import load_classifier, load_config, training_tokenizer
from hf_trainer.settings import Settings
from hf_trainer.unpadding import can_unpad, unpad
from hf_trainer.world import open_device
from padless.batching import Indexes
from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.devices.placement import Placement
from padless.models.base import score_rows
from padless.notices import note
from padless.studies.labelling.cache import cached_vectors
from padless.tasks.base import Scores


def frozen_encoder(
    name: str, max_length: int | None, placement: Placement
) -> Callable[[Sequence[str]], Scores]:
    """A function that gives a vector for each text, which it reads whole."""
    config, usage = load_config(name), usage_of(name)
    drop_mean_pooling(config)
    tokenizer = training_tokenizer(name, config, max_length or usable_length(usage, config))
    tokenizer = with_prefix(tokenizer, usage.prefix) if usage.prefix else tokenizer
    network = load_classifier(name, config=config).to(open_device(placement))
    if can_unpad(network):
        unpad(network.base_model)
    scorer, states = (
        torch_model(network, tokenizer, placement.precision, whole=True),
        list[Tensor](),
    )

    def forward(batch: dict[str, Indexes]) -> list[Scores]:
        scorer.passes.forward(batch)
        mask = batch["attention_mask"][..., None].astype(np.float32)
        mask[:, 1:] *= usage.pooling != "first"
        return [(states.pop().float().cpu().numpy() * mask).sum(1) / mask.sum(1)]

    def keep(module: Any, inputs: Any, outputs: Any) -> None:
        states.append(outputs[0])

    embedder = replace(scorer, passes=replace(scorer.passes, forward=forward))
    network.base_model.register_forward_hook(keep)
    return lambda texts: score_rows(embedder, Inputs(texts)).logits


def frozen_vectors(settings: Settings, rows: Examples, schema: Schema) -> Scores:
    """Each text's vector. For a pair, how its two texts' vectors differ."""
    encoder = text_encoder(settings, Splits(rows, None, None, replace(schema, pairs=False)))
    # What `label` has encoded is not encoded again.
    first, *rest = (cached_vectors(encoder, side, stores=False) for side in rows.inputs.sides)
    if not rest:
        return first
    note(
        "A frozen encoder judges pairs poorly, so expect more false alarms than with single texts."
    )
    first, second = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (first, *rest))
    gap = np.abs(first - second)
    return np.column_stack([gap, first * second, np.linalg.norm(gap, axis=1)])
