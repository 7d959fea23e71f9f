"""Texts as token ids, by a tokenizer of transformers."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING

from padless.classify.inputs import Inputs
from padless.notices import waiting
from padless.tokens.encoded import MOST_TRAINED_TOKENS, Chunk, Encoded, Windows

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_CHUNK_ROWS = 4096


def encode(
    tokenizer: "PreTrainedTokenizerBase",
    inputs: Inputs,
    cuts: bool = True,
) -> Encoded:
    def chunks() -> Iterator[tuple[Chunk, list[bool]]]:
        for part in inputs.parts(_CHUNK_ROWS):
            part, is_cut = part.readable()
            chunk = tokenizer(
                *map(list, part.sides),
                truncation=cuts,
                return_attention_mask=False,
                verbose=False,
            )
            # A slow tokenizer cannot tell.
            overflows = [bool(row.overflowing) for row in chunk.encodings or ()]
            yield chunk, (is_cut | (overflows or False)).tolist()
            if advance:
                advance(len(chunk["input_ids"]))

    # A server's few rows are not worth the thread that reports a wait.
    is_long = len(inputs) > _CHUNK_ROWS
    with waiting("Tokenising", len(inputs)) if is_long else nullcontext(None) as advance:
        return Encoded.of(chunks(), tokenizer.pad_token_id, tokenizer.padding_side == "left")


def encode_windows(
    tokenizer: "PreTrainedTokenizerBase",
    whole: bool,
    inputs: Inputs,
    training: bool = False,
) -> Windows:
    """Tokenize rows into windows. Unless it is read `whole`, a text is cut to one."""
    encoded, longest = encode(tokenizer, inputs, not whole), tokenizer.model_max_length
    if not whole:
        return Windows.one_each(encoded)
    special = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    most = max(2, MOST_TRAINED_TOKENS // longest) if training else None
    return Windows.split(encoded, special, longest, most)
