"""Where a vocabulary comes from: fairseq's files, a transformers folder, the hub, or the corpus."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from fairseq_bart.corpus.options import VocabularyOptions
from fairseq_bart.corpus.vocabulary import (
    ALPHABET,
    MASK,
    SPECIALS,
    WORDPIECE,
    Vocabulary,
    rank_tokens,
)
from padless import UserError
from padless.notices import chose, note
from padless.runs.model_files import check_readable, gated_advice
from padless.runs.record import CHECKPOINTS
from padless.settings import TrainSettings
from padless.tokens.vocabulary import lacks_capitals

DEFAULT_BPE = "facebook/bart-base"
TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "merges.txt")
# The largest multilingual vocabularies have about half as many.
MOST_SYMBOLS = 500_000
FEWEST_TEXTS = 3
"""A trained token must be in this many texts. Two could be the source and target of one pair."""
_AT_ONCE = 500
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")

_RENAMED = dict(zip(("[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"), (*SPECIALS, MASK), strict=True))
_NORMALIZER = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")


def choose_vocabulary(options: VocabularyOptions) -> Vocabulary | int:
    if options.vocab_size and options.bpe:
        raise UserError("--bpe names a vocabulary and --vocab-size trains one. Give only one.")
    if options.vocab_size is None and options.bpe is None:
        chose("vocabulary", "BART's, of 50,265 tokens", "--vocab-size or --bpe")
    return options.vocab_size or load_vocabulary(options.bpe)


def load_vocabulary(source: str | None) -> Vocabulary:
    """Read a vocabulary from a folder of fairseq's or transformers' files, or from the hub."""
    choices = [("tokenizer.json",), TOKENIZER_FILES[1:], ("vocab.txt", "tokenizer_config.json")]
    folder = fetch(source or DEFAULT_BPE, choices, "--bpe")
    if (folder / "dict.txt").is_file():
        return read_fairseq_vocabulary(folder / "dict.txt")
    return read_transformers_vocabulary(folder)


def read_fairseq_vocabulary(dictionary: Path, bpe: str | None = None) -> Vocabulary:
    """Read dict.txt with the BPE beside it, or else with `bpe` if its symbols are BPE ids."""
    check_readable(dictionary, *map(dictionary.with_name, ("encoder.json", "vocab.bpe")))
    entries = _read_dictionary(dictionary)
    numbers = [symbol for symbol, _ in entries if symbol.isdecimal()]
    fillers = sum(symbol.startswith(("madeupword", "<")) for symbol, _ in entries)
    # A dictionary of words has numbers too, but is not nearly all numbers.
    lists_ids = len(numbers) > 0.95 * (len(entries) - fillers)
    folder = dictionary.parent
    if (folder / WORDPIECE).is_file():
        with _reading(folder, WORDPIECE):
            return Vocabulary(entries, {}, (), json.loads((folder / WORDPIECE).read_bytes()))
    if bpe is None and (folder / "encoder.json").is_file():
        with _reading(folder, "encoder.json and vocab.bpe"):
            encoder = json.loads((folder / "encoder.json").read_bytes())
            encoder = dict(zip(encoder, map(int, encoder.values()), strict=True))
            merges = _read_merges(folder / "vocab.bpe")
    elif lists_ids:
        other = load_vocabulary(bpe)
        encoder, merges = other.encoder, other.merges
    else:
        return Vocabulary(entries, {}, ())
    if not lists_ids:
        raise UserError(
            f"{dictionary} lists words, where a dictionary for encoder.json lists BPE ids, so "
            "nearly all of the text would be <unk>. Use the dict.txt that came with the BPE."
        )
    if unknown := set(map(int, numbers)).difference(encoder.values()):
        raise UserError(
            f"{dictionary} lists the id {max(unknown)}, which its BPE of {len(encoder):,} tokens "
            "lacks. Name the folder with the right encoder.json and vocab.bpe with --bpe."
        )
    vocabulary = Vocabulary(entries, encoder, merges)
    if not all(map(encoder.__contains__, vocabulary.ranked)):
        raise UserError(f"encoder.json and vocab.bpe in {folder} are not of one byte-level BPE.")
    return vocabulary


def read_transformers_vocabulary(folder: Path) -> Vocabulary:
    check_readable(*(folder / name for name in TOKENIZER_FILES))
    with _reading(folder, "a tokenizer (tokenizer.json; or dict.txt, encoder.json and vocab.bpe)"):
        if vocabulary := read_wordpiece(folder):
            return vocabulary
        if (folder / "tokenizer.json").is_file():
            saved = json.loads((folder / "tokenizer.json").read_bytes())
            added = {token["content"]: token["id"] for token in saved["added_tokens"]}
            ids = {**dict(saved["model"]["vocab"]), **added}
            words = saved["model"].get("type") == "WordLevel"
            merges = _pairs(saved["model"].get("merges", []))
        else:
            ids, words = json.loads((folder / "vocab.json").read_bytes()), False
            merges = _read_merges(folder / "merges.txt")
        tokens = sorted(ids, key=ids.__getitem__)
    numbered = [ids[token] for token in tokens] == list(range(len(tokens)))
    if not (numbered and tuple(tokens[:4]) == SPECIALS and (words or ids.keys() >= {*ALPHABET})):
        raise UserError(
            f"The tokenizer in {folder} is not BART's kind, a byte-level BPE whose first ids are "
            f"{', '.join(SPECIALS)}, nor BERT's. Use a model such as {DEFAULT_BPE}."
        )
    if words:
        return _from_symbols(tokens[4:], {}, ())
    encoder = _number_tokens(merges, ["<|endoftext|>"] if "<|endoftext|>" in ids else [])
    return _from_symbols([str(encoder.get(token, token)) for token in tokens[4:]], encoder, merges)


def train_vocabulary(texts: Iterable[str], size: int) -> Vocabulary:
    """A byte-level BPE of at most `size` ids, the special ones included.

    Each of `texts` is one document, or one side of a pair. The vocabulary is saved with the model,
    so it gets no token that only one row has, such as a person's name or number.
    """
    texts = list(texts)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=2 * size,  # with some to take the place of those that are dropped
        min_frequency=2,
        initial_alphabet=list(ALPHABET),
        show_progress=False,
    )
    # Left unset, the library warns in each worker that is forked later.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "true")
    tokenizer.train_from_iterator((line for text in texts for line in text.split("\n")), trainer)
    room = size - len({*SPECIALS, MASK, *ALPHABET})
    merges = _shared_merges(tokenizer, list(dict.fromkeys(texts)))[:room]
    encoder = _number_tokens(merges, [])
    return _from_symbols(list(map(str, encoder.values())), encoder, merges)


def _shared_merges(tokenizer: Tokenizer, texts: list[str]) -> tuple[tuple[str, str], ...]:
    """The merges whose token is in enough different texts, alone or as a part of a longer one."""
    merges = _pairs(json.loads(tokenizer.to_str())["model"]["merges"])
    ids = tokenizer.get_vocab()
    found_in: defaultdict[int, set[int]] = defaultdict(set)
    for start in range(0, len(texts), _AT_ONCE):
        encoded = tokenizer.encode_batch_fast(texts[start : start + _AT_ONCE])
        for number, text in enumerate(encoded, start):
            for token in set(text.ids):
                if len(found_in[token]) < FEWEST_TEXTS:
                    found_in[token].add(number)
    # Longest first, so that a token's texts are complete before they pass to its two parts.
    for left, right in sorted(merges, key=lambda pair: -len("".join(pair))):
        for part in (left, right):
            found_in[ids[part]].update(islice(found_in[ids[left + right]], FEWEST_TEXTS))
    return tuple(pair for pair in merges if len(found_in[ids["".join(pair)]]) >= FEWEST_TEXTS)


def vocabulary_of_run(settings: TrainSettings) -> Vocabulary | None:
    """The vocabulary that the run in --out has saved, if that run is to be resumed."""
    if settings.out is None or settings.overwrite:
        return None
    saved = settings.out.expanduser().glob(f"{CHECKPOINTS}/step-*/dict.txt")
    return next(map(read_fairseq_vocabulary, sorted(saved, reverse=True)), None)


def fetch(
    name: str, choices: Sequence[Sequence[str]], flag: str, revision: str | None = None
) -> Path:
    """The folder `name`, or the hub's copy of the first set of files in `choices` that it has."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if not _HUB_NAME.fullmatch(name):
        raise UserError(f"{flag} {name!r} is neither a folder nor a hub name such as owner/model.")

    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import GatedRepoError

    failure: Exception | None = None
    # The cache comes first: behind a firewall, each request to the hub waits for its time limit.
    for cached_only in (True, False):
        for files in choices:
            try:
                paths = [
                    hf_hub_download(name, f, revision=revision, local_files_only=cached_only)
                    for f in files
                ]
                return Path(paths[0]).parent
            except GatedRepoError as error:
                raise UserError(f"{name} is gated. {gated_advice(name)}") from error
            except Exception as error:
                failure = error
    reason = str(failure).strip().partition("\n")[0]
    raise UserError(
        f"{name!r} is not a folder, and the hub did not deliver its {' and '.join(choices[0])} "
        f"({reason}). Check the name, set HF_ENDPOINT to a mirror, or give {flag} a local folder."
        + (" --vocab-size N needs no download." if flag == "--bpe" else "")
    ) from failure


def _number_tokens(merges: Sequence[tuple[str, str]], extra: list[str]) -> dict[str, int]:
    """Number the tokens by GPT-2's rule, so that encoder.json follows from the merges."""
    return {token: number for number, token in enumerate([*rank_tokens(merges), *extra])}


def _from_symbols(
    symbols: list[str], encoder: dict[str, int], merges: tuple[tuple[str, str], ...]
) -> Vocabulary:
    listed = symbols[:-1] if symbols[-1] == MASK else symbols
    return Vocabulary(tuple((symbol, 0) for symbol in listed), encoder, merges)


def _read_dictionary(path: Path) -> tuple[tuple[str, int], ...]:
    with _reading(path, "a dictionary with a symbol and a count on each line"):
        with path.open("rb") as file:
            lines = sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))
        if lines > MOST_SYMBOLS:
            raise UserError(
                f"{path} has {lines:,} entries, where BART has 50,265: the embeddings alone would "
                f"take {lines * 768 * 16 / 1e9:,.0f} GB to train at the base size. The text was "
                "probably binarized without BPE. Pass the raw text instead; BPE is then applied."
            )
        rows = [line.rstrip().rsplit(" ", 1) for line in _lines(path)]
        entries = tuple([(symbol, int(count)) for symbol, count in rows])
        if len({*SPECIALS, *dict(entries)}) != len(SPECIALS) + len(entries):
            raise ValueError("a symbol is listed twice")
        if not entries:
            raise ValueError("it is empty")
    return entries


def _read_merges(path: Path) -> tuple[tuple[str, str], ...]:
    lines = _lines(path)
    return _pairs(lines[1:] if lines and lines[0].startswith("#version") else lines)


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8").split("\n") if line]


def _pairs(merges: Iterable[str | list[str]]) -> tuple[tuple[str, str], ...]:
    split = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
    return tuple([(left, right) for left, right in split])


@contextmanager
def _reading(path: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"Expected {expected} at {path}, but cannot read that: {error}") from error


def read_wordpiece(folder: Path) -> Vocabulary | None:
    """Read BERT's tokenizer, which the common Chinese BART has. None for another kind.

    fairseq fixes the ids of its four special tokens, so BERT's move to the front and take BART's
    names.
    """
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
