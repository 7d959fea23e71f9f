"""Score the words of texts of any length, with a network that scores the tokens of a window."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from padless.batching import Indexes
from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.models.passes import paced, plan_passes
from padless.tasks.base import Scores
from padless.tokens.encoded import ranges
from padless.tokens.pieces import PieceEncoder, Pieces


@dataclass(frozen=True)
class Tagger:
    forward: Callable[[dict[str, Indexes]], Scores]
    """From a padded batch to its values, [rows, length, size]."""
    encode: PieceEncoder
    tokens_per_pass: int
    pads: bool
    equal_lengths: bool = False
    """These three are as in `PassModel`."""

    def scores(self, inputs: Inputs) -> Outputs:
        pieces = self.encode(inputs)
        return Outputs(pieces.tables(pieces.word_logits(self.piece_values(pieces))))

    def piece_values(self, pieces: Pieces) -> Scores:
        """What the network gives for each piece."""
        rows, places, values = pieces.windows.rows, [], []
        passes = plan_passes(rows.lengths, self.tokens_per_pass, self.pads, self.equal_lengths)
        for some in paced(passes):
            batch = rows.batch(some)
            values.append(self.forward(batch)[batch["attention_mask"] > 0])
            places.append(ranges(rows.starts[some], rows.lengths[some]))
        return np.asarray(np.concatenate(values)[np.concatenate(places).argsort()[pieces.places]])
