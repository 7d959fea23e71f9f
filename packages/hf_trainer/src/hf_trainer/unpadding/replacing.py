"""Give one module another `forward`, in a way that the tools around it accept.

The module can still be copied and pickled, `Trainer` still finds the names of its arguments,
Accelerate can wrap and unwrap it, and DataParallel's replicas use their own weights.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

Forward = Callable[[Any, Callable[..., Any], dict[str, Any]], Any]
"""It gets the module, the `forward` that it had before, and the call's arguments by name."""


def replace_forward(module: nn.Module, forward: Forward) -> None:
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
