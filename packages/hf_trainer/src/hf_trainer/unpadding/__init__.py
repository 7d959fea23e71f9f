"""`unpad`: make a transformers classifier compute on real tokens only.

Everything but attention works token by token, so it runs on one flat [tokens, hidden] tensor.
Only the encoder's `forward` is replaced: modules, weights, head and loss stay the stock ones.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from hf_trainer.unpadding.families import FAMILIES
from hf_trainer.unpadding.flash import has_flash
from hf_trainer.unpadding.packing import Packing
from hf_trainer.unpadding.transfer import send
from padless.batching import Indexes
from padless.notices import warn

Model = TypeVar("Model", bound=torch.nn.Module)

# Calls with one of these want something that only the padded forward gives.
_PADDED_ONLY = ("inputs_embeds", "position_ids", "task_type_ids", "encoder_hidden_states", "cache")
_RECORDINGS = ("output_hidden_states", "output_attentions")


def unpad(model: Model) -> Model:
    """Change a sequence classifier in place to skip padding, and return it.

    It takes the same padded batches, gives the same logits and gradients, and saves as the stock
    model. An architecture that is not covered is left as it is, with a warning.
    """
    classifier = _inside_peft(model)
    if not can_unpad(classifier):
        warn(
            f"{type(classifier).__name__} has no padding-free path, so its batches stay padded. "
            f"Covered are the sequence classifiers of {', '.join(FAMILIES)}."
        )
    elif not is_unpadded(classifier):
        encoder = classifier.base_model
        encoder.forward = partial(_forward, encoder=encoder)
        encoder.register_forward_pre_hook(_name_the_encoder, with_kwargs=True)
        classifier.register_forward_pre_hook(_ask_for_pooled_token, with_kwargs=True)
    return model


def can_unpad(model: Any) -> bool:
    """Only for transformers' own classes: a subclass may compute anything."""
    config = getattr(model, "config", None)
    return (
        getattr(config, "model_type", None) in FAMILIES
        and not getattr(config, "is_decoder", False)
        and type(model).__name__.endswith("ForSequenceClassification")
        and all(
            type(part).__module__.startswith("transformers.models.")
            for part in (model, model.base_model)
        )
    )


def is_unpadded(model: Any) -> bool:
    encoder = getattr(_inside_peft(model), "base_model", model)
    return getattr(encoder.forward, "func", None) is _forward


def flash_suits(encoder: Any, device: torch.device, dtype: torch.dtype) -> bool:
    config = encoder.config
    return has_flash(device, dtype, config.hidden_size // config.num_attention_heads)


def device_inputs(
    classifier: Any, batch: Mapping[str, Indexes], device: torch.device, dtype: torch.dtype
) -> dict[str, Any]:
    """A classifier's arguments. They bring their packing, so the mask is never read back."""
    tensors = {name: torch.from_numpy(values) for name, values in batch.items()}
    inputs: dict[str, Any] = {name: send(values, device) for name, values in tensors.items()}
    if is_unpadded(classifier):
        flash = flash_suits(classifier, device, dtype)
        inputs["packing"] = Packing.of(tensors["attention_mask"], device, flash)
    return inputs


def _inside_peft(model: Any) -> Any:
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def _name_the_encoder(encoder: Any, args: Any, kwargs: Any) -> Any:
    # DataParallel's replicas share the original's `forward`. A hook learns which one is running.
    return args, kwargs | {"encoder": encoder}


def _ask_for_pooled_token(classifier: Any, args: Any, kwargs: Any) -> Any:
    first = getattr(classifier.config, "classifier_pooling", "cls") == "cls"
    return args, kwargs | {"first_only": first}


def _forward(*args: Any, encoder: Any, first_only: bool = False, **kwargs: Any) -> Any:
    """With `first_only`, the last layer runs for each row's first token alone."""
    ids: Any = args[0] if args else kwargs.get("input_ids")
    packing, mask = kwargs.pop("packing", None), kwargs.get("attention_mask")
    if packing is None and not (
        len(args) > 1
        or ids is None
        or any(kwargs.get(name) is not None for name in _PADDED_ONLY)
        or any(kwargs.get(name) or getattr(encoder.config, name, False) for name in _RECORDINGS)
        or torch.compiler.is_exporting()
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    ):
        mask = torch.ones(ids.shape) if mask is None else mask
        if isinstance(mask, torch.Tensor) and mask.shape == ids.shape:
            packing = Packing.of(mask, ids.device, _flash_suits(encoder, ids.device))
    if packing is None:
        return type(encoder).forward(encoder, *args, **kwargs)

    encode = FAMILIES[encoder.config.model_type]
    hidden = encode(encoder, ids, kwargs.get("token_type_ids"), packing, first_only)
    hidden = hidden[: len(ids), None] if first_only else packing.pad(hidden)
    pooler = getattr(encoder, "pooler", None)
    pooled = None if pooler is None else pooler(hidden)
    output = BaseModelOutputWithPooling(last_hidden_state=hidden, pooler_output=pooled)
    return output.to_tuple() if kwargs.get("return_dict") is False else output


def _flash_suits(encoder: Any, device: torch.device) -> bool:
    # Not `encoder.dtype`: DataParallel's replicas list no parameters.
    dtype = encoder.get_input_embeddings().weight.dtype
    if torch.is_autocast_enabled("cuda"):
        dtype = torch.get_autocast_dtype("cuda")
    return flash_suits(encoder, device, dtype)
