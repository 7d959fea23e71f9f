"""Text to tokens: lower-case words and punctuation marks, split the way GloVe's corpus was.

A saved model records VERSION. Its vocabulary means something only under these exact rules, so a
change to them takes a new version, and the old rules stay for the models that were trained on them.
"""

import html
import re
import unicodedata

VERSION = 2
"""Version 2 splits as version 1 does, and looks a token up by its hash."""

# Scripts written without spaces: Thai, Lao, Khmer, kana and the Han blocks. A character is a token.
UNSPACED = (
    "\u0e00-\u0eff\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U00020000-\U000323af"
)
# `\w` leaves out combining marks, which would cut up accented, Hebrew, Arabic and Indic words.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"[^\W_{UNSPACED}]"

_ELEMENTS = (
    "a|b|big|blockquote|body|br|center|code|dd|del|div|dl|dt|em|font|h[1-6]|head|hr|html|i|img|li"
    "|ol|p|pre|s|section|small|span|strike|strong|sub|sup|table|tbody|td|th|thead|title|tr|tt|u|ul"
)
# A tag has an attribute or a usual name, so that "a<b and c>d" and "<Titanic>" stay text.
_TAG = re.compile(
    rf"<(?:[a-z][a-z0-9]*+\s++[\w:-]++\s*+=[^<>]*+|(?:{_ELEMENTS})\s*+/?|/[a-z][a-z0-9]*+\s*+"
    r"|!(?:--|doctype)[^<>]*+)>",
    re.I,
)
_ENTITY = re.compile(r"&(?:[a-z][a-z0-9]{1,31}|#[0-9]{1,7}|#x[0-9a-f]{1,6});", re.I)
# Control codes, zero-width marks, and lone surrogates, which no file could store.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u200b-\u200f\ud800-\udfff\ufe0f\ufeff]")
_CLITIC = r"n't\b|(?<=\w)'(?:s|re|ve|ll|d|m)\b"
_TOKEN = re.compile(
    rf"{_CLITIC}|[a-z]+(?=n't\b)|\d+(?:[.,]\d+)+|{_LETTER}++(?:[{_MARKS}]{_LETTER}*+)*|\.\.\.|--|\S"
)


def tokenize(text: str) -> list[str]:
    """Split a text into tokens: `"Don't<br />go!"` gives `do`, `n't`, `go`, `!`."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity.group()), _TAG.sub(" ", text))
    text = fold(_INVISIBLE.sub(" ", text))
    return _TOKEN.findall(text.replace("’", "'").replace("“", '"').replace("”", '"'))


def fold(text: str) -> str:
    """The spelling that tokens have: lower case, with full-width forms made plain."""
    return unicodedata.normalize("NFKC", text).lower()
