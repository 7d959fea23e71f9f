"""One update of a tagger, and its head on the frozen encoder."""

from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from hf_trainer.entities.tagger import KIND, piece_encoder, torch_tagger
from hf_trainer.graphs import Pass
from hf_trainer.learner import EncoderLearner
from hf_trainer.model import output_layer
from hf_trainer.recipe.learner import FrozenHeadLearner
from hf_trainer.unpadding import device_inputs
from hf_trainer.unpadding.kernels import send
from padless.batching import Indexes, padded_lengths, split_by_tokens
from padless.classify.inputs import Inputs
from padless.classify.ragged import flattened, gathered, ragged
from padless.classify.scoring import Outputs
from padless.data.holdout import sample_rows
from padless.data.joining import places_in
from padless.data.splits import Splits
from padless.fitting.tag_head import fit_tag_head, thinned
from padless.fitting.updating import absent_labels
from padless.models.tagging import Tagger
from padless.notices import warn
from padless.tasks.base import Mask, Scores
from padless.tasks.entities.tags import listed_spans
from padless.tokens.encoded import Windows, ranges
from padless.training.progress import row_progress

_FROZEN_CHUNK_TOKENS = 4096
Usual = TypeVar("Usual", bound=EncoderLearner)


class TaggerLearner(FrozenHeadLearner):
    kind = KIND

    def fit_head(self, count: int) -> None:
        """Fit the head on `count` of the training rows. Every rank calls it."""
        splits, world, seed = self.splits, self.world, self.settings.seed
        task, last = splits.schema.task_type, output_layer(self.model.network)
        rows, pieces = sample_rows(splits.train, task, count, seed), self.pieces
        tags, weights = pieces.tags(splits.train.targets)
        owners = np.repeat(pieces.rows, pieces.sizes)
        is_read = np.isin(owners, rows)
        weights[is_read] *= thinned(tags[is_read], seed)

        mine = rows[world.rank :: world.size]
        known = np.column_stack([tags, weights]).astype(np.float32)[np.isin(owners, mine)]
        is_used = known[:, 1] > 0
        own = ragged([np.column_stack([known[is_used], self._vectors(mine, is_used)])])
        table = flattened(gathered(own, np.array([world.rank]), world.size, world.total))[0]

        old: Any = [part.detach().cpu().double().numpy() for part in last.parameters()]
        absent = places_in(absent_labels(splits), task.labels)
        prior, vectors = old if splits.kept_labels else None, table[:, 2:]
        fitted = fit_tag_head(vectors, table[:, 0], table[:, 1], task.outputs, prior, absent)
        with torch.no_grad():
            # The first rank's head goes to all: another machine's could differ by rounding.
            for part, values in zip(last.parameters(), fitted, strict=True):
                part.copy_(torch.tensor(world.total(values * (not world.rank))))

    def scores(self, inputs: Inputs) -> Outputs:
        return self.scoring.scores(inputs)

    def _vectors(self, rows: Indexes, wanted: Mask) -> Scores:
        """What the head reads for the `wanted` ones of these training rows' pieces."""
        network = self.model.network
        reader = self._scorer(self.precision, gives_vectors=True)
        parts, done = [np.empty((0, output_layer(network).in_features), np.float32)], 0
        with row_progress("frozen encoder", len(rows)) as advance:
            for some in split_by_tokens(rows, self.lengths[rows], _FROZEN_CHUNK_TOKENS):
                vectors = reader.piece_values(self.encode(self.splits.train.inputs[some.tolist()]))
                parts.append(vectors[wanted[done : (done := done + len(vectors))]])
                advance(len(some))
        return np.concatenate(parts)

    def _read(self, splits: Splits) -> tuple[Windows, Tensor]:
        """The windows, and each of their tokens' tag and weight. A piece counts in one window."""
        train, model = splits.train, self.model
        limit = self.settings.max_length
        self.encode = piece_encoder(model.network.config, model.tokenizer, train, limit)
        self.max_length = self.encode.window
        pieces = self.pieces = self.encode(train.inputs)
        tags, weights = pieces.tags(train.targets)
        targets = np.zeros((pieces.lengths.sum(), 2), np.float32)
        # An update divides by its rows, so this makes the loss a mean over words.
        weights *= len(train) / max(len(pieces.sizes), 1)
        targets[pieces.places] = np.column_stack([tags, weights])

        rows, spans = listed_spans(train.targets)
        fits = np.isin((rows << 32) + spans[:, 0], (pieces.rows << 32) + pieces.starts)
        fits &= np.isin((rows << 32) + spans[:, 1], (pieces.rows << 32) + pieces.ends)
        if not fits.all():
            warn(
                f"{(~fits).sum():,} of {len(fits):,} training entities begin or end inside a word "
                f"or token, first on line {train.lines[rows[~fits][0]]:,}. The model learns them "
                "with the whole word."
            )
        return pieces.windows, torch.from_numpy(targets)

    def _scorer(self, precision: str, gives_vectors: bool = False) -> Tagger:
        network, most = self.model.network, self.settings.tokens_per_pass
        return torch_tagger(network, self.encode, precision, most, gives_vectors)

    def _passes(self, step: int) -> list[tuple[Indexes, int | None]]:
        """This rank's windows for each forward pass. One text may take several passes."""
        passes: list[tuple[Indexes, int | None]] = []
        for rows in self.plan.batches(step, self.world.rank):
            windows = self.windows.rows_of(rows)
            costs = padded_lengths(
                self.encoded.lengths[windows], self.plan.padding, self.max_length
            )
            width = None if self.plan.padding == "none" else int(costs[0])
            passes += [(part, width) for part in split_by_tokens(windows, costs, self.budget)]
        return passes

    def _load(self, step: int) -> list[Pass]:
        device, encoded, loaded = self.accelerator.device, self.encoded, []
        # A rank without rows in a short last batch must still join the exchange of gradients.
        for windows, width in self._passes(step) or [(np.zeros(1, np.int64), None)]:
            batch, lengths = encoded.batch(windows, width), encoded.lengths[windows]
            targets = torch.zeros(*batch["input_ids"].shape, 2)
            real = torch.from_numpy(batch["attention_mask"] > 0)
            targets[real] = self.targets[ranges(encoded.starts[windows], lengths)]
            inputs = device_inputs(self.model.network, batch, device, self._dtype)
            loaded.append(Pass(inputs, send(targets, device), int(lengths.sum())))
        return loaded

    def _backward(self, step: int, passes: list[Pass]) -> Tensor:
        if self.settings.recipe == "auto" and self.settings.dropout is None:
            network, schedule = self.model.network, self.plan.schedule
            # A run that sees no row twice cannot overfit, and dropout would only slow it.
            network.train(schedule.steps > schedule.steps_per_epoch)
            # The fitted head's bias cancels a few very large inputs, so none is dropped there.
            for part in network.children():
                part.train(network.training and not isinstance(part, torch.nn.Dropout))
        return super()._backward(step, passes)

    def _replays(self, step: int) -> bool:
        """A CUDA graph takes one target for each row."""
        return False


def learner_for(splits: Splits, usual: type[Usual]) -> type[Usual | TaggerLearner]:
    return TaggerLearner if splits.schema.task_type.tags_words else usual
