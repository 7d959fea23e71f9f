"""Whether a pretrained vocabulary can read capital letters."""

import re
from collections.abc import Iterable

# Such as [CLS], [unused1] and <S>, which are not pieces of text.
_SPECIAL = re.compile(r"\[.+\]|<.+>")


def lacks_capitals(tokens: Iterable[str]) -> bool:
    """If so, a word with a capital is unknown to it unless the text is put in lower case."""
    return all(token == token.lower() or _SPECIAL.fullmatch(token) for token in tokens)
