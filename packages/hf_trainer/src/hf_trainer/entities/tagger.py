"""The kind `tagger`: a transformers model for token classification."""

from pathlib import Path
from typing import Any

import numpy as np

from hf_trainer import encoder
from hf_trainer.choices import best_tagger
from hf_trainer.model import output_layer
from hf_trainer.pooling import drop_mean_pooling
from hf_trainer.pretrained import load_classifier, load_config, loading, training_tokenizer
from hf_trainer.settings import Settings
from hf_trainer.unpadding import can_unpad, unpad
from hf_trainer.world import open_device
from padless.batching import Indexes, split_by_tokens
from padless.classify.ragged import Ragged, ragged
from padless.data.examples import Examples
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.devices.placement import Placement, choose_placement
from padless.errors import UserError
from padless.models.head import Head
from padless.models.tagging import Tagger
from padless.tasks.base import Scores
from padless.tokens.boundaries import marks_whole_words
from padless.tokens.pieces import WHOLE_WORDS, WINDOW, PieceEncoder
from padless.training.progress import row_progress

KIND = "tagger"

_SHORTEST_WINDOW, _LONGEST_WINDOW = 64, 256
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 2000, 4000
_CHUNK = 20_000
"""Characters."""


def piece_encoder(
    config: Any, tokenizer: Any, train: Examples, max_length: int | None = None
) -> PieceEncoder:
    """Choose how a tagger reads texts, and note that in its config.

    A window is about as long as the training rows, since fine-tuning teaches no later position.
    """
    if not tokenizer.is_fast:
        raise UserError(
            f"The tokenizer of {tokenizer.name_or_path} gives no offsets, which entities need. "
            "Give another --model, or leave it out."
        )
    if max_length is None:
        some = train.texts[:: -(-len(train) // _SAMPLE_ROWS)]
        rows = tokenizer([text[:_SAMPLE_CHARACTERS] for text in some], verbose=False)["input_ids"]
        usual = max(int(np.quantile([*map(len, rows)], 0.99)), getattr(config, WINDOW, 0))
        max_length = min(max(usual, _SHORTEST_WINDOW), _LONGEST_WINDOW, tokenizer.model_max_length)
    whole_words = marks_whole_words(train.texts, train.targets)
    config.update({WINDOW: max_length, WHOLE_WORDS: whole_words})
    pad = {"pad_token_id": tokenizer.pad_token_id} if config.pad_token_id is None else {}
    return PieceEncoder(tokenizer.backend_tokenizer.to_str(), config.to_dict() | pad)


def torch_tagger(
    network: Any,
    encode: PieceEncoder,
    precision: str,
    tokens_per_pass: int | None = None,
    gives_vectors: bool = False,
) -> Tagger:
    """Wrap a network as a `Model`. It may give what its head reads in place of the logits."""
    head = output_layer(network)

    def forward(batch: dict[str, Indexes]) -> list[Scores]:
        return [encoder.run_batch(network, head, precision, batch)[gives_vectors]]

    return Tagger(encoder.torch_passes(network, forward, tokens_per_pass), encode)


place = encoder.place


def load(folder: Path, head: Head, placement: Placement) -> Tagger:
    network = encoder.load_network(folder, per_token=True).to(open_device(placement))
    if can_unpad(network):
        unpad(network)
    with loading(str(folder)):
        return torch_tagger(network, PieceEncoder.read(folder), placement.precision)


def word_vectors(settings: Settings, rows: Examples, schema: Schema) -> Ragged:
    """A frozen encoder's table for each row: every word's start, end and vector."""
    placement = choose_placement(settings.device, None, settings.precision, "hf_trainer", True)
    name = best_tagger(settings.model, Splits(rows, None, None, schema))
    max_length = settings.max_length
    drop_mean_pooling(config := load_config(name))
    encode = piece_encoder(config, training_tokenizer(name, config, max_length), rows, max_length)
    network = load_classifier(name, per_token=True, config=config).to(open_device(placement))
    if can_unpad(network):
        unpad(network)
    reader = torch_tagger(network, encode, placement.precision, gives_vectors=True)
    tables = []
    with row_progress("frozen encoder", len(rows)) as advance:
        for some in split_by_tokens(np.arange(len(rows)), rows.inputs.characters(), _CHUNK):
            pieces = encode(rows.inputs[some.tolist()])
            words = pieces.tables(pieces.means(reader.piece_values(pieces)))
            tables += [table.astype(np.float32) for table in words]
            advance(len(some))
    return ragged(tables)
