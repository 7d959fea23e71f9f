"""One vocabulary, in fairseq's spelling and in transformers'.

fairseq maps text to BPE ids (encoder.json, vocab.bpe), writes those as decimal symbols, and numbers
the symbols by their line in dict.txt. transformers maps a token straight to that final number.
Whole words and BERT's word pieces are their own symbols.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
)

BOS, PAD, EOS, UNK = range(4)
SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
MASK = "<mask>"
WORDPIECE = "wordpiece.json"

Ids = NDArray[np.int64]
Flags = NDArray[np.bool_]

# The characters that stand for the 256 bytes, in GPT-2's order.
ALPHABET = tuple(sorted(pre_tokenizers.ByteLevel.alphabet()))
# A space, or the first byte of a character from U+3000 up: Chinese has a word to a character.
_WORD_START = re.compile("[Ġã-ô]")
_FULL_STOP = re.compile(r"([.!?]|ãĢĤ)[\"')\]]*$")
_FILLER = re.compile(r"madeupword\d*|[<\[]unused\d+[>\]]")
# WordPiece decodes with a space around each Chinese character.
_CHINESE = r"[\u2018-\u201d\u3000-\u9fff\uff00-\uffef]"
_SPACE_IN_CHINESE = f"(?<={_CHINESE}) | (?={_CHINESE})"


@dataclass(frozen=True)
class Vocabulary:
    entries: tuple[tuple[str, int], ...]
    """The lines of dict.txt: symbol and count."""
    encoder: dict[str, int]
    """Token to BPE id. Empty where the symbols are whole words."""
    merges: tuple[tuple[str, str], ...]
    wordpiece: dict[str, Any] | None = None
    """The options of BERT's normalizer, where the symbols are BERT's word pieces."""
    stored_ids: tuple[int, ...] = field(default=(), compare=False)
    """Each id as the model's own files have it, where they keep the special tokens elsewhere."""

    @cached_property
    def symbols(self) -> list[str]:
        """The symbols by id. fairseq puts its specials first, and adds <mask> if it is missing."""
        symbols = [*SPECIALS, *[symbol for symbol, _ in self.entries]]
        return symbols if MASK in symbols else [*symbols, MASK]

    @cached_property
    def tokens(self) -> list[str]:
        """The tokens by id, as transformers spells them."""
        spelled = dict(zip(map(str, self.encoder.values()), self.encoder, strict=True))
        return [spelled.get(symbol, symbol) for symbol in self.symbols]

    @cached_property
    def ranked(self) -> list[str]:
        """The tokens that the BPE can make, in the order in which it learned them."""
        return rank_tokens(self.merges)

    @cached_property
    def mask(self) -> int:
        return self.symbols.index(MASK)

    @cached_property
    def line_end(self) -> int | None:
        """The id of a line break, or of a space if a dictionary counted from lines lacks one."""
        known = (token for token in "ĊĠ" if self.encoder and token in self.tokens)
        return next(map(self.tokens.index, known), None)

    def __len__(self) -> int:
        return len(self.symbols)

    @cached_property
    def word_starts(self) -> Flags:
        if not self.encoder:
            return np.array([not (self.wordpiece and t.startswith("##")) for t in self.tokens])
        return np.array([_WORD_START.match(token) is not None for token in self.tokens])

    @cached_property
    def spaced(self) -> Flags:
        """The tokens that begin with a space."""
        return np.array([bool(self.encoder) and token[0] == "Ġ" for token in self.tokens])

    @cached_property
    def full_stops(self) -> Flags:
        return np.array([_FULL_STOP.search(token) is not None for token in self.tokens])

    @cached_property
    def ordinary(self) -> Ids:
        """The ids that text can have: no special tokens and no fillers."""
        known = self.encoder or {t for t in self.tokens if not _FILLER.fullmatch(t)}
        special = {*SPECIALS, MASK, "<|endoftext|>"}
        return np.flatnonzero([token in known and token not in special for token in self.tokens])

    @cached_property
    def fingerprint(self) -> str:
        text = "\n".join([*self.tokens, *self.ranked])
        text += json.dumps(self.wordpiece, sort_keys=True) if self.wordpiece else ""
        return hashlib.sha256(text.encode()).hexdigest()

    def extended(self, symbols: list[str]) -> "Vocabulary":
        """The vocabulary with more symbols at the end. Every id stays, that of <mask> included."""
        implied = self.symbols[len(SPECIALS) + len(self.entries) :]
        return replace(self, entries=(*self.entries, *((s, 0) for s in [*implied, *symbols])))

    def closed(self) -> "Vocabulary":
        """The vocabulary with the parts of every token, and no merge that leads outside it.

        A dictionary counted from a corpus lacks tokens that BPE only passes through, and a
        transformers tokenizer cannot do without them. Text that had no <unk> keeps its ids.
        """
        known = set(self.tokens)
        if self.encoder.keys() <= known:
            return self
        parts: dict[str, list[str]] = {}
        for left, right in self.merges:
            parts.setdefault(left + right, []).extend((left, right))
        needed: set[str] = set()
        waiting = [*ALPHABET, *(known & self.encoder.keys())]
        while waiting:
            if (token := waiting.pop()) not in needed:
                needed.add(token)
                waiting += parts.get(token, [])
        encoder = {token: number for token, number in self.encoder.items() if token in needed}
        merges = tuple(merge for merge in self.merges if "".join(merge) in needed)
        added = [str(number) for token, number in encoder.items() if token not in known]
        return Vocabulary(self.extended(added).entries, encoder, merges)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The model's own tokenizer: it knows the special tokens. Needs a closed vocabulary."""
        tokenizer = self._tokenizer()
        tokenizer.add_special_tokens([*SPECIALS, AddedToken(MASK, lstrip=True)])
        return tokenizer

    @cached_property
    def text_tokenizer(self) -> Tokenizer:
        """The tokenizer for users' text, in which "</s>" and "<mask>" are only text."""
        return self._tokenizer()

    def _tokenizer(self) -> Tokenizer:
        ids = {token: number for number, token in enumerate(self.tokens)}
        if self.encoder:
            tokenizer = Tokenizer(models.BPE(ids, list(self.merges)))
            tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
            tokenizer.decoder = decoders.ByteLevel()
        elif self.wordpiece:
            tokenizer = Tokenizer(models.WordPiece(ids, unk_token="<unk>"))
            tokenizer.normalizer = normalizers.BertNormalizer(**self.wordpiece)
            tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
            join = decoders.Replace(Regex(_SPACE_IN_CHINESE), "")
            tokenizer.decoder = decoders.Sequence([decoders.WordPiece(), decoders.Fuse(), join])
        else:
            tokenizer = Tokenizer(models.WordLevel(ids, unk_token="<unk>"))
            tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.post_processor = processors.RobertaProcessing(
            ("</s>", EOS), ("<s>", BOS), add_prefix_space=False
        )
        return tokenizer

    def decode(self, ids: Ids | list[int]) -> str:
        """Text for people, with <mask> shown and <s>, </s> and padding left out."""
        shown = [int(number) for number in ids if number not in (BOS, PAD, EOS)]
        text: str = self.tokenizer.decode(shown, skip_special_tokens=False)
        # <mask> has swallowed the space before it, which only Chinese text never had.
        return re.sub(r"(?<=[!-~])(?=<mask>)", " ", text)

    def save_for_fairseq(self, folder: Path) -> None:
        files = {"dict.txt": "".join(f"{symbol} {count}\n" for symbol, count in self.entries)}
        if self.encoder:
            files["encoder.json"] = json.dumps(self.encoder)
            files["vocab.bpe"] = self._merges_file()
        if self.wordpiece:
            files[WORDPIECE] = json.dumps(self.wordpiece)
        _write(folder, files)

    def save_for_transformers(self, folder: Path, max_length: int, only_text: bool = False) -> None:
        roles = ("bos_token", "pad_token", "eos_token", "unk_token", "cls_token", "sep_token")
        config = {
            "tokenizer_class": "BartTokenizer" if self.encoder else "PreTrainedTokenizerFast",
            "model_max_length": max_length,
            "model_input_names": ["input_ids", "attention_mask"],
            "add_prefix_space": False,
            "mask_token": MASK,
            **dict(zip(roles, (*SPECIALS, "<s>", "</s>"), strict=True)),
        }
        if only_text:
            config["split_special_tokens"] = True
        files = {
            "tokenizer.json": self.tokenizer.to_str(),
            "tokenizer_config.json": json.dumps(config, indent=2),
        }
        if self.encoder:
            files["vocab.json"] = json.dumps({t: number for number, t in enumerate(self.tokens)})
            files["merges.txt"] = self._merges_file()
        _write(folder, files)

    def _merges_file(self) -> str:
        return "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in self.merges)


def rank_tokens(merges: Iterable[tuple[str, str]]) -> list[str]:
    return list(dict.fromkeys([*ALPHABET, *map("".join, merges)]))


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
