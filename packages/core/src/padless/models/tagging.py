"""Score the words of texts of any length, with a network that scores the tokens of a window."""

from dataclasses import dataclass

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.models.passes import Passes
from padless.tasks.base import Scores
from padless.tokens.encoded import ranges
from padless.tokens.pieces import PieceEncoder, Pieces


@dataclass(frozen=True)
class Tagger:
    passes: Passes
    """Whose network gives values of [rows, length, size] first."""
    encode: PieceEncoder

    def scores(self, inputs: Inputs) -> Outputs:
        pieces = self.encode(inputs)
        return Outputs(pieces.tables(pieces.word_logits(self.piece_values(pieces))))

    def piece_values(self, pieces: Pieces) -> Scores:
        """What the network gives for each piece."""
        rows, places, values = pieces.windows.rows, [], []
        for some, found in self.passes.run(rows):
            values.append(found[0][rows.batch(some)["attention_mask"] > 0])
            places.append(ranges(rows.starts[some], rows.lengths[some]))
        return np.asarray(np.concatenate(values)[np.concatenate(places).argsort()[pieces.places]])
