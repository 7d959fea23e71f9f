"""How the automatic recipe reads a text that is longer than its encoder takes at once."""

from typing import Any

import numpy as np

from hf_trainer.makers import usable_length, usage_of
from hf_trainer.pretrained import training_tokenizer
from hf_trainer.settings import Settings
from padless.classify.inputs import Inputs
from padless.data.holdout import sample_rows
from padless.data.splits import Splits
from padless.fitting.distilling import labelled_only
from padless.fitting.long_texts import MOST_ROWS, cutting_is_as_good
from padless.notices import chose
from padless.tokens.encoded import MOST_TRAINED_TOKENS

# Unless reading whole costs this many times as much, it is not worth asking whether to cut.
_WORTH_CUTTING = 1.25
_MOST_CHARACTERS = 5 * MOST_TRAINED_TOKENS


def reading_plan(settings: Settings, splits: Splits, model: str, config: Any) -> dict[str, Any]:
    """Read whole, in windows of the makers' length, unless cutting is shown to be as good."""
    if splits.schema.pairs or splits.schema.task_type.tags_words or settings.long_texts == "cut":
        return {}
    length = settings.max_length or usable_length(usage_of(model), config)
    plan = {"long_texts": "windows"} | ({"max_length": length} if length else {})
    train, task = labelled_only(splits).train, splits.schema.task_type
    if settings.long_texts or not len(train) or train.inputs.characters().max() < (length or 510):
        return plan
    tokenizer = training_tokenizer(model, config, length)
    if not tokenizer.is_fast:
        return plan
    rows = train.take(sample_rows(train, task, MOST_ROWS, settings.seed))
    texts, room = [text[:_MOST_CHARACTERS] for text in rows.texts], tokenizer.model_max_length - 2
    tokens = tokenizer(texts, add_special_tokens=False, verbose=False).encodings
    sizes = np.array([*map(len, tokens)])
    if sizes.max() <= room:
        return plan
    if sizes.sum() > _WORTH_CUTTING * sizes.clip(max=room).sum():
        cut = [
            text[: one.token_to_chars(room)[0]] if len(one) > room else text
            for text, one in zip(texts, tokens, strict=True)
        ]
        if cutting_is_as_good(rows, Inputs(cut), task, settings.seed):
            chose("long texts", "cut", "--long-texts", "as held-out rows show that it is as good")
            return plan | {"long_texts": "cut"}
    share = f"as {np.mean(sizes > room):.0%} are longer than {tokenizer.model_max_length} tokens"
    chose("long texts", "read whole, in windows", "--long-texts cut", share)
    return plan
