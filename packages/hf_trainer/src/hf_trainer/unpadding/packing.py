"""Where the real tokens of a padded batch are, and attention among them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hf_trainer.unpadding.attention import CPU_CALL_PAIRS, Bucketed, Ragged, RowByRow
from hf_trainer.unpadding.kernels import send


@dataclass(frozen=True)
class Packing:
    shape: tuple[int, int]
    """The rows and the width of the padded batch."""
    places: Tensor
    """[tokens] Each real token's index in the flattened padded batch."""
    columns: Tensor
    """[tokens] Its position in its row."""
    firsts: Tensor
    """[rows] The index of each row's first token among the real ones."""
    attend: RowByRow | Bucketed | Ragged
    has_filler: bool = False
    """Whether rows of filler follow the real ones. Their place is one past the batch's last."""

    @classmethod
    def of(cls, mask: Tensor, device: torch.device, flash: bool) -> "Packing | None":
        """Pack a batch. None if the stock result depends on padding, as with left padding."""
        real = mask.cpu().bool()  # for a mask on the device, the only wait in a forward pass
        if not real.numel() or not real[:, 0].all():
            return None
        places = real.flatten().nonzero()[:, 0]
        columns, lengths = places % real.shape[1], real.sum(dim=1)
        indexes = (places, columns, lengths.cumsum(0) - lengths)
        places_there, columns_there, firsts = (send(index, device) for index in indexes)
        attend = (
            Ragged(lengths, device)
            if flash and not (real[:, 1:] > real[:, :-1]).any()  # no row has a hole
            else attention_layout(lengths, device)(lengths, columns, device)
        )
        return cls((real.shape[0], real.shape[1]), places_there, columns_there, firsts, attend)

    @classmethod
    def filled(cls, mask: Tensor, size: int, fillers: int, most_filler: int) -> "Packing":
        """Pack exactly `size` tokens: rows padded on the right, then `fillers` rows of filler.

        No shape depends on the mask's values, and none is read, so a CUDA graph can record this.
        The filler must come to one token a row at least, and `most_filler` in all at most. It is in
        rows because the flash kernel leaves garbage in tokens that belong to none.
        """
        (rows, width), device = mask.shape, mask.device
        real = mask.sum(dim=1)
        filler = (size - real.sum() + torch.arange(fillers, device=device)) // fillers
        lengths = torch.cat([real, filler])
        ends, tokens = lengths.cumsum(0), torch.arange(size, device=device)
        firsts, row = ends - lengths, torch.searchsorted(ends, tokens, right=True)
        columns = (tokens - firsts[row]) * (row < rows)
        places = row.clamp(max=rows) * width + columns
        attend = Ragged(lengths, device, max(width, -(-most_filler // fillers)))
        return cls((rows, width), places, columns, firsts, attend, has_filler=True)

    def flatten(self, padded: Tensor) -> Tensor:
        """[rows, width] to [1, tokens]: one long row, which the stock embeddings accept."""
        flat = padded.expand(self.shape).flatten()
        if self.has_filler:  # a copy of the first token, which any model can read
            flat = torch.cat([flat, flat[:1]])
        return flat[self.places][None]

    def first(self, flat: Tensor) -> Tensor:
        """[tokens, ...] to [rows, ...]: each row's first token."""
        return flat.index_select(0, self.firsts)

    def mean(self, hidden: Tensor) -> Tensor:
        """[tokens, hidden] to [rows, hidden]: the mean of each real row's tokens, in fp32."""
        counts = self.pad(torch.ones_like(hidden[:, :1], dtype=torch.float32)).sum(dim=1)
        return self.pad(hidden).sum(dim=1, dtype=torch.float32) / counts

    def pad(self, hidden: Tensor) -> Tensor:
        """[tokens, hidden] to [rows, width, hidden], with zeros for padding."""
        slots = self.shape[0] * self.shape[1]
        padded = hidden.new_zeros(slots + self.has_filler, hidden.shape[1])
        padded = padded.index_copy(0, self.places, hidden)
        return (padded[:slots] if self.has_filler else padded).view(*self.shape, -1)


def attention_layout(lengths: Tensor, device: torch.device) -> type[RowByRow | Bucketed]:
    """Row by row on a CPU, unless its calls would cost more than their work."""
    calls = len(lengths.unique_consecutive())
    is_cheap = calls <= 2 or int(lengths.square().sum()) > calls * CPU_CALL_PAIRS
    return RowByRow if device.type == "cpu" and is_cheap else Bucketed
