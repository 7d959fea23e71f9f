"""The LSTM's tokens. The rules are the core's, which runs an export without this package."""

from padless.tokens.vocabulary import token_hash
from padless.tokens.words import VERSION, fold, tokenize

__all__ = ["VERSION", "fold", "token_hash", "tokenize"]
