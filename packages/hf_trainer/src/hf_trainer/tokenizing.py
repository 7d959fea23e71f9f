"""Show a text at each stage of a tokenizer."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from padless.notices import printable

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


@dataclass(frozen=True)
class Stages:
    """A text's tokens at each stage. A stage that the tokenizer lacks is None."""

    basic: list[str] | None
    """The words after normalising and splitting."""
    basic_ids: list[int | None] | None
    """The ids of those words, looked up whole."""
    wordpiece: list[str] | None
    """WordPiece applied straight to the words between spaces, with no stage before it."""
    tokens: list[str]
    ids: list[int]
    notes: list[str]


def find_stages(tokenizer: "PreTrainedTokenizerBase", text: str, pair: str | None = None) -> Stages:
    texts = [text] if pair is None else [text, pair]
    backend = getattr(tokenizer, "backend_tokenizer", None)
    basic = basic_ids = wordpiece = None
    if backend is not None and backend.pre_tokenizer is not None:
        basic = [word for part in texts for word in _basic(tokenizer, part)]
        vocabulary = tokenizer.get_vocab()
        basic_ids = [vocabulary.get(word, tokenizer.unk_token_id) for word in basic]
    if backend is not None and type(backend.model).__name__ == "WordPiece":
        words = " ".join(texts).split()
        wordpiece = [piece.value for word in words for piece in backend.model.tokenize(word)]
    final = tokenizer(text, pair, return_special_tokens_mask=True, verbose=False)
    ids = final["input_ids"]
    tokens = list(tokenizer.convert_ids_to_tokens(ids))
    return Stages(basic, basic_ids, wordpiece, tokens, ids, _notes(tokenizer, texts, final, tokens))


def print_stages(stages: Stages) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    columns: dict[str, list[Any] | None] = {
        "basic": stages.basic,
        "id by look-up": stages.basic_ids,
        "WordPiece alone": stages.wordpiece,
        "final token": stages.tokens,
        "final id": stages.ids,
    }
    shown = {name: values for name, values in columns.items() if values is not None}
    table = Table(*shown, box=None, pad_edge=False)
    for row in zip_longest(*shown.values(), fillvalue=""):
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console().print(table)
    for line in stages.notes:
        print(printable(line))


def _basic(tokenizer: Any, text: str) -> list[str]:
    """Normalise a text and split it into words. Special tokens stay whole, as in the tokenizer."""
    backend, special = tokenizer.backend_tokenizer, tokenizer.all_special_tokens
    pattern = "|".join(map(re.escape, sorted(special, key=len, reverse=True))) or "(?!)"
    words = []
    for part in re.split(f"({pattern})", text):
        if part in special:
            words.append(part)
        elif part:
            normal = backend.normalizer.normalize_str(part) if backend.normalizer else part
            words += [word for word, _ in backend.pre_tokenizer.pre_tokenize_str(normal)]
    return words


def _notes(tokenizer: Any, texts: list[str], final: Any, tokens: list[str]) -> list[str]:
    notes = []
    marked = list(zip(tokens, final["special_tokens_mask"], strict=True))
    typed = {token for token, added in marked if not added} & {*tokenizer.all_special_tokens}
    if twice := [token for token in dict.fromkeys(t for t, a in marked if a) if token in typed]:
        notes.append(
            f"{' and '.join(twice)}: typed in the text, and added again by the tokenizer. "
            "Leave them out of your texts."
        )
    if unknown := [place for place, token in enumerate(tokens) if token == tokenizer.unk_token]:
        lost = ""
        if final.encodings:
            spans = final.encodings[0]
            words = (texts[spans.sequence_ids[at]][slice(*spans.offsets[at])] for at in unknown)
            lost = f": {', '.join(dict.fromkeys(words))}"
        notes.append(f"{len(unknown)} {tokenizer.unk_token} for what the vocabulary lacks{lost}")
    return notes
