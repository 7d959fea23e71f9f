"""Load configs, tokenizers and weights by name or folder, and explain why one does not load."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from padless.errors import UserError
from padless.notices import warn

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedTokenizerBase

_DEFAULT_LENGTH = 512
_HUB_SECONDS = 15
# Their positions start after the padding index.
_OFFSET_POSITIONS = {"roberta", "xlm-roberta", "camembert", "mpnet", "longformer", "data2vec-text"}


@contextmanager
def loading(name: str) -> Iterator[dict[str, Any]]:
    """Yield options for `from_pretrained`. Inside, a failure becomes advice."""
    from safetensors import SafetensorError

    try:
        with quietly():
            offline = _is_path(name) or not _hub_answers()
            yield {"trust_remote_code": False, "local_files_only": offline}
    except (OSError, ValueError, SafetensorError) as error:
        _hub_answers.cache_clear()  # a notebook's user may repair the connection and try again
        cause = str(error).strip().split("\n")[0]
        if Path(name).is_dir():
            advice = "The folder needs config.json, the weights and the tokenizer's files."
        elif _is_path(name):
            cause, advice = "there is no such folder.", "Check the path."
        else:
            endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
            advice = (
                f"Check the name. If {endpoint} cannot be reached from here, set HF_ENDPOINT to a "
                "mirror or HTTPS_PROXY to a proxy, or give --model a local folder. With "
                "HF_HUB_OFFLINE=1 only models that are already downloaded load."
            )
        raise UserError(f"The model {name} could not be loaded: {cause}\n{advice}") from error


def load_classifier(name: str, **more: Any) -> Any:
    import torch
    from transformers import AutoModelForSequenceClassification

    with loading(name) as options:
        # Left alone, a model on a GPU fetches compiled kernels from the hub, and runs them.
        return AutoModelForSequenceClassification.from_pretrained(
            name, dtype=torch.float32, use_kernels=False, **more, **options
        )


def _is_path(name: str) -> bool:
    spelled = name.startswith((".", "/", "~")) or name.count("/") > 1 or "\\" in name
    return spelled or Path(name).is_dir()


@cache
def _hub_answers() -> bool:
    """Ask once. Behind a firewall, the hub's client would retry each file for a minute or more."""
    from huggingface_hub import constants, get_session, is_offline_mode

    if is_offline_mode():
        return False
    try:
        get_session().head(constants.ENDPOINT, timeout=_HUB_SECONDS, follow_redirects=False)
    except Exception as error:  # the class depends on the client's HTTP library
        warn(f"{constants.ENDPOINT} does not answer ({error}), so only downloaded models load.")
        return False
    return True


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the bars for reading and writing weights, and the table about the new head."""
    from transformers.utils import logging

    def silent(factory: Any, args: Any, kwargs: Any) -> Any:
        return factory(*args, **kwargs | {"disable": True})

    level, hook = logging.get_verbosity(), logging.set_tqdm_hook(silent)
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def load_config(name: str) -> PreTrainedConfig:
    from transformers import AutoConfig

    with loading(name) as options:
        config: PreTrainedConfig = AutoConfig.from_pretrained(name, **options)
    return config


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    from transformers import AutoTokenizer

    with loading(name) as options:
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(name, **options)
        # Without its files a tokenizer still loads, and turns every word into [UNK].
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise ValueError("it has no vocabulary.")
    return tokenizer


def training_tokenizer(
    name: str, config: PreTrainedConfig, max_length: int | None
) -> PreTrainedTokenizerBase:
    """The model's tokenizer, set to cut at the run's length. Saved, it keeps doing so."""
    tokenizer = load_tokenizer(name)
    limit = getattr(config, "max_position_embeddings", None) or 0
    limit -= config.pad_token_id + 1 if config.model_type in _OFFSET_POSITIONS else 0
    if max_length and 0 < limit < max_length:
        raise UserError(f"--max-length {max_length}: {name} reads at most {limit} tokens.")
    shortest = tokenizer.num_special_tokens_to_add(pair=True) + 2
    if max_length and max_length < shortest:
        raise UserError(
            f"--max-length {max_length} leaves no room for text. Give {shortest} or more."
        )
    tokenizer.model_max_length = max_length or min(_DEFAULT_LENGTH, limit if limit > 0 else 10**9)
    if tokenizer.pad_token is None:  # as in GPT-2
        tokenizer.pad_token = tokenizer.eos_token
    if config.is_encoder_decoder:  # BART pools at </s>, and fails if a text holds another
        tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = True
    if config.model_type != "xlnet":  # which alone reads its answer from the last column
        tokenizer.padding_side = "right"
    return tokenizer
