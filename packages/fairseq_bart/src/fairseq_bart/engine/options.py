"""fairseq's own options: those that Padless sets, and those that the user passes through."""

import argparse
import dataclasses
from collections.abc import Sequence
from typing import NoReturn

from fairseq import options
from fairseq.dataclass.configs import FairseqConfig
from fairseq.optim.lr_scheduler.fixed_schedule import FixedLRScheduleConfig
from fairseq.tasks.denoising import DenoisingTask

from fairseq_bart.model.architecture import Architecture, from_fairseq, to_fairseq
from padless import UserError
from padless.notices import warn

# With stock names for the task, criterion and optimizer, stock fairseq loads the checkpoints.
_ALWAYS = (
    ".",
    "--task=denoising",
    "--criterion=cross_entropy",
    "--optimizer=adam",
    "--lr-scheduler=fixed",
    "--ddp-backend=legacy_ddp",
    "--load-checkpoint-on-all-dp-ranks",
)
# The options of loss scaling, each with its least value.
_LOSS_SCALING = {
    "amp_init_scale": 1,
    "amp_scale_window": 1,
    "amp_batch_retries": 0,
    "min_loss_scale": 0,
}
# Of fairseq's general options, these act inside a training step. The rest steer its data loading
# and its loop, which do not run here.
_INSIDE_A_STEP = {
    *("clip_norm", "empty_cache_freq", "max_source_positions", "max_target_positions"),
    *_LOSS_SCALING,
}


def parse_options(
    architecture: Architecture, own: Sequence[str] = (), passed: Sequence[str] = ()
) -> argparse.Namespace:
    """Parse fairseq's options. The user's `passed` beat `own`, or are refused if ignored."""
    arguments = [*_ALWAYS, *to_fairseq(architecture), *own]
    parsed = _parse([*arguments, *passed])
    if passed:
        plain = vars(_parse(arguments))
        changed = {name for name, value in vars(parsed).items() if plain.get(name) != value}
        if ignored := sorted(changed & _ignored_options()):
            raise UserError(
                f"--fairseq: --{ignored[0].replace('_', '-')} cannot be passed through, as Padless "
                "runs the data, the noise, the schedule and the loop. See `train --help` for its "
                "own flags. Options of the model, the optimizer and the criterion do pass."
            )
        _check_loss_scaling(parsed, changed)
        from_fairseq(vars(parsed), "--fairseq")
        if getattr(parsed, "quant_noise_pq", 0):
            raise UserError(
                "--fairseq: --quant-noise-pq adds layers that transformers' BART cannot express. "
                "Leave it out."
            )
        for heads in (parsed.encoder_attention_heads, parsed.decoder_attention_heads):
            if heads < 1 or parsed.encoder_embed_dim % heads:
                raise UserError(
                    f"--fairseq: a width of {parsed.encoder_embed_dim} does not divide into "
                    f"{heads} heads. Set --encoder-attention-heads and --decoder-attention-heads."
                )
    return parsed


def _check_loss_scaling(parsed: argparse.Namespace, changed: set[str]) -> None:
    for name in sorted(changed & _LOSS_SCALING.keys()):
        option = f"--fairseq: --{name.replace('_', '-')}"
        if getattr(parsed, name) < _LOSS_SCALING[name]:
            raise UserError(f"{option} must be {_LOSS_SCALING[name]} or more.")
        if not parsed.amp:  # not an error, as a run may resume on another device
            warn(f"{option} acts only with --precision fp16.")


def _parse(arguments: list[str]) -> argparse.Namespace:
    def refuse(message: str) -> NoReturn:
        raise UserError(f"--fairseq: {message}")

    parser = options.get_training_parser()
    parser.error = refuse
    # In 0.12.2 the denoising task and the model both declare --max-source-positions.
    for container in (parser, *parser._action_groups):
        container.conflict_handler = "resolve"
    parsed: argparse.Namespace = options.parse_args_and_arch(parser, arguments)
    return parsed


def _ignored_options() -> set[str]:
    groups = [field.default for field in dataclasses.fields(FairseqConfig)]
    names = {
        field.name
        for group in (*groups, FixedLRScheduleConfig)
        if dataclasses.is_dataclass(group)
        for field in dataclasses.fields(group)
    }
    task = argparse.ArgumentParser()
    DenoisingTask.add_args(task)
    names |= {*vars(task.parse_args(["."])), "task", "arch", "lr_scheduler", "bpe", "tokenizer"}
    return names - _INSIDE_A_STEP
