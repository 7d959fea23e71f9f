"""What transformers' own heads read of the encoder's output, which decides what it must compute.

A classifier reads the first token alone. A few losses read the padding too, and get the padded
encoder, so that their gradients stay the stock ones.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn

from hf_trainer.unpadding.packing import Packing

_IGNORED_LABEL = -100
# Far below any real logit, and finite in fp16.
_NO_ANSWER = -1e4
_TOKEN_HEADS = ("ForTokenClassification", "ForMaskedLM", "ForPreTraining")

Forward = Callable[[Any, Callable[..., Any], dict[str, Any]], Any]
"""A replacement, which gets the module, its former `forward`, and the call's arguments by name."""


@dataclass(frozen=True)
class HeadNeeds:
    """What the running head needs from its encoder."""

    first_only: bool = False
    padded: bool = False
    packing: Packing | None = None
    """The batch's packing, if it was made beforehand on the host."""


# Not an argument, since MPNet's heads pass none on. DataParallel gives each replica a thread.
_current = threading.local()


def current_needs() -> HeadNeeds:
    return getattr(_current, "needs", None) or HeadNeeds()


def head_forward(model: nn.Module, mask_answer_loss: bool) -> Forward | None:
    """The `forward` that tells the encoder what this head reads, if the head is a known one."""
    name = stock_class(model).__name__
    if name.endswith("ForQuestionAnswering"):
        return partial(_answer, masks_loss=mask_answer_loss and has_stock_forward(model))
    if name.endswith(_TOKEN_HEADS):
        return _label_tokens
    if name.endswith(("ForSequenceClassification", "ForMultipleChoice")) and has_stock_forward(
        model
    ):
        return _classify
    return None


def stock_class(module: nn.Module) -> type:
    """The class of transformers that a module has or inherits from, or else its own."""
    stock = (kind for kind in type(module).__mro__ if _is_stock(kind))
    return next(stock, type(module))


def has_stock_forward(module: nn.Module) -> bool:
    return _is_stock(next(kind for kind in type(module).__mro__ if "forward" in vars(kind)))


def _is_stock(kind: type) -> bool:
    return kind.__module__.startswith("transformers.models.")


@contextmanager
def _needing(needs: HeadNeeds) -> Iterator[None]:
    _current.needs = needs
    try:
        yield
    finally:
        _current.needs = None


def _classify(model: Any, stock: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    # These two can be handed every token, and one of the user's own may read them.
    readers = (model.classifier, getattr(model.base_model, "pooler", None))
    first_only = getattr(model.config, "classifier_pooling", "cls") == "cls" and all(
        reader is None or type(reader) is nn.Linear or has_stock_forward(reader)
        for reader in (getattr(reader, "original_module", reader) for reader in readers)  # peft
    )
    with _needing(HeadNeeds(first_only, packing=kwargs.pop("packing", None))):
        return stock(**kwargs)


def _label_tokens(model: Any, stock: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    labels, mask = kwargs.get("labels"), kwargs.get("attention_mask")
    labels_padding = False
    # ELECTRA's discriminator takes labels there, and masks them by itself.
    if isinstance(labels, Tensor) and isinstance(mask, Tensor) and labels.shape == mask.shape:
        masks_itself = hasattr(model, "discriminator_predictions")
        labels_padding = not masks_itself and bool(((labels != _IGNORED_LABEL) & (mask == 0)).any())
    with _needing(HeadNeeds(padded=labels_padding, packing=kwargs.pop("packing", None))):
        return stock(**kwargs)


def _answer(model: Any, stock: Callable[..., Any], kwargs: dict[str, Any], masks_loss: bool) -> Any:
    """Run a question-answering head. Its stock loss is a softmax over the padding too."""
    mask: Any = kwargs.get("attention_mask")
    sides = ("start", "end")
    supervised = all(kwargs.get(f"{side}_positions") is not None for side in sides)
    maskable = has_stock_forward(model) and isinstance(mask, Tensor) and mask.ndim == 2
    if not maskable or (supervised and not masks_loss):
        with _needing(HeadNeeds(padded=True)):
            return stock(**kwargs)

    output, losses = stock(**kwargs | {"return_dict": True}), []
    for side in sides:
        logits = output[f"{side}_logits"].masked_fill(mask == 0, _NO_ANSWER)
        output[f"{side}_logits"], width = logits, logits.shape[1]
        if supervised:  # an answer beyond the row's end is ignored, as in the stock loss
            positions = kwargs[f"{side}_positions"].flatten().clamp(0, width)
            positions = positions.masked_fill(positions >= (mask != 0).sum(1), width)
            losses.append(nn.functional.cross_entropy(logits, positions, ignore_index=width))
    if supervised:
        output["loss"] = sum(losses) / 2
    return output if wants_dict(model, kwargs) else output.to_tuple()


def wants_dict(model: Any, kwargs: dict[str, Any]) -> bool:
    asked = kwargs.get("return_dict")
    return bool(model.config.return_dict if asked is None else asked)


def replace_forward(module: nn.Module, forward: Forward) -> None:
    """Give one module another `forward`, in a way that the tools around it accept.

    The module can still be copied and pickled, `Trainer` still finds the names of its arguments,
    Accelerate can wrap and unwrap it, and DataParallel's replicas use their own weights.
    """
    stock = inspect.signature(type(module).forward).parameters.values()
    signature = inspect.Signature([entry.replace(annotation=entry.empty) for entry in stock])
    names = [entry.name for entry in stock if entry.kind is entry.POSITIONAL_OR_KEYWORD][1:]
    if not is_replaced(module):
        module.register_forward_pre_hook(_name_the_module, with_kwargs=True)
        vars(module)["_forward_before_unpad"] = vars(module).get("forward")
    function: Any = partial(_call, forward, names)
    function.__signature__ = signature
    # Like a bound method, but those are pickled by name.
    method: Any = partial(function, module)
    method.__func__ = function
    module.forward = method


def is_replaced(module: nn.Module) -> bool:
    return _name_the_module in module._forward_pre_hooks.values()


def _name_the_module(module: Any, args: Any, kwargs: Any) -> Any:
    # DataParallel's replicas share the original's `forward`. A hook learns which one is running.
    replica = getattr(module, "_is_replica", False)
    return args, kwargs | {"replica": module} if replica else kwargs


def _call(forward: Forward, names: list[str], module: Any, /, *args: Any, **kwargs: Any) -> Any:
    module = kwargs.pop("replica", module)
    before = module._forward_before_unpad or partial(type(module).forward, module)
    if len(args) > len(names) or kwargs.keys() & names[: len(args)]:
        return before(*args, **kwargs)  # a subclass's `*args`, or a wrong call
    return forward(module, before, dict(zip(names, args, strict=False)) | kwargs)
