"""BERT's tokenizer, which the common Chinese BART has, as a vocabulary for fairseq.

fairseq fixes the ids of its four special tokens, so BERT's move to the front and take BART's names.
"""

import json
from pathlib import Path

from fairseq_bart.corpus.vocabulary import MASK, SPECIALS, Vocabulary
from padless.notices import note
from padless.tokens.casing import lacks_capitals

_RENAMED = dict(zip(("[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"), (*SPECIALS, MASK), strict=True))
_NORMALIZER = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")


def read_wordpiece(folder: Path) -> Vocabulary | None:
    """None if the folder's tokenizer is of another kind."""
    if (folder / "tokenizer.json").is_file():
        saved = json.loads((folder / "tokenizer.json").read_bytes())
        if "max_input_chars_per_word" not in saved["model"]:  # older files state no type
            return None
        ids = saved["model"]["vocab"] | {t["content"]: t["id"] for t in saved["added_tokens"]}
        values = [saved["normalizer"][name] for name in _NORMALIZER]
    elif (folder / "vocab.txt").is_file():
        lines = (folder / "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
        ids = {token: number for number, token in enumerate(lines)}
        path = folder / "tokenizer_config.json"
        config = json.loads(path.read_bytes()) if path.is_file() else {}
        values = [True, config.get("tokenize_chinese_chars", True), config.get("strip_accents")]
        values.append(config.get("do_lower_case", True))
    else:
        return None
    # Of a token that is listed twice, only the last id is ever used.
    tokens = {number: _RENAMED.get(token, token) for token, number in ids.items() if token}
    renamed = {token: number for number, token in tokens.items()}
    first, size = [renamed[token] for token in SPECIALS], max(tokens) + 1
    rest = [number for number in range(size) if number not in first]
    symbols = [tokens.get(number, f"madeupword{number}") for number in rest]
    options = dict(zip(_NORMALIZER, values, strict=True))
    # A model that Padless stored has BART's special tokens, and reads text as it was trained to.
    if "[CLS]" in ids and not options["lowercase"] and lacks_capitals(ids):
        note("This vocabulary has no capitals, so texts are read in lower case.")
        # Left open, lower-casing also strips accents, and takes Hangul and voiced kana apart.
        options |= {"lowercase": True, "strip_accents": bool(options["strip_accents"])}
    return Vocabulary(tuple((symbol, 0) for symbol in symbols), {}, (), options, (*first, *rest))
