"""How a sentence encoder's makers read it: its pooling, its longest text and its prefix."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hf_trainer.pretrained import DEFAULT_LENGTH, loading
from padless.models.head import Head
from padless.runs.formats import HEAD

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Pooling = Literal["mean", "first"]

# Their files do not say so, but every text that they were trained on began with such a prefix.
_E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)


@dataclass(frozen=True)
class Usage:
    pooling: Pooling | None = None
    """None for a model that is no sentence encoder."""
    max_length: int | None = None
    prefix: str = ""


def usage_of(name: str, revision: str | None = None) -> Usage:
    """Read the files of sentence-transformers, if the model has them."""
    folder = Path(name).expanduser()
    if (folder / HEAD).is_file():  # its pooling and prefix are built in
        length = _read(name, None, "tokenizer_config.json").get("model_max_length")
        return Usage(max_length=length if Head.load(folder).reads_whole else None)
    prefix = "query:" if _E5.fullmatch(folder.name) else ""
    if not (modes := _read(name, revision, "1_Pooling/config.json")):
        return Usage("mean" if prefix else None, prefix=prefix)
    is_first = modes.get("pooling_mode_cls_token") or modes.get("pooling_mode") == "cls"
    length = _read(name, revision, "sentence_bert_config.json").get("max_seq_length")
    return Usage("first" if is_first else "mean", length, prefix)


def usable_length(usage: Usage, config: Any) -> int | None:
    """The makers' longest text, where that is below the usual one and the model's limit."""
    limit = min(DEFAULT_LENGTH, getattr(config, "max_position_embeddings", DEFAULT_LENGTH) - 2)
    return usage.max_length if usage.max_length and usage.max_length < limit else None


def with_prefix(tokenizer: "PreTrainedTokenizerBase", prefix: str) -> "PreTrainedTokenizerBase":
    """A tokenizer that puts `prefix` before each single text or window, also once saved."""
    from tokenizers import Tokenizer
    from transformers import PreTrainedTokenizerFast

    stored = json.loads(tokenizer.backend_tokenizer.to_str())
    template = stored["post_processor"] or {}
    if template.get("type") != "TemplateProcessing":
        return tokenizer
    pieces = tokenizer.backend_tokenizer.encode(prefix, add_special_tokens=False)
    template["special_tokens"][prefix] = {"id": prefix, "ids": pieces.ids, "tokens": pieces.tokens}
    text = next(at for at, piece in enumerate(template["single"]) if "Sequence" in piece)
    template["single"].insert(text, {"SpecialToken": {"id": prefix, "type_id": 0}})
    # A family's own class would build its usual template again when it is loaded.
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(stored)),
        model_input_names=tokenizer.model_input_names,
        model_max_length=tokenizer.model_max_length,
        **tokenizer.special_tokens_map,
    )


def _read(name: str, revision: str | None, file: str) -> dict[str, Any]:
    from transformers.utils.hub import cached_file

    with loading(name, revision) as options:
        path = cached_file(
            options["pretrained_model_name_or_path"],
            file,
            revision=options["revision"],
            local_files_only=options["local_files_only"],
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )
        return dict(json.loads(Path(path).read_bytes())) if path else {}
