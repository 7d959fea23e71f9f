"""Enough language identification to choose a pretrained model and a way to split words."""

import re
from collections.abc import Sequence
from typing import Literal

Language = Literal["english", "chinese", "other"]

_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 1000, 400
_HAN = re.compile(r"[\u3400-\u9fff]")
_KANA_OR_HANGUL = re.compile(r"[\u3040-\u30ff\uac00-\ud7af]")
_WORD = re.compile(r"[^\W\d_\u3040-\u9fff\uac00-\ud7af]+")
# Frequent words that English does not share with its neighbours, and the reverse.
_ENGLISH = re.compile(
    "the|and|to|it|that|this|with|for|you|not|but|are|have|has|my|be|they|very|what|how|from|would"
)
_NOT_ENGLISH = re.compile(
    "der|das|und|ist|nicht|ein|eine|sehr|le|les|et|est|une|pas|des|el|los|que|es|muy|una|del|il|di"
    "|che|per|um|uma|com|de|het|een|niet|och|att|det|og|ikke|yang|dan|tidak|ini|bir|ve|nie|ja|na|ya"
)


def detect_language(texts: Sequence[str]) -> Language:
    """The language of most of the text, judged from an even sample of the rows."""
    step = max(1, len(texts) // _SAMPLE_TEXTS)
    sample = " ".join(text[:_SAMPLE_CHARACTERS] for text in texts[::step]).lower()
    words = _WORD.findall(sample)
    han, syllables = len(_HAN.findall(sample)), len(_KANA_OR_HANGUL.findall(sample))
    if han + syllables > len(words):
        return "other" if syllables > han / 5 else "chinese"
    # A sizeable Chinese minority needs a multilingual model, as other alphabets do.
    if han + syllables > len(words) / 5 or sum(map(str.isascii, words)) < 0.95 * len(words):
        return "other"
    english = sum(1 for word in words if _ENGLISH.fullmatch(word))
    foreign = sum(1 for word in words if _NOT_ENGLISH.fullmatch(word))
    return "other" if foreign > english / 2 + 1 else "english"
