"""Train only the rows of the word embedding that the training data uses.

The others never get a gradient, so AdamW changes them only by weight decay, which is one factor for
all. Leaving them out saves their gradient, their optimizer state and the time spent on both. With
short texts or a multilingual vocabulary, that is much of an update.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

# With more of the table in use, the second copy of those rows is not worth it.
_MOST_IN_USE = 0.75


class UsedRows(nn.Module):
    """An `nn.Embedding` that trains only some rows. Its state dict is the whole table's.

    `weight` has the used rows and then a row of ones, which gets no gradient. The optimizer decays
    it like the others, so it is the factor by which the unused rows of `table` have decayed.
    """

    def __init__(self, whole: nn.Embedding, used: Tensor) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = whole.num_embeddings, whole.embedding_dim
        self.padding_idx = whole.padding_idx
        # Not buffers, which ranks would exchange at every pass.
        self.table, self.used = whole.weight.detach(), used.to(whole.weight.device)
        slots = torch.full((len(self.table),), len(used))
        slots[used] = torch.arange(len(used))
        self.padding_slot = None if self.padding_idx is None else int(slots[self.padding_idx])
        self.slots = slots.to(self.table.device)
        self.weight = nn.Parameter(self.narrow(self.table, last=1))

    def forward(self, ids: Tensor) -> Tensor:
        slots = self.slots[ids]
        rows = nn.functional.embedding(slots, self.weight, self.padding_slot)
        unused = nn.functional.embedding(ids, self.table) * self.weight.detach()[-1]
        return torch.where((slots < len(self.used))[..., None], rows, unused)

    def narrow(self, whole: Tensor, last: float) -> Tensor:
        """The used rows of a tensor of the table's shape, and then a row of `last`."""
        rows = whole[self.used.to(whole.device)]
        return torch.cat([rows, torch.full_like(rows[:1], last)])

    def checkpoint(self) -> dict[str, Tensor]:
        """The table and the trained rows apart. Applying the decay at each save would round it."""
        return {"table": self.table, "weight": self.weight.detach()}

    def restore(self, table: Tensor, weight: Tensor) -> None:
        self.table.copy_(table)
        self.weight.detach().copy_(weight)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        weight = self.weight.detach()
        destination[f"{prefix}weight"] = (self.table * weight[-1]).index_copy_(
            0, self.used, weight[:-1]
        )

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *_: Any) -> None:
        if (table := state_dict.get(f"{prefix}weight")) is not None:
            self.restore(table, self.narrow(table, last=1))


def keep_used_rows(network: Any, ids: NDArray[np.int32]) -> UsedRows | None:
    """Put `UsedRows` into a network that is on its device, if that saves anything."""
    whole = network.get_input_embeddings()
    if type(whole) is not nn.Embedding or not whole.weight.requires_grad:
        return None
    in_use = np.zeros(whole.num_embeddings, dtype=bool)
    in_use[ids] = True
    if in_use.mean() > _MOST_IN_USE:
        return None
    rows = UsedRows(whole, torch.from_numpy(np.flatnonzero(in_use)))
    network.set_input_embeddings(rows)
    return rows
