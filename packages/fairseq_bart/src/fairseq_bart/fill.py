"""Generate text for each <mask>.

The decoder is held to the given text and is free only at a mask, so that even a model that has not
yet learned to copy gives an answer about the text. A span is judged with the text that follows it.
"""

import heapq
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_bart.corpus.vocabulary import BOS, EOS, MASK, PAD
from fairseq_bart.engine.bart import Bart
from padless import UserError


@dataclass(frozen=True)
class Filled:
    text: str
    spans: list[str]
    """What took the place of each mask."""
    log_probability: float


@dataclass(frozen=True)
class _Hypothesis:
    score: float
    ids: tuple[int, ...]
    spans: tuple[tuple[int, ...], ...]


def fill_text(bart: Bart, text: str, beams: int = 5, longest: int = 8) -> list[Filled]:
    """The `beams` best ways to fill the text's masks, the best first."""
    ids = bart.vocabulary.tokenizer.encode(text.encode(errors="replace").decode().strip()).ids
    if bart.vocabulary.mask not in ids:
        raise UserError(f'The text has no {MASK}. Write one in, as in "The {MASK} of the Union".')
    room = bart.architecture.max_position_embeddings - longest * ids.count(bart.vocabulary.mask)
    if len(ids) > room:
        raise UserError(f"The text has {len(ids):,} tokens, and {max(room, 0):,} fit. Shorten it.")
    return fill_ids(bart, ids, beams, longest)


@torch.no_grad()
def fill_ids(bart: Bart, source: list[int], beams: int, longest: int) -> list[Filled]:
    vocabulary, given = bart.vocabulary, _between_masks(source, bart.vocabulary.mask)
    tokens = torch.tensor([source], device=bart.device)
    encoded = bart.model.eval().encoder(tokens)
    banned = torch.full((len(vocabulary),), -torch.inf, device=bart.device)
    banned[torch.from_numpy(vocabulary.ordinary)] = 0

    beam = [_Hypothesis(0.0, (EOS, *given[0]), ())]
    for following in given[1:]:
        growing = [_Hypothesis(one.score, one.ids, (*one.spans, ())) for one in beam]
        closed = []
        for length in range(longest + 1):
            next_scores, closing_scores = _look_ahead(bart, encoded, growing, following)
            if length:
                closed += [
                    _Hypothesis(one.score + score, one.ids + following, one.spans)
                    for one, score in zip(growing, closing_scores.tolist(), strict=True)
                ]
            growing = _extend(growing, next_scores + banned, 2 * beams)
        # Bytes that are only a part of a character are no answer.
        beam = heapq.nlargest(
            beams, closed, lambda g: ("\ufffd" not in vocabulary.decode(list(g.spans[-1])), g.score)
        )
    return [
        Filled(
            vocabulary.decode(list(one.ids)).strip(),
            [vocabulary.decode(list(span)).strip() for span in one.spans],
            one.score,
        )
        for one in beam
    ]


def _between_masks(source: list[int], mask: int) -> list[tuple[int, ...]]:
    """The runs of tokens between masks. Masks in a row count as one."""
    parts: list[list[int]] = [[BOS]]
    for token in source[1:]:
        if token != mask:
            parts[-1].append(token)
        elif parts[-1]:
            parts.append([])
    return [tuple(part) for part in parts]


def _look_ahead(
    bart: Bart,
    encoded: dict[str, list[Tensor]],
    beam: list[_Hypothesis],
    following: tuple[int, ...],
) -> tuple[Tensor, Tensor]:
    """For each hypothesis, the log-probability of every next token, and that of `following`."""
    model, device = bart.model, bart.device
    rows = [torch.tensor(one.ids + following[:-1]) for one in beam]
    copies = torch.zeros(len(rows), dtype=torch.long, device=device)
    memory = model.encoder.reorder_encoder_out(encoded, copies)
    states = model.decoder(pad_sequence(rows, True, PAD).to(device), memory, features_only=True)[0]
    wanted = torch.tensor(following, device=device)
    next_scores, closing_scores = [], []
    for state, row in zip(states, rows, strict=True):
        scores = model.output_layer(state[len(row) - len(following) : len(row)]).log_softmax(-1)
        next_scores.append(scores[0].clone())
        closing_scores.append(scores.gather(1, wanted[:, None]).sum())
    return torch.stack(next_scores), torch.stack(closing_scores)


def _extend(beam: list[_Hypothesis], scores: Tensor, count: int) -> list[_Hypothesis]:
    totals = scores + scores.new_tensor([one.score for one in beam])[:, None]
    best = totals.flatten().topk(min(count, int(totals.isfinite().sum())))
    extended = []
    for score, place in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        row, token = divmod(place, scores.shape[1])
        ids, spans = beam[row].ids, beam[row].spans
        extended.append(_Hypothesis(score, (*ids, token), (*spans[:-1], (*spans[-1], token))))
    return extended
