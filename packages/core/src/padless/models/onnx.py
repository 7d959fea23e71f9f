"""Run an ONNX export on ONNX Runtime's CPU kernels, with no framework.

Its graph takes `input_ids` and `attention_mask`, each [rows, length], and `token_type_ids` if the
model has them. It gives `logits` and perhaps `vectors`. A tagger's `logits` are for each token.
"""

import json
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from padless.batching import Indexes
from padless.classify.inputs import Inputs
from padless.devices.hardware import compute_threads
from padless.devices.placement import CPU, Placement
from padless.errors import UserError
from padless.models.base import Model
from padless.models.head import Head
from padless.models.passes import CPU_TOKENS, NEARLY_FULL, Encode, Passes, PassModel
from padless.models.tagging import Tagger
from padless.runs.formats import read_word_hashes
from padless.runs.model_files import check_readable
from padless.tasks.base import Mask, Scores
from padless.tokens import words
from padless.tokens.encoded import Chunk, Encoded, Windows
from padless.tokens.pieces import PieceEncoder
from padless.tokens.vocabulary import PAD, Vocabulary, shorten, words_of

GRAPH, SUBWORDS, WORDS = "model.onnx", "tokenizer.json", "vocabulary.txt"
INT8_MARK = "padless.int8"
FIXED = "fixed"
"""The mark's value where activations have a fixed scale."""
PACKED = "padless.packed"
"""The mark of a graph in which only attention computes on padding."""
_PACKED_TOKENS, _PACKED_SHORTEST = 512, 0.6
_MOST_BYTES_TO_HOLD_TWICE = 120e6


def place(device: str, precision: str) -> Placement:
    if device not in ("auto", "cpu"):
        raise UserError(
            f"--device {device}: an ONNX export runs on the CPU here. Give the run that it "
            "came from."
        )
    return CPU


def has_tokenizer(folder: Path) -> bool:
    """Whether an export has a tokenizer that the core can run."""
    return any((folder / name).exists() for name in (SUBWORDS, WORDS))


def load(folder: Path, head: Head, placement: Placement, encode: Encode | None = None) -> Model:
    if not (find_spec("onnxruntime") and find_spec("tokenizers")):
        raise UserError(
            f"{folder} is an ONNX export, which needs the core's extra `onnx`. In the checkout, "
            "run `uv sync --package padless --extra onnx`."
        )
    check_readable(folder / GRAPH, folder / SUBWORDS, folder / WORDS)
    try:
        session = _open(folder / GRAPH, compute_threads())
        tags_tokens = len(session.get_outputs()[0].shape) == 3
        pieces = PieceEncoder.read(folder) if tags_tokens else None
        encode = encode or (
            _words(folder) if (folder / WORDS).exists() else _subwords(folder, head)
        )
    except Exception as error:  # the two libraries' errors share no narrower class
        raise UserError(f"{folder} does not load ({error}). Export it again.") from error
    passes = _passes(folder / GRAPH, session)
    return Tagger(passes, pieces) if pieces else PassModel(passes, encode)


def _open(graph: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, threads
    options.enable_mem_pattern = False  # it would keep a plan, and its memory, for every shape
    # Or its threads keep their cores busy after a call, when NumPy and the server need them.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _passes(graph: Path, session: Any) -> Passes:
    names, marks = [one.name for one in session.get_inputs()], session.get_modelmeta()

    def forward(batch: dict[str, Indexes], session: Any = session) -> list[Scores]:
        found: list[Scores] = session.run(None, {name: batch[name] for name in names})
        return found

    if PACKED not in marks.custom_metadata_map:
        # A row's answer must not depend on the others. Dynamic int8 scales activations by the
        # largest in the call, so it takes one row a call. With fixed scales, padding could still
        # change the order of sums, and rounding to eight bits magnifies that.
        int8 = marks.custom_metadata_map.get(INT8_MARK)
        tokens = CPU_TOKENS if int8 in (None, FIXED) else 1
        return Passes(forward, tokens, 1 if int8 else NEARLY_FULL)
    passes, threads = Passes(forward, _PACKED_TOKENS, _PACKED_SHORTEST), compute_threads()
    if threads == 1 or graph.stat().st_size > _MOST_BYTES_TO_HOLD_TWICE:
        return passes
    # Opened now, since the file may be replaced by a new export while a server runs.
    alone = partial(forward, session=_open(graph, 1))
    return replace(passes, forward_on_one_thread=alone, threads=threads)


def _subwords(folder: Path, head: Head) -> Encode:
    """Load `tokenizer.json`, with the options that transformers keeps outside it."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / SUBWORDS))
    config = json.loads((folder / "tokenizer_config.json").read_bytes())
    longest, whole = config["model_max_length"], head.reads_whole
    pad_id = tokenizer.token_to_id(config["pad_token"]) or 0
    padding = pad_id, config.get("padding_side") == "left"
    tokenizer.encode_special_tokens = config.get("split_special_tokens", False)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    special = tokenizer.encode("a").special_tokens_mask
    if not whole:
        tokenizer.enable_truncation(longest, direction=config.get("truncation_side", "right"))

    def tokenize(inputs: Inputs, is_cut: Mask) -> tuple[Chunk, list[bool]]:
        given = [*zip(*inputs.sides, strict=True)] if inputs.sides[1:] else list(inputs.texts)
        # One row is not worth waking the tokenizer's threads.
        first: Any = [side[0] for side in inputs.sides]
        rows = tokenizer.encode_batch_fast(given) if given[1:] else [tokenizer.encode(*first)]
        ids = {"input_ids": [r.ids for r in rows], "token_type_ids": [r.type_ids for r in rows]}
        return ids, (is_cut | [bool(row.overflowing) for row in rows]).tolist()

    def encode(inputs: Inputs) -> Windows:
        chunks = (tokenize(*part.readable()) for part in inputs.parts(len(inputs)))
        encoded = Encoded.of(chunks, *padding)
        return Windows.split(encoded, special, longest) if whole else Windows.one_each(encoded)

    return encode


def _words(folder: Path) -> Encode:
    config = json.loads((folder / "model.json").read_bytes())
    if config["tokenizer"] > words.VERSION:
        raise ValueError("its tokenizer is that of a later release of Padless")
    vocabulary = Vocabulary(read_word_hashes(folder / WORDS, config["tokenizer"]))
    return word_encoder(vocabulary, config["max_length"])


def word_encoder(vocabulary: Vocabulary, longest: int) -> Encode:
    def encode(inputs: Inputs) -> Windows:
        inputs, cut = inputs.readable()
        rows = [vocabulary.look_up(words_of(text)) for text in inputs.texts]
        ids = {"input_ids": [shorten(row, longest).tolist() for row in rows]}
        cut |= [len(row) > longest for row in rows]
        return Windows.one_each(Encoded.of([(ids, cut.tolist())], PAD))

    return encode
