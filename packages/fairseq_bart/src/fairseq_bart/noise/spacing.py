"""Keep spaces from showing where a shuffled sentence came from.

Byte-level BPE holds a space in the word that follows it. The first word of a document or a line has
none, so after a shuffle it would follow another as in "home early.The shop", which gives it away.
"""

import numpy as np

from fairseq_bart.corpus.vocabulary import Flags, Ids, Vocabulary

# A text with fewer spaces than this share of its tokens is in a script that has none.
_SPACED_SHARE = 0.1


def respaced(ids: Ids, places: Ids, text: Ids, starts: Flags, vocabulary: Vocabulary) -> Ids:
    """`places` has each id's position in `text`, or -1. `starts` marks the text's sentences."""
    spaced = vocabulary.spaced
    if spaced[text].mean() < _SPACED_SHARE:
        return ids
    moved = (places >= 0) & (places != np.append(0, places[:-1] + 1))
    moved[1:] |= places[1:] == 0
    moved[1:] &= starts[places[1:]]
    for at in np.flatnonzero(moved)[::-1].tolist():
        wanted = ids[at - 1] != vocabulary.line_end if at else spaced[text[0]]
        if wanted == spaced[ids[at]]:
            continue
        end = at + 1
        while end < len(places) and places[end] == places[end - 1] + 1:
            if vocabulary.word_starts[text[places[end]]] or starts[places[end]]:
                break
            end += 1
        tokenizer = vocabulary.text_tokenizer
        word = tokenizer.decode(ids[at:end].tolist()).lstrip(" ")
        if word.strip() and "\ufffd" not in word:  # a mask may have cut into a character
            spelled = tokenizer.encode(" " * bool(wanted) + word, add_special_tokens=False).ids
            ids = np.concatenate([ids[:at], spelled, ids[end:]])
    return ids
