"""Load configs, tokenizers and weights by name or folder, and explain why one does not load."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import TYPE_CHECKING, Any

from padless.errors import UserError
from padless.notices import note, warn
from padless.runs.formats import HEAD
from padless.runs.model_files import check_readable, gated_advice
from padless.tokens.vocabulary import lacks_capitals

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedTokenizerBase

DEFAULT_LENGTH = 512
_HUB_SECONDS = 15
# Their positions start after the padding index.
_OFFSET_POSITIONS = {"roberta", "xlm-roberta", "camembert", "mpnet", "longformer", "data2vec-text"}
# The weights and the vocabulary. Of each, transformers reads the first kind that is there.
_FILES = (
    ("model*.safetensors", "pytorch_model*.bin"),
    ("tokenizer.json", "*.model", "vocab.*"),
)
_MODELSCOPE_UNFINISHED = "._____temp"
# Any vocabulary with Latin letters knows one of these.
_PROBES = ("a", "the")


@contextmanager
def loading(name: str, revision: str | None = None) -> Iterator[dict[str, Any]]:
    """Yield the arguments of `from_pretrained`. Inside, a failure becomes advice."""
    from huggingface_hub.errors import GatedRepoError
    from safetensors import SafetensorError

    # Or transformers asks the hub, in a thread, to convert a model that has only .bin weights.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    name = os.path.expanduser(name)  # noqa: PTH111 (a Path would drop the "./" of a folder)
    check_readable(*_files_to_read(Path(name)))
    try:
        with quietly():
            yield {
                "pretrained_model_name_or_path": name,
                "revision": revision or "main",
                "trust_remote_code": False,
                "local_files_only": _is_path(name) or not _hub_answers(),
            }
    except (OSError, ValueError, EOFError, UnpicklingError, SafetensorError) as error:
        _hub_answers.cache_clear()  # a notebook's user may repair the connection and try again
        cause = str(error).strip().split("\n")[0]
        if isinstance(error, UnpicklingError | EOFError):  # torch advises loading it unsafely
            cause = "its weights are damaged, or hold more than tensors."
        if "trust_remote_code" in str(error):
            cause = "it needs its author's own Python code, which Padless never runs."
            advice = "Give a --model whose architecture is part of transformers, such as a BERT."
        elif isinstance(error.__cause__, GatedRepoError):
            cause, advice = "its owner must first grant you access.", gated_advice(name)
        elif Path(name).is_dir():
            advice = _folder_advice(Path(name))
        elif _is_path(name):
            cause, advice = "there is no such folder.", "Check the path."
        else:
            endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
            advice = (
                f"Check the name. If {endpoint} cannot be reached from here, set HF_ENDPOINT to a "
                "mirror or HTTPS_PROXY to a proxy, or give --model a local folder, such as a "
                "download from ModelScope. With HF_HUB_OFFLINE=1 only models that are already "
                "downloaded load."
            )
        raise UserError(f"The model {name} could not be loaded: {cause}\n{advice}") from error


def _files_to_read(folder: Path) -> Iterator[Path]:
    yield folder / "config.json"
    for patterns in _FILES:
        yield from next(filter(None, (sorted(folder.glob(one)) for one in patterns)), ())


def _folder_advice(folder: Path) -> str:
    if any(path.is_file() for path in (folder / _MODELSCOPE_UNFINISHED).rglob("*")):
        return "Its download from ModelScope has not finished. Run `modelscope download` again."
    needs = "The folder needs config.json, the weights and the tokenizer's files."
    if (folder / "configuration.json").is_file():
        return f"{needs} Of ModelScope's models, only those in transformers' format load."
    # ModelScope's cache holds a model in OWNER/NAME.
    inside = [path for depth in ("*", "*/*") for path in folder.glob(f"{depth}/config.json")]
    if inside and not (folder / "config.json").exists():
        return f"{needs} Did you mean {min(inside).parent}?"
    return needs


def newest_revision(name: str) -> str | None:
    """The commit that a hub name stands for now, or without the hub, in the cache."""
    from transformers.utils.hub import cached_file

    if _is_path(name):
        return None
    with loading(name) as options:
        config = cached_file(name, "config.json", local_files_only=options["local_files_only"])
    return Path(config).parent.name if config else None


def load_classifier(
    name: str, revision: str | None = None, per_token: bool = False, **more: Any
) -> Any:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

    kind: Any = AutoModelForTokenClassification if per_token else AutoModelForSequenceClassification
    with loading(name, revision) as options:
        # Left alone, a model on a GPU fetches compiled kernels from the hub, and runs them.
        return kind.from_pretrained(dtype=torch.float32, use_kernels=False, **more, **options)


def _is_path(name: str) -> bool:
    spelled = name.startswith((".", "/", "~")) or name.count("/") > 1 or "\\" in name
    return spelled or Path(name).is_dir()


@cache
def _hub_answers() -> bool:
    """Whether the hub can be reached. Its own client would retry each file for a minute."""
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


def load_config(name: str, revision: str | None = None) -> PreTrainedConfig:
    from transformers import AutoConfig, BertConfig

    with loading(name, revision) as options:
        config: PreTrainedConfig = AutoConfig.from_pretrained(**options)
        # Some Chinese "RoBERTa" checkpoints are BERTs, whose positions start at 0.
        if config.model_type == "roberta" and (config.architectures or [""])[0].startswith("Bert"):
            stated = BertConfig.get_config_dict(**options)[0]
            config = BertConfig.from_dict(stated | {"model_type": "bert"})
    return config


def load_tokenizer(
    name: str, revision: str | None = None, may_lower: bool | None = None
) -> PreTrainedTokenizerBase:
    """Load a tokenizer, which lower-cases if its vocabulary has no capitals.

    By default a model that Padless stored is left to read text as it was trained to.
    """
    tokenizer = _read_tokenizer(name, revision)
    if may_lower is None:
        may_lower = not (Path(name).expanduser() / HEAD).is_file()
    if not may_lower or not _loses_capitals(tokenizer):
        return tokenizer
    lowering = _lower_casing(tokenizer, name, revision)
    if _loses_capitals(lowering):
        warn(f"{name} knows no capitals, and cannot lower-case. Put your texts in lower case.")
        return tokenizer
    _note_once(f"The vocabulary of {name} has no capitals, so texts are read in lower case.")
    return lowering


def _read_tokenizer(name: str, revision: str | None, **changes: Any) -> PreTrainedTokenizerBase:
    from transformers import AutoTokenizer

    with loading(name, revision) as options:
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(**options, **changes)
        if _is_empty(tokenizer):
            tokenizer = _bert_tokenizer(options | changes)
            if _is_empty(tokenizer):
                raise ValueError("it has no vocabulary.")
            _note_once(f"{name} has only BERT's vocab.txt, so it is read with BERT's tokenizer.")
    return tokenizer


def _loses_capitals(tokenizer: Any) -> bool:
    if all(tokenizer.tokenize(word.upper()) == tokenizer.tokenize(word) for word in _PROBES):
        return False
    return lacks_capitals(tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys())


def _lower_casing(tokenizer: Any, name: str, revision: str | None) -> PreTrainedTokenizerBase:
    """Reload with lower-casing as an option, which is the only form that is saved."""
    from tokenizers import normalizers
    from transformers import PreTrainedTokenizerFast

    if type(tokenizer) is PreTrainedTokenizerFast:
        backend = tokenizer.backend_tokenizer
        steps = filter(None, (backend.normalizer, normalizers.Lowercase()))
        backend.normalizer = normalizers.Sequence(list(steps))
        return tokenizer
    # Left open, lower-casing also strips accents, and takes Hangul and voiced kana apart.
    strips = bool(tokenizer.init_kwargs.get("strip_accents"))
    return _read_tokenizer(name, revision, do_lower_case=True, strip_accents=strips)


def _is_empty(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Whether a tokenizer loaded without its files, and so turns every word into [UNK]."""
    return bool(tokenizer.vocab_size <= len(tokenizer.all_special_ids) + 1)


def _bert_tokenizer(options: dict[str, Any]) -> PreTrainedTokenizerBase:
    """Chinese ALBERT and RoBERTa checkpoints have BERT's vocabulary, whatever their configs say."""
    from transformers import BertTokenizer

    kinds = ("unk", "sep", "pad", "cls", "mask")
    special: dict[str, Any] = {f"{kind}_token": f"[{kind.upper()}]" for kind in kinds}
    tokenizer: PreTrainedTokenizerBase = BertTokenizer.from_pretrained(
        **options, **special, bos_token=None, eos_token=None
    )
    return tokenizer


@cache
def _note_once(message: str) -> None:
    note(message)


def training_tokenizer(
    name: str,
    config: PreTrainedConfig,
    max_length: int | None,
    revision: str | None = None,
    may_lower: bool = True,
) -> PreTrainedTokenizerBase:
    """The model's tokenizer, set to cut at the run's length. Saved, it keeps doing so."""
    tokenizer = load_tokenizer(name, revision, may_lower)
    limit = getattr(config, "max_position_embeddings", None) or 0
    if config.model_type in _OFFSET_POSITIONS:
        # The config's id stays even if the tokenizer pads with another: the positions were trained
        # with it, and padding comes last and is masked.
        padding = tokenizer.pad_token_id if config.pad_token_id is None else config.pad_token_id
        limit -= padding + 1
    if max_length and 0 < limit < max_length:
        raise UserError(f"--max-length {max_length}: {name} reads at most {limit} tokens.")
    shortest = tokenizer.num_special_tokens_to_add(pair=True) + 2
    if max_length and max_length < shortest:
        raise UserError(
            f"--max-length {max_length} leaves no room for text. Give {shortest} or more."
        )
    tokenizer.model_max_length = max_length or min(DEFAULT_LENGTH, limit if limit > 0 else 10**9)
    if tokenizer.pad_token is None:  # as in GPT-2
        tokenizer.pad_token = tokenizer.eos_token
    if getattr(config, "type_vocab_size", None) == 1:  # BERT's tokenizer gives a pair two types
        inputs = [one for one in tokenizer.model_input_names if one != "token_type_ids"]
        tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = inputs
    if config.is_encoder_decoder:  # BART pools at </s>, and fails if a text holds another
        tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = True
    if config.model_type != "xlnet":  # which alone reads its answer from the last column
        tokenizer.padding_side = "right"
    return tokenizer
