"""fairseq's Trainer, for a loop that it does not own."""

import fairseq_bart.compat  # noqa: F401  # isort: skip

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.optim.adam import Adam
from fairseq.trainer import Trainer

from fairseq_bart.task import Batch
from fairseq_bart.weights import read_checkpoint
from padless.batching import step_seed
from padless.training.learner import Update


class _DivergedError(Exception):
    """Not a FloatingPointError, on which fairseq writes crash.pt and runs the batch again."""


class SteppedTrainer(Trainer):  # type: ignore[misc]
    def step(self, batches: list[Batch], lr: float) -> Update:
        """Of no batches, on a rank that has no rows left: it still joins the others."""
        self.optimizer.set_lr(lr)
        try:
            with _without_amp_warnings():
                update: Update | None = self.train_step(batches or [{}], raise_oom=True)
        except (_DivergedError, FloatingPointError):
            update = None
        return update or Update(float("nan"), 0, 0)

    def restore(self, path: Path) -> None:
        """`load_checkpoint` would refuse a change of precision, which a change of device brings."""
        state = read_checkpoint(path)
        self.get_model().load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["last_optimizer_state"])
        self.set_num_updates(state["optimizer_history"][-1]["num_updates"])

    def save_checkpoint(self, filename: str, extra_state: dict[str, Any]) -> None:
        # After any error, fairseq would leave a crash.pt in the working directory.
        if Path(filename).name == "crash.pt":
            return
        self.consolidate_optimizer()
        state = utils.move_to_cpu(self.state_dict())
        state["extra_state"].update(extra_state)
        # fairseq's own writer answers a failed write by adding a second copy to the broken file.
        if self.should_save_checkpoint_on_current_rank:
            torch.save(state, filename)

    def lr_step_update(self) -> None:
        """The learning rate comes with each step."""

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

    def _clip(self, limit: float, aggregate_norm_fn: None = None) -> torch.Tensor:
        """Beside any GPU, fairseq's own clipping asks for apex at each step, and fails on a CPU."""
        return torch.nn.utils.clip_grad_norm_(self.optimizer.params, limit or torch.finfo().max)

    def _step_at_loss_scale(self) -> None:
        """0.12.2 gives the scaler one object to clip and another to step, and so unscales twice."""
        self.optimizer.scaler.step(self.optimizer.optimizer)
        self.optimizer.scaler.update()

    def _set_seed(self) -> None:
        # fairseq gives every rank the same dropout masks.
        step = self.get_num_updates() + 1
        utils.set_torch_seed(step_seed(self.cfg.common.seed, step, self.data_parallel_rank))

    def _reduce_and_log_stats(self, logged: list[dict[str, Any]], *_: object) -> Update:
        """fairseq's meters round the loss and give it in bits."""
        loss, rows, tokens = (
            sum(float(part[name]) for part in logged) for name in ("loss", "nsentences", "ntokens")
        )
        return Update(loss / tokens, int(rows), int(tokens))


@contextmanager
def _without_amp_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*torch.cuda.amp", FutureWarning)
        yield
