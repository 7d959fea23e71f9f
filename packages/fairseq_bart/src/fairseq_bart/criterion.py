"""The training loss, in nats."""

import fairseq_bart.compat  # noqa: F401  # isort: skip

from contextlib import nullcontext
from typing import Any

import torch
from fairseq.criterions import FairseqCriterion
from torch import Tensor

from fairseq_bart.kernels import projected_loss
from fairseq_bart.model import Bart
from fairseq_bart.task import Batch
from fairseq_bart.unpadded import can_skip_padding, features


class UnpaddedCrossEntropy(FairseqCriterion):  # type: ignore[misc]
    """fairseq's cross-entropy with no work on padding. `stock`, if given, is used in its place."""

    def __init__(self, bart: Bart, stock: FairseqCriterion | None, bf16: bool) -> None:
        super().__init__(bart.task)
        self.stock, self.bf16 = stock, bf16

    def forward(self, model: Any, sample: Batch) -> tuple[Tensor, int, dict[str, Any]]:
        # fairseq's own --bf16 means a TPU. Its --amp, for fp16, is already in force here.
        device = sample["target"].device.type
        with torch.autocast(device, torch.bfloat16) if self.bf16 else nullcontext():
            if self.stock is None:
                weight = model.decoder.output_projection.weight
                loss = projected_loss(features(model, sample), weight, sample["flat"]["target"])
                shown = loss.detach().clone()
            else:
                loss, _, logged = self.stock(model, sample)
                shown = logged.get("nll_loss", logged["loss"])
        counts = {name: sample[name] for name in ("ntokens", "nsentences")}
        return loss, sample["ntokens"], {"loss": shown, **counts}

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def build_criterion(bart: Bart, config: Any, bf16: bool) -> UnpaddedCrossEntropy:
    own = bart.options.criterion == "cross_entropy" and can_skip_padding(bart.options)
    stock = None if own else bart.task.build_criterion(config.criterion)
    return UnpaddedCrossEntropy(bart, stock, bf16)
