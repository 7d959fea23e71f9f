"""AdamW with gradient clipping, on MindSpore's fused Adam kernel.

`nn.Adam` keeps its own step count and rate. Here the caller gives both, so the moments are all that
a checkpoint must hold.
"""

import math
from collections.abc import Mapping

import numpy as np

from ms_lstm.architecture import Weights
from ms_lstm.runtime import Tensor, ms, ops

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
# Adam would move a word that it meets once as far as a common one, and the model would learn its
# training texts by their rare words. This holds back rows whose gradients are rare and small.
_EMBEDDING_EPSILON = 1e-4


class AdamW:
    def __init__(self, parameters: Mapping[str, Tensor], weight_decay: float, clip: float) -> None:
        self.parameters, self.weight_decay, self.clip = parameters, weight_decay, clip
        self.moments = {
            f"{name}.{moment}": ms.Parameter(Tensor(np.zeros(parameter.shape, np.float32)))
            for name, parameter in parameters.items()
            for moment in ("mean", "variance")
        }
        self._kernel = ops.Adam()

    def step(self, sums: Tensor, rows: int, step: int, lr: float) -> bool:
        """Update from all gradients, laid end to end and summed over `rows`.

        False, with no update, if one is not finite.
        """
        norm = math.sqrt(2 * ops.L2Loss()(sums).asnumpy().item()) / rows
        if not math.isfinite(norm):
            return False
        scale = (self.clip / norm if 0 < self.clip < norm else 1.0) / rows
        constants = (_BETA1**step, _BETA2**step, lr, _BETA1, _BETA2)
        scalars = [_scalar(constant) for constant in constants]
        sizes = [parameter.size for parameter in self.parameters.values()]
        gradients = ops.split(sums * _scalar(scale), sizes)
        for (name, parameter), gradient in zip(self.parameters.items(), gradients, strict=True):
            if self.weight_decay and parameter.ndim > 1:
                ops.assign(parameter, parameter * (1 - lr * self.weight_decay))
            moments = self.moments[f"{name}.mean"], self.moments[f"{name}.variance"]
            epsilon = _scalar(_EMBEDDING_EPSILON if name == "embedding" else _EPSILON)
            self._kernel(parameter, *moments, *scalars, epsilon, gradient.reshape(parameter.shape))
        return True

    def get_state(self) -> Weights:
        return {name: moment.asnumpy().copy() for name, moment in self.moments.items()}

    def set_state(self, state: Weights) -> None:
        for name, moment in self.moments.items():
            moment.set_data(Tensor(state[name].copy()))


def _scalar(value: float) -> Tensor:
    return Tensor(np.array(value, np.float32))
