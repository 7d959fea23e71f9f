"""One update, its optimizer and the files of a checkpoint, for the core's training loop."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ms_lstm.architecture import WEIGHTS, Weights, write_description
from ms_lstm.embeddings import Floats32
from ms_lstm.encoding import pad
from ms_lstm.lstm import KIND, LstmModel
from ms_lstm.model import Network, read_arrays, read_weights, write_arrays
from ms_lstm.preparation import Prepared
from ms_lstm.runtime import Tensor, ms, ops
from ms_lstm.world import Ranks
from padless.batching import BatchPlan, Indexes, step_seed
from padless.schedule import Schedule
from padless.tasks.base import Targets
from padless.tokens.vocabulary import UNKNOWN
from padless.training.learner import Update

_OPTIMIZER = "optimizer.ckpt"
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
# Adam would move a word that it meets once as far as a common one, and the model would learn its
# training texts by their rare words. This holds back rows whose gradients are rare and small.
_EMBEDDING_EPSILON = 1e-4


class LstmLearner:
    kind = KIND

    def __init__(
        self, prepared: Prepared, targets: Targets, schedule: Schedule, world: Ranks
    ) -> None:
        self.settings, self.description = prepared.settings, prepared.description
        self.rows, self.targets, self.world = prepared.rows, targets, world
        lengths = np.array([len(row) for row in self.rows])
        self.plan = BatchPlan(lengths, schedule, self.settings.seed, "grouped")

        self.network = Network(self.description.architecture, _starting_weights(prepared))
        self.network.embedding.requires_grad = not self.settings.freeze_embeddings
        named = self.network.named
        self.trained = {name: weight for name, weight in named.items() if weight.requires_grad}
        self.parameters = sum(weight.size for weight in named.values())
        self.trainable = sum(weight.size for weight in self.trained.values())
        self.optimizer = AdamW(self.trained, self.settings.weight_decay, self.settings.clip)
        self.scores = LstmModel(self.description, self.network).scores
        self._with_gradients = ms.value_and_grad(self._loss, None, list(self.trained.values()))

    def update(self, step: int, lr: float) -> Update:
        random = np.random.default_rng(step_seed(self.settings.seed, step, self.world.rank))
        # Sums over rows, divided only at the end: so ranks and batches of any size count by row,
        # and Ascend's float16 LSTM sees larger gradients.
        loss, sums = 0.0, None
        for batch in self.plan.batches(step, self.world.rank):
            batch_loss, gradients = self._with_gradients(*self._inputs(batch, random))
            flat = ops.concat([gradient.reshape(-1) for gradient in gradients])
            loss, sums = loss + batch_loss.asnumpy().item(), flat if sums is None else sums + flat
        if sums is None:  # a short last update left this rank no row
            sums = ops.zeros(self.trainable, ms.float32)
        loss, sums = self.world.total(np.array([loss])).item(), self.world.total_tensor(sums)

        rows = self.plan.rows(step)
        finite = self.optimizer.step(sums, len(rows), step, lr)
        tokens = int(self.plan.lengths[rows].sum())
        return Update(loss / len(rows) if finite else math.nan, len(rows), tokens)

    def _inputs(self, batch: Indexes, random: np.random.Generator) -> list[Tensor]:
        """Ids, lengths, each class's target, then dropout's masks.

        NumPy draws the masks, because MindSpore's own dropout does not repeat from a seed. One
        mask serves all of a row's time steps.
        """
        shape, rate = self.description.architecture, self.settings.dropout
        ids, lengths = pad([self.rows[row] for row in batch])
        targets = self.targets[batch]
        if targets.ndim == 1:  # and not a teacher's probabilities
            targets = targets[:, None] == np.arange(shape.outputs)
        targets = targets.astype(np.float32)
        masks = []
        if rate:
            # Dropped words also teach the model what to make of words that it has never seen.
            ids[random.random(ids.shape) < rate] = UNKNOWN
            for size in [*map(shape.input_size, range(shape.num_layers)), shape.pooled_size]:
                kept = random.random((len(batch), size)) >= rate
                masks.append((kept / (1 - rate)).astype(np.float32))
        return [Tensor(array) for array in (ids, lengths, targets, *masks)]

    def _loss(self, ids: Tensor, lengths: Tensor, targets: Tensor, *masks: Tensor) -> Tensor:
        return -(ops.log_softmax(self.network(ids, lengths, masks), 1) * targets).sum()

    def save_checkpoint(self, folder: Path) -> None:
        write_arrays(folder / WEIGHTS, self.network.get_weights())
        write_arrays(folder / _OPTIMIZER, self.optimizer.get_state())

    def load_checkpoint(self, folder: Path) -> None:
        weights, moments = read_arrays(folder / WEIGHTS), read_arrays(folder / _OPTIMIZER)
        # The checkpoint of an update may have no rows for the new words yet.
        if added := len(self.description.vocabulary) - len(weights["embedding"]):
            weights["embedding"] = _with_new_words(weights["embedding"], added)
            for name in moments.keys() & {"embedding.mean", "embedding.variance"}:
                moments[name] = np.pad(moments[name], ((0, added), (0, 0)))
        self.network.set_weights(weights)
        self.optimizer.set_state(moments)

    def save_model(self, folder: Path) -> None:
        write_arrays(folder / WEIGHTS, self.network.get_weights())
        write_description(folder, self.description)


def _starting_weights(prepared: Prepared) -> Weights:
    """The weights to train from. A new label begins as the mean of the old ones."""
    if prepared.base is None:
        return prepared.weights
    saved, vocabulary = read_weights(prepared.base), prepared.description.vocabulary
    table = _with_new_words(saved["embedding"], len(vocabulary) - len(saved["embedding"]))
    if prepared.new_vectors:
        prepared.new_vectors.fill(table, vocabulary)
    for name in ("head.weight", "head.bias"):
        if prepared.keeps_head:
            added = prepared.description.architecture.outputs - saved[name].shape[-1]
            new = saved[name].mean(axis=-1, keepdims=True).repeat(added, axis=-1)
            saved[name] = np.concatenate([saved[name], new], axis=-1)
        else:
            del saved[name]
    return prepared.weights | saved | {"embedding": table}


def _with_new_words(table: Floats32, count: int) -> Floats32:
    """Add embedding rows, each a copy of the unknown word's, so no answer changes."""
    return np.concatenate([table, table[[UNKNOWN] * count]])


class AdamW:
    """AdamW with gradient clipping, on MindSpore's fused Adam kernel.

    `nn.Adam` keeps its own step count and rate. Here the caller gives both, so the moments are all
    that a checkpoint must hold.
    """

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
