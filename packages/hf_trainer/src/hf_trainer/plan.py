"""What a run will do, worked out before it starts."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hf_trainer.settings import LONG_SECONDS, Settings
from padless.devices.request import read_request
from padless.errors import UserError
from padless.notices import note, printable
from padless.schedule import Schedule
from padless.settings import PADDINGS

if TYPE_CHECKING:
    from padless.data.examples import Source
    from padless.data.splits import Splits


def make_plan(settings: Settings, data: "Source | None", examples: int | None) -> dict[str, Any]:
    began = time.time()
    if (data is None) == (examples is None):
        raise UserError("Give either DATA or --examples N, the number of training rows.")
    if examples is not None and examples < 1:
        raise UserError(f"--examples {examples}: must be 1 or more.")
    settings.check()
    # The devices are counted and not looked for, so that a laptop can plan for a cluster.
    devices = read_request(settings.device, settings.devices, "hf_trainer").count
    if data is None:
        assumed = [] if settings.sets_length else [f"--epochs {settings.epoch_limit}"]
        assumed += [] if settings.gives("batch_size") else [f"--batch-size {settings.batch_size}"]
        if settings.recipe == "auto" and assumed:
            note(f"This assumes {' and '.join(assumed)}. Give DATA to see what `train` chooses.")
        return _arithmetic(Schedule.of(settings, examples or 0, devices)) | {
            "model": settings.model,
            "seconds": None,
            **({"folds": settings.folds} if settings.folds else {}),
        }

    from hf_trainer.forecast import forecast
    from hf_trainer.training import check
    from padless.fitting.distilling import with_teacher
    from padless.fitting.folds import checked_folds, fold_splits
    from padless.fitting.hints import with_stand_ins
    from padless.fitting.reading import check_splits, read_splits
    from padless.fitting.updating import with_inherited

    settings = with_inherited(settings)
    check_splits(settings, splits := read_splits(settings, data))
    check(settings, splits)
    splits = with_stand_ins(with_teacher(settings, splits))
    if folds := settings.folds:  # the first fold stands for all
        first = checked_folds(splits, folds, settings.seed) == 0
        part = fold_splits(splits, first, settings, holds_out=settings.valid is None)
        paused = time.time()
        each = forecast(settings, part, devices, paused)[1]
        began += time.time() - paused
    settings, seconds = forecast(settings, splits, devices, began)
    if folds and seconds and each:
        seconds += folds * each
    schedule = Schedule.of(settings, len(splits.train), devices)
    plan = _arithmetic(schedule) | {"model": settings.model, "seconds": seconds}
    plan |= {"folds": folds} if folds else {}
    return plan | _tokens(settings, splits, schedule) if settings.model else plan


def _arithmetic(schedule: Schedule) -> dict[str, Any]:
    return {
        "steps": schedule.steps,
        "steps_per_epoch": schedule.steps_per_epoch,
        "rows_per_step": schedule.rows_per_step,
        "examples": schedule.examples,
        "arithmetic": schedule.explain(),
    }


def print_plan(plan: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    lines = [*plan["arithmetic"], "", f"This run makes {plan['steps']:,} updates."]
    if folds := plan.get("folds"):
        lines.append(
            f"Before them it trains {folds} folds, each on {1 - 1 / folds:.0%} of the rows."
        )
    if plan["seconds"] is not None:
        from padless.report.wording import duration

        model = plan["model"] or "the baseline, as --time is too short for any encoder"
        lines.append(f"It trains {model}, in about {duration(plan['seconds'])} on this machine.")
        if plan["seconds"] > LONG_SECONDS:
            lines.append("A limit such as --time 10m gives the best model for that time.")
    if "padding" in plan:
        lines += [
            "",
            f"{plan['tokens']:,} tokens an epoch, {plan['tokens'] / plan['examples']:.1f} a row. "
            f"{plan['truncated']:.1%} of rows are cut at {plan['max_length']} (--max-length).",
            "",
        ]
        table = Table(
            "--padding", Column("wasted", justify="right"), "work", box=None, pad_edge=False
        )
        for name, share in plan["padding"].items():
            table.add_row(name, f"{share:.1%}", f"{1 / (1 - share):.2f} x")
    print(printable("\n".join(lines)))
    if "padding" in plan:
        Console().print(table)


def _tokens(settings: Settings, splits: "Splits", schedule: Schedule) -> dict[str, Any]:
    from hf_trainer.encoding import encode_windows
    from hf_trainer.entities.tagger import piece_encoder
    from hf_trainer.pretrained import load_config, training_tokenizer
    from padless.batching import BatchPlan

    config, train = load_config(model := str(settings.model)), splits.train
    tokenizer = training_tokenizer(model, config, settings.max_length)
    whole, longest = settings.long_texts == "windows", tokenizer.model_max_length
    if splits.schema.task_type.tags_words:
        encode = piece_encoder(config, tokenizer, train, settings.max_length)
        encoded, longest = encode(train.inputs).windows.rows, encode.window
    else:
        encoded = encode_windows(tokenizer, whole, train.inputs, True).rows
    schedule = replace(schedule, examples=len(encoded.lengths))
    return {
        "tokens": int(encoded.lengths.sum()),
        "max_length": longest,
        "truncated": encoded.truncated / len(train),
        "padding": {
            name: BatchPlan(encoded.lengths, schedule, settings.seed, name).padding_share(longest)
            for name in PADDINGS
        },
    }
