"""One update of an encoder, on Accelerate."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from hf_trainer.encoder import KIND, torch_model
from hf_trainer.encoding import encode_windows
from hf_trainer.graphs import FixedPass, Graphs, Pass
from hf_trainer.model import build_model
from hf_trainer.objectives import AVERAGING, Objective
from hf_trainer.settings import Settings
from hf_trainer.unpadding import can_unpad, device_inputs, flash_suits, is_unpadded, unpad
from hf_trainer.unpadding.kernels import read_later, send
from hf_trainer.used_rows import keep_used_rows
from hf_trainer.world import DTYPES, AccelerateWorld
from padless.batching import BatchPlan, Indexes, padded_lengths, split_by_tokens, step_seed
from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.data.splits import Splits
from padless.devices.placement import for_scoring
from padless.fitting.distilling import training_targets
from padless.fitting.experiments import class_weights
from padless.models.passes import PassModel
from padless.models.tagging import Tagger
from padless.notices import chose, warn
from padless.runs.experiment import Experiment
from padless.runs.record import CHECKPOINTS
from padless.tokens.encoded import Windows
from padless.training.learner import Update

_CHECKPOINT = "training.pt"
# An empty file in a checkpoint. A run whose checkpoints lack it began without `adapts`.
_ADAPTS = "reads_as_trained"
# What one token of one layer keeps for the backward pass, per unit of hidden size, in fp32.
_ACTIVATION_BYTES = 100
_CPU_ACTIVATIONS = 2e9
_MOST_UNKNOWN = 0.1
# The updates that are searched for the largest pass, which sizes the graphs' memory.
_LOOK_AHEAD = 1000


class EncoderLearner:
    kind = KIND

    def __init__(self, experiment: Experiment, splits: Splits, world: AccelerateWorld) -> None:
        settings = self.settings = cast(Settings, experiment.settings)
        self.world, self.accelerator, task = world, world.accelerator, splits.schema.task_type
        self._adapts = _adapts(experiment)
        model = self.model = build_model(settings, splits, experiment.model_revision, self._adapts)
        network, device, padding = model.network, self.accelerator.device, settings.padding
        if padding == "none" and not is_unpadded(unpad(network)):
            padding = "longest"

        train, whole = splits.train, settings.long_texts == "windows"
        self.max_length = model.tokenizer.model_max_length
        self.windows, self.targets = self._read(splits)
        self.encoded, self.lengths = self.windows.rows, self.windows.lengths
        if cut := self.encoded.truncated:
            flags = "--max-length" + ", or --long-texts windows" * (not splits.schema.pairs)
            fate = f"longer than {self.max_length} tokens, and are cut ({flags})"
            if whole:
                fate = f"so long that training reads {self.windows.counts.max()} of their windows"
            warn(f"{cut:,} of {len(train):,} training rows are {fate}.")
        unknown = np.mean(self.encoded.flat["input_ids"] == model.tokenizer.unk_token_id)
        if unknown > _MOST_UNKNOWN:
            warn(
                f"{unknown:.0%} of the training tokens are {model.tokenizer.unk_token}: "
                f"{settings.model} cannot read much of this text. Give a --model that knows its "
                "language, such as FacebookAI/xlm-roberta-base. The verb `tokenize` shows a text."
            )
        self.plan = BatchPlan(self.lengths, experiment.schedule, settings.seed, padding)
        self.budget = settings.tokens_per_pass or _tokens_that_fit(network.config, device)
        if not settings.tokens_per_pass and self._may_split():
            chose("tokens per pass", self.budget, "--tokens-per-pass", "to bound memory")

        self.parameters, self.trainable = (network.num_parameters(only) for only in (False, True))
        objective = Objective(network, task.loss, class_weights(settings.class_weights, splits)).to(
            device
        )
        # Only in the families that `unpad` covers is every weight known to get a gradient, and the
        # word embedding to do nothing but look tokens up.
        known = can_unpad(network)
        self.accelerator.ddp_handler.find_unused_parameters = not known
        self.used_rows = keep_used_rows(network, self.encoded.flat["input_ids"]) if known else None
        self.objective, self.optimizer = self.accelerator.prepare(
            objective, _adamw(network, settings, device)
        )
        self.precision = experiment.placement.precision
        self.scoring = self._scorer(for_scoring(experiment.placement, settings.precision).precision)
        self._trained = [weight for weight in network.parameters() if weight.requires_grad]
        self._dtype = DTYPES[experiment.placement.precision]
        self._longest = int(self.encoded.lengths.max())
        self._ahead: dict[int, list[Pass]] = {}
        has_windows = len(self.encoded.lengths) > len(self.lengths)
        possible = padding == "none" and world.size == 1 and not has_windows
        wanted = settings.cuda_graphs == "on"
        self._uses_graphs = wanted and possible and flash_suits(network, device, self._dtype)
        self.graphs: Graphs | None = None

    def update(self, step: int, lr: float) -> Update:
        accelerator, rows = self.accelerator, self.plan.rows(step)
        passes = self._ahead.pop(step, None) or self._load(step)
        if not self.model.network.training:
            self.objective.train()
        total = self._replay(step, passes) if self._replays(step) else self._backward(step, passes)
        limit = self.settings.clip or torch.finfo().max
        norm = accelerator.clip_grad_norm_(self._trained, limit)
        if accelerator.scaler is None:  # which would skip such an update by itself
            total = torch.where(norm.isfinite(), total, torch.nan)
        loss = read_later(total)  # so the optimizer's kernels run on into the next update
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=True)
        if accelerator.device.type == "cuda" and step < self.plan.schedule.steps:
            self._ahead = {step + 1: self._load(step + 1)}
        mean = float(self.world.total(np.array([loss()]))[0]) * self.model.scale**2
        return Update(mean, len(rows), int(self.lengths[rows].sum()))

    def scores(self, inputs: Inputs) -> Outputs:
        return Outputs(self.scoring.scores(inputs).logits * self.model.scale + self.model.shift)

    def save_model(self, folder: Path) -> None:
        self.model.save(folder)

    def save_checkpoint(self, folder: Path) -> None:
        network, scaler = self.model.network, self.accelerator.scaler
        apart = self.used_rows and self.used_rows.weight
        skipped = {n for n, w in network.named_parameters() if not w.requires_grad or w is apart}
        state = {
            "model": {k: v for k, v in network.state_dict().items() if k not in skipped},
            "optimizer": self.optimizer.state_dict()["state"],
            "scaler": scaler and scaler.state_dict(),
        }
        if self.used_rows:
            state["used_rows"] = self.used_rows.checkpoint()
        torch.save(state, folder / _CHECKPOINT)
        if self._adapts:
            (folder / _ADAPTS).touch()

    def load_checkpoint(self, folder: Path) -> None:
        state = torch.load(folder / _CHECKPOINT, map_location="cpu", weights_only=True)
        network, used = self.model.network, self.used_rows
        network.load_state_dict(network.state_dict() | state["model"])
        if used and "used_rows" in state:
            used.restore(**state["used_rows"])
        elif used:  # the checkpoint has the whole table
            weights = [
                weight for group in self.optimizer.param_groups for weight in group["params"]
            ]
            place = next(n for n, weight in enumerate(weights) if weight is used.weight)
            moments = state["optimizer"].get(place, {})
            moments |= {k: used.narrow(v, last=0) for k, v in moments.items() if v.ndim}
        # The groups are this device's own: whether AdamW is fused is among their settings.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        if (scaler := self.accelerator.scaler) and state["scaler"]:
            # torch_npu's scaler needs a key, `dynamic`, that torch's does not write.
            scaler.load_state_dict(scaler.state_dict() | state["scaler"])

    def _read(self, splits: Splits) -> tuple[Windows, Tensor]:
        """The training rows' tokens and targets."""
        model, targets = self.model, self.model.learned(training_targets(splits))
        whole = self.settings.long_texts == "windows"
        windows = encode_windows(model.tokenizer, whole, splits.train.inputs, True)
        return windows, torch.tensor(targets)

    def _scorer(self, precision: str) -> PassModel | Tagger:
        more = self.settings.tokens_per_pass, self.settings.long_texts == "windows"
        return torch_model(self.model.network, self.model.tokenizer, precision, *more)

    def _load(self, step: int) -> list[Pass]:
        """This rank's passes of an update, on the device."""
        device, replays, loaded = self.accelerator.device, self._replays(step), []
        # A rank without rows in a short last batch must still join the exchange of gradients.
        for rows, width in self._passes(step) or [(self.plan.rows(step)[:1], None)]:
            if replays:  # a graph takes one shape, and packs it by itself
                batch = self.encoded.batch(rows, self._longest)
                inputs = {name: send(torch.from_numpy(ids), device) for name, ids in batch.items()}
            else:
                batch = self.encoded.batch(self.windows.rows_of(rows), width)
                inputs = device_inputs(self.model.network, batch, device, self._dtype)
                if len(batch["input_ids"]) > len(rows):
                    inputs[AVERAGING] = send(torch.tensor(self.windows.averaging(rows)), device)
            tokens = int(self.lengths[rows].sum())
            loaded.append(Pass(inputs, send(self.targets[rows], device), tokens))
        return loaded

    def _backward(self, step: int, passes: list[Pass]) -> Tensor:
        """Leave the update's gradients on the weights, and return this rank's share of its loss."""
        accelerator, rows = self.accelerator, len(self.plan.rows(step))
        weight = 1 / rows if self.world.rank < rows else 0.0
        self._seed(step)
        total = torch.zeros((), device=accelerator.device)
        for batch in passes:
            with nullcontext() if batch is passes[-1] else accelerator.no_sync(self.objective):
                loss = self.objective(batch.inputs, batch.targets) * weight
                accelerator.backward(loss * self.world.size)  # the exchange takes a mean
            total += loss.detach()
        return total

    def _replay(self, step: int, passes: list[Pass]) -> Tensor:
        """Do what `_backward` does, through CUDA graphs."""
        if self.graphs is None:
            schedule, scaler = self.plan.schedule, self.accelerator.scaler
            scale = scaler.scale if scaler else lambda loss: loss
            weight = 1 / schedule.rows_per_step
            fixed = FixedPass(self.objective, passes[0], self._dtype, weight, scale)
            coming = range(step, max(step, min(step + _LOOK_AHEAD, schedule.steps)) + 1)
            sizes = (self.lengths[rows].sum() for n in coming for rows, _ in self._passes(n))
            self.graphs = Graphs(fixed, int(max(sizes)))
        return self.graphs.backward(passes, lambda: self._seed(step))

    def _replays(self, step: int) -> bool:
        """Whether this update can use a graph: its batch must be full, and take one pass."""
        if not self._uses_graphs:
            return False
        sizes, schedule = [len(rows) for rows, _ in self._passes(step)], self.plan.schedule
        return sizes == [schedule.batch_size] * schedule.grad_accum

    def _seed(self, step: int) -> None:
        """Seed dropout. `torch.manual_seed` would queue a call for each unused backend."""
        seed, kind = (
            step_seed(self.settings.seed, step, self.world.rank),
            self.accelerator.device.type,
        )
        torch.default_generator.manual_seed(seed)
        if kind != "cpu":
            getattr(torch, kind).manual_seed(seed)

    def _passes(self, step: int) -> list[tuple[Indexes, int | None]]:
        """This rank's rows for each forward pass, and the width that they are padded to."""
        passes: list[tuple[Indexes, int | None]] = []
        for rows in self.plan.batches(step, self.world.rank):
            costs, width = self.lengths[rows], None
            if self.plan.padding != "none":
                lengths = self.encoded.lengths[self.windows.rows_of(rows)]
                width = int(padded_lengths(lengths, self.plan.padding, self.max_length)[0])
                costs = width * self.windows.counts[rows]
            passes += [(part, width) for part in split_by_tokens(rows, costs, self.budget)]
        return passes

    def _may_split(self) -> bool:
        longest = np.sort(self.lengths)[-self.settings.batch_size :]
        return bool(padded_lengths(longest, self.plan.padding, self.max_length).sum() > self.budget)


def _adapts(experiment: Experiment) -> bool:
    """Whether to read as the encoder was trained to. A resumed run reads as it began."""
    saved = experiment.folder.glob(f"{CHECKPOINTS}/step-*/{_CHECKPOINT}")
    marks = [file.with_name(_ADAPTS).exists() for file in saved]
    return experiment.settings.overwrite or not marks or any(marks)


def _adamw(network: Any, settings: Settings, device: torch.device) -> torch.optim.AdamW:
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    groups = [
        {"params": [w for w in trained if w.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [w for w in trained if w.ndim <= 1], "weight_decay": 0.0},  # biases and norms
    ]
    return torch.optim.AdamW(groups, settings.lr, fused=device.type in ("cpu", "cuda") or None)


def _tokens_that_fit(config: Any, device: torch.device) -> int:
    """The tokens in one pass. Free memory plays no part, so that runs repeat exactly."""
    room = _CPU_ACTIVATIONS
    if device.type in ("cuda", "npu"):
        room = getattr(torch, device.type).get_device_properties(device).total_memory / 3
    layers = getattr(config, "num_hidden_layers", 12) + getattr(config, "decoder_layers", 0)
    tokens = room / (_ACTIVATION_BYTES * layers * getattr(config, "hidden_size", 768))
    return max(512, int(tokens) // 256 * 256)
