"""What a run will do, worked out before it starts."""

from typing import TYPE_CHECKING, Any

from hf_trainer.settings import Settings
from padless.classify.api import read_splits
from padless.devices.request import read_request
from padless.errors import UserError
from padless.schedule import Schedule
from padless.settings import PADDINGS

if TYPE_CHECKING:
    from padless.data.examples import Examples


def make_plan(settings: Settings, data: str | None, examples: int | None) -> dict[str, Any]:
    if (data is None) == (examples is None):
        raise UserError("Give either DATA or --examples N, the number of training rows.")
    if examples is not None and examples < 1:
        raise UserError(f"--examples {examples}: must be 1 or more.")
    # The devices are counted and not looked for, so that a laptop can plan for a cluster.
    devices = read_request(settings.device, settings.devices, "hf_trainer").count
    train = None if data is None else read_splits(settings, data).train
    schedule = Schedule.of(settings, len(train) if train else examples or 0, devices)
    plan = {
        "steps": schedule.steps,
        "steps_per_epoch": schedule.steps_per_epoch,
        "rows_per_step": schedule.rows_per_step,
        "examples": schedule.examples,
        "arithmetic": schedule.explain(),
    }
    return plan if train is None else plan | _tokens(settings, train, schedule)


def describe_plan(plan: dict[str, Any]) -> str:
    lines = [*plan["arithmetic"], "", f"This run makes {plan['steps']:,} updates."]
    if "padding" in plan:
        lines += [
            "",
            f"{plan['tokens']:,} tokens an epoch, {plan['tokens'] / plan['examples']:.1f} a row. "
            f"{plan['truncated']:.1%} of rows are cut at {plan['max_length']} (--max-length).",
            "",
            "--padding  wasted  work",
        ]
        lines += [
            f"{name:<9}  {share:6.1%}  {1 / (1 - share):.2f} x"
            for name, share in plan["padding"].items()
        ]
    return "\n".join(lines)


def _tokens(settings: Settings, train: "Examples", schedule: Schedule) -> dict[str, Any]:
    from hf_trainer.choices import choose_model
    from hf_trainer.encoding import encode
    from hf_trainer.pretrained import load_config, training_tokenizer
    from padless.batching import BatchPlan

    model = choose_model(settings.model, train.texts)
    tokenizer = training_tokenizer(model, load_config(model), settings.max_length)
    encoded, longest = encode(tokenizer, train.texts, train.text_pairs), tokenizer.model_max_length
    return {
        "model": model,
        "tokens": int(encoded.lengths.sum()),
        "max_length": longest,
        "truncated": encoded.truncated / len(train),
        "padding": {
            name: BatchPlan(encoded.lengths, schedule, settings.seed, name).padding_share(longest)
            for name in PADDINGS
        },
    }
