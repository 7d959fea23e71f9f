"""Where the real tokens of a padded batch are, and attention among them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hf_trainer.unpadding.attention import Bucketed, RowByRow
from hf_trainer.unpadding.flash import Ragged


@dataclass(frozen=True)
class Packing:
    shape: tuple[int, int]
    """Of the padded batch: rows and width."""
    places: Tensor
    """[tokens] Each real token's index in the flattened padded batch."""
    columns: Tensor
    """[tokens] Its position in its row."""
    firsts: Tensor
    """[rows] The index of each row's first token among the real ones."""
    attend: RowByRow | Bucketed | Ragged

    @classmethod
    def of(cls, ids: Tensor, mask: Tensor | None, flash: bool) -> "Packing | None":
        """None where the stock model's result depends on padding, as with padding on the left."""
        if mask is not None and (not isinstance(mask, Tensor) or mask.shape != ids.shape):
            return None
        # The only wait for the device in a forward pass.
        real = torch.ones(ids.shape, dtype=torch.bool) if mask is None else mask.cpu().bool()
        if not real.numel() or not real[:, 0].all():
            return None
        places = real.flatten().nonzero()[:, 0]
        columns, lengths = places % real.shape[1], real.sum(dim=1)
        indexes = (places, columns, lengths.cumsum(0) - lengths)
        places_there, columns_there, firsts = (index.to(ids.device) for index in indexes)
        attend = (
            Ragged(lengths, ids.device)
            if flash and not (real[:, 1:] > real[:, :-1]).any()  # no row has a hole
            else attention_layout(ids.device)(lengths, columns, ids.device)
        )
        return cls((real.shape[0], real.shape[1]), places_there, columns_there, firsts, attend)

    def flatten(self, padded: Tensor) -> Tensor:
        """[rows, width] to [1, tokens]: one long row, which the stock embeddings accept."""
        return padded.expand(self.shape).flatten()[self.places][None]

    def first(self, flat: Tensor) -> Tensor:
        """[tokens, ...] to [rows, ...]: each row's first token."""
        return flat.index_select(0, self.firsts)

    def pad(self, hidden: Tensor) -> Tensor:
        """[tokens, hidden] to [rows, width, hidden], with zeros for padding."""
        padded = hidden.new_zeros(self.shape[0] * self.shape[1], hidden.shape[1])
        return padded.index_copy(0, self.places, hidden).view(*self.shape, -1)


def attention_layout(device: torch.device) -> type[RowByRow | Bucketed]:
    return RowByRow if device.type == "cpu" else Bucketed
