"""`unpad`: make the transformers encoders in a model compute on real tokens only.

Everything but attention works token by token, so it runs on one flat [tokens, hidden] tensor.
Only `forward` is replaced: modules, weights, head and loss stay the stock ones.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import nn
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

from hf_trainer.unpadding.attention import has_flash
from hf_trainer.unpadding.families import BIASED, FAMILIES, MIRRORED, pool
from hf_trainer.unpadding.heads import (
    current_needs,
    has_stock_forward,
    head_forward,
    is_replaced,
    replace_forward,
    stock_class,
    wants_dict,
)
from hf_trainer.unpadding.kernels import send
from hf_trainer.unpadding.packing import Packing
from padless.batching import Indexes
from padless.notices import warn

Model = TypeVar("Model", bound=nn.Module)

# Calls with one of these want something that only the padded forward gives.
_PADDED_ONLY = ("inputs_embeds", "position_ids", "task_type_ids", "encoder_hidden_states", "cache")
_RECORDINGS = ("output_hidden_states", "output_attentions")


def unpad(model: Model, *, mask_answer_loss: bool = False) -> Model:
    """Change every covered encoder in a model, in place, to skip padding. Return the model.

    It takes the same padded batches, gives the same outputs at real positions and the same
    gradients, and saves as the stock model. A model without one is left as it is, with a warning.

    The stock loss for question answering reads the padding, so that loss runs padded. With
    `mask_answer_loss` it is the loss that each row would have alone, and skips the padding too.
    """
    encoders = _encoders(model)
    if not encoders:
        warn(
            f"{type(model).__name__} has no padding-free path, so its batches stay padded. Covered "
            f"are the encoders of {', '.join(FAMILIES)}, with transformers' own `forward`."
        )
    for encoder in encoders:
        if not is_replaced(encoder):
            replace_forward(encoder, _encode)
    for module in model.modules():
        holds_one = any(child in encoders for child in module.children())
        if holds_one and (forward := head_forward(module, mask_answer_loss)):
            replace_forward(module, forward)
            if hasattr(module, "qa_outputs") and not mask_answer_loss:
                warn(
                    "The loss for question answering reads the padding, so training stays padded. "
                    "To leave the padding out of it, use unpad(model, mask_answer_loss=True)."
                )
    return model


def can_unpad(model: Any) -> bool:
    return bool(_encoders(model))


def is_unpadded(model: Any) -> bool:
    return any(map(is_replaced, _encoders(model)))


def flash_suits(encoder: Any, device: torch.device, dtype: torch.dtype) -> bool:
    config = encoder.config
    head_size = config.hidden_size // config.num_attention_heads
    return config.model_type not in BIASED and has_flash(device, dtype, head_size)


def device_inputs(
    classifier: Any, batch: Mapping[str, Indexes], device: torch.device, dtype: torch.dtype
) -> dict[str, Any]:
    """Send a batch to the device, with its packing, so that the mask is never read back."""
    tensors = {name: torch.from_numpy(values) for name, values in batch.items()}
    inputs: dict[str, Any] = {name: send(values, device) for name, values in tensors.items()}
    if is_replaced(classifier):
        flash = flash_suits(classifier, device, dtype)
        inputs["packing"] = Packing.of(tensors["attention_mask"], device, flash)
    return inputs


def _encoders(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if _is_covered(module)]


def _is_covered(module: Any) -> bool:
    """Whether the module is an encoder of a covered family, with no `forward` of the user's own."""
    config = getattr(module, "config", None)
    if getattr(config, "model_type", None) not in FAMILIES or getattr(config, "is_decoder", False):
        return False
    if not (hasattr(module, "embeddings") and stock_class(module).__name__.endswith("Model")):
        return False
    parts = (part for name, part in module.named_modules() if MIRRORED.fullmatch(name))
    return has_stock_forward(module) and all(map(has_stock_forward, parts))


def _encode(encoder: Any, stock: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    needs = current_needs()
    packing = None if needs.padded else needs.packing or _pack(encoder, kwargs)
    if packing is None:
        return stock(**kwargs)
    encode, ids = FAMILIES[encoder.config.model_type], kwargs["input_ids"]
    hidden = encode(encoder, ids, kwargs.get("token_type_ids"), packing, needs.first_only)
    hidden = hidden[: len(ids), None] if needs.first_only else packing.pad(hidden)
    output = BaseModelOutputWithPoolingAndCrossAttentions(
        last_hidden_state=hidden,
        pooler_output=pool(encoder, hidden),
    )
    return output if wants_dict(encoder, kwargs) else output.to_tuple()


def _pack(encoder: Any, kwargs: dict[str, Any]) -> Packing | None:
    ids, mask = kwargs.get("input_ids"), kwargs.get("attention_mask")
    if (
        ids is None
        or any(kwargs.get(name) is not None for name in _PADDED_ONLY)
        or any(kwargs.get(name) or getattr(encoder.config, name, False) for name in _RECORDINGS)
        # torch 2.6, which an older CANN needs, cannot tell exporting from compiling.
        or getattr(torch.compiler, "is_exporting", torch.compiler.is_compiling)()
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    ):
        return None
    mask = torch.ones(ids.shape) if mask is None else mask
    if not isinstance(mask, torch.Tensor) or mask.shape != ids.shape or mask.ndim != 2:
        return None
    # Not `encoder.dtype`: DataParallel's replicas list no parameters.
    dtype = encoder.get_input_embeddings().weight.dtype
    if torch.is_autocast_enabled("cuda"):
        dtype = torch.get_autocast_dtype("cuda")
    return Packing.of(mask, ids.device, flash_suits(encoder, ids.device, dtype))
