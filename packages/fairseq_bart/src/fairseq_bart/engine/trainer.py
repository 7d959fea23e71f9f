"""fairseq's Trainer as the core's loop drives it, its loss in nats, and its process group."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.criterions import FairseqCriterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.distributed.utils import get_global_group
from fairseq.models.bart import BARTModel
from fairseq.optim.adam import Adam
from fairseq.trainer import Trainer
from torch import Tensor, distributed

from fairseq_bart.engine.bart import Bart
from fairseq_bart.engine.unpadded import Batch, can_skip_padding, features
from fairseq_bart.engine.weights import read_checkpoint
from fairseq_bart.model.device import select_device
from fairseq_bart.model.kernels import projected_loss
from padless.batching import step_seed
from padless.devices.placement import Placement
from padless.tasks.base import Floats
from padless.training.learner import Alone, Update, World, launched_size

# fairseq runs its dummy batch in place of an empty one, and ignores the gradient.
_NO_BATCH: tuple[object] = ({},)
_SCALE_WINDOW = 2000


class UnpaddedCrossEntropy(FairseqCriterion):  # type: ignore[misc]
    """fairseq's cross-entropy with no work on padding. `stock`, if given, is used in its place."""

    def __init__(
        self, bart: Bart, stock: FairseqCriterion | None, bf16: bool, smoothing: float = 0.0
    ) -> None:
        super().__init__(bart.task)
        self.stock, self.bf16, self.smoothing = stock, bf16, smoothing

    def forward(self, model: BARTModel, sample: Batch) -> tuple[Tensor, int, dict[str, object]]:
        # fairseq's own --bf16 means a TPU. Its --amp, for fp16, is already in force here.
        device = sample["target"].device.type
        with torch.autocast(device, torch.bfloat16) if self.bf16 else nullcontext():
            if self.stock is None:
                weight, target = model.decoder.output_projection.weight, sample["flat"]["target"]
                loss, shown = projected_loss(
                    features(model, sample), weight, target, self.smoothing
                )
            else:
                loss, _, logged = self.stock(model, sample)
                shown = logged.get("nll_loss", logged["loss"])
        counts = {"ntokens": sample["ntokens"], "nsentences": sample["nsentences"]}
        return loss, sample["ntokens"], {"loss": shown, **counts}

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


class _DivergedError(Exception):
    """Not a FloatingPointError, on which fairseq writes crash.pt and runs the batch again."""


class SteppedTrainer(Trainer):  # type: ignore[misc]
    def __init__(self, bart: Bart, bf16: bool, smoothing: float = 0.0) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # hydra 1.0 warns of how fairseq calls it
            config = convert_namespace_to_omegaconf(bart.options)
        stock = None
        if bart.options.criterion != "cross_entropy":
            stock = bart.task.build_criterion(config.criterion)
        elif not can_skip_padding(bart.options):
            stock = LabelSmoothedCrossEntropyCriterion(bart.task, False, smoothing)
        criterion = UnpaddedCrossEntropy(bart, stock, bf16, smoothing)
        super().__init__(config, bart.task, bart.model, criterion)

    def step(self, batches: list[Batch], lr: float) -> Update:
        """Make one update. A rank with no rows left gives no batches, and still takes part."""
        self.optimizer.set_lr(lr)
        # 0.12.2 counts retries over the whole run, and gives up on a batch when they are spent.
        self._amp_retries = 0
        try:
            with _without_amp_warnings():
                update: Update | None = self.train_step(batches or _NO_BATCH, raise_oom=True)
        except (_DivergedError, FloatingPointError):
            update = None
        return update or Update(float("nan"), 0, 0)

    def restore(self, path: Path) -> None:
        """Resume from a checkpoint. `load_checkpoint` would refuse a change of precision."""
        state = read_checkpoint(path)
        self.get_model().load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["last_optimizer_state"])
        self.set_num_updates(state["optimizer_history"][-1]["num_updates"])
        if self.cfg.common.amp and (scaler := state["extra_state"].get("loss_scaler")):
            self.optimizer.scaler.load_state_dict(scaler)

    def save_checkpoint(self, filename: str, extra_state: dict[str, object]) -> None:
        # After any error, fairseq would leave a crash.pt in the working directory.
        if Path(filename).name == "crash.pt":
            return
        self.consolidate_optimizer()
        state = utils.move_to_cpu(self.state_dict())
        state["extra_state"].update(extra_state)
        if self.cfg.common.amp:
            state["extra_state"]["loss_scaler"] = self.optimizer.scaler.state_dict()
        # fairseq's own writer answers a failed write by adding a second copy to the broken file.
        if self.should_save_checkpoint_on_current_rank:
            torch.save(state, filename)

    def lr_step_update(self) -> None:
        """Do nothing: `step` sets the learning rate."""

    def clip_grad_norm(self, clip_norm: float) -> torch.Tensor:
        norm: torch.Tensor = super().clip_grad_norm(clip_norm)
        if not self.cfg.common.amp and not norm.isfinite():
            raise _DivergedError
        return norm

    def _build_optimizer(self) -> None:
        with _without_amp_warnings():
            super()._build_optimizer()
        unscaled = self._optimizer.fp32_optimizer if self.cfg.common.amp else self._optimizer
        unscaled.clip_grad_norm = self._clip
        plain = self._optimizer.optimizer
        if isinstance(plain, Adam) and not self.cfg.optimizer.use_old_adam:
            # The same rule as fairseq's Adam, in one pass over the weights instead of eight.
            options = {key: plain.defaults[key] for key in ("lr", "eps", "weight_decay")}
            self._optimizer.optimizer = torch.optim.AdamW(
                self._optimizer.params, betas=tuple(plain.defaults["betas"]), fused=True, **options
            )
        if self.cfg.common.amp:
            self._optimizer.step = self._step_at_loss_scale
            # 0.12.2 starts from --fp16-init-scale, and takes --amp-init-scale for the window.
            self._optimizer._grad_scaler = torch.amp.GradScaler(
                self.device.type,
                init_scale=self.cfg.common.amp_init_scale,
                growth_interval=self.cfg.common.amp_scale_window or _SCALE_WINDOW,
            )

    def _clip(self, limit: float, aggregate_norm_fn: None = None) -> torch.Tensor:
        """Clip with torch. Beside any GPU, fairseq's clipping asks for apex, and fails on a CPU."""
        return torch.nn.utils.clip_grad_norm_(self.optimizer.params, limit or torch.finfo().max)

    def _step_at_loss_scale(self) -> None:
        """Step through the scaler. 0.12.2 clips one object, steps another, and unscales twice."""
        self.optimizer.scaler.step(self.optimizer.optimizer)
        self.optimizer.scaler.update()

    def _set_seed(self) -> None:
        # fairseq gives every rank the same dropout masks.
        step = self.get_num_updates() + 1
        utils.set_torch_seed(step_seed(self.cfg.common.seed, step, self.data_parallel_rank))

    def _reduce_and_log_stats(self, logged: list[dict[str, Any]], *_: object) -> Update:
        """Sum the ranks' logs into a loss in nats. fairseq's meters give rounded bits."""
        loss, rows, tokens = (
            sum(float(part[name]) for part in logged) for name in ("loss", "nsentences", "ntokens")
        )
        return Update(loss / tokens, int(rows), int(tokens))


@contextmanager
def _without_amp_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*torch.cuda.amp", FutureWarning)
        yield


@dataclass(frozen=True)
class TorchWorld:
    rank: int
    size: int
    device: torch.device

    def total(self, values: Floats) -> Floats:
        tensor = torch.tensor(values, device=self.device)
        distributed.all_reduce(tensor)
        return tensor.cpu().numpy()


@contextmanager
def join_world(placement: Placement) -> Iterator[World]:
    device = select_device(placement)
    if (launched_size() or 1) == 1:
        yield Alone()
        return
    distributed.init_process_group("gloo" if device.type == "cpu" else "nccl")
    yield TorchWorld(distributed.get_rank(), distributed.get_world_size(), device)
    # Not after an error: taking the group down can wait for ranks that are gone.
    distributed.destroy_process_group()
    vars(get_global_group).pop("_global_group", None)
