from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ms_lstm import tokenizer
from ms_lstm.encoding import (
    Corpus,
    bucket_length,
    build_vocabulary,
    scoring_batches,
)
from padless.tokens.vocabulary import PAD, RESERVED, UNKNOWN, Vocabulary
from padless.tokens.words import tokenize

# Saved models depend on these. To change one, add a tokeniser version and keep this one.
VERSION_1 = {
    "Great film!<br /><br />Loved it.": "great film ! loved it .",
    "I don't, can’t, won't; it's Bob's": "i do n't , ca n't , wo n't ; it 's bob 's",
    '<a href="x.html">Tom &amp; Jerry</a><!-- ad -->': "tom & jerry",
    "<Titanic> is <!! bad -> <p>": "< titanic > is < ! ! bad - >",
    "if a<b and c>d, I <3 it": "if a < b and c > d , i < 3 it",
    "7/10... well--3.5 of 1,000": "7 / 10 ... well -- 3.5 of 1,000",
    "这家酒店很好，Wi-Fi也快！": "这 家 酒 店 很 好 , wi - fi 也 快 !",
    "ＡＢＣ１２３ iPhone15很好": "abc123 iphone15 很 好",
    "cafe\u0301 naïve हिन्दी": "café naïve हिन्दी",
    "one\x85two\x00three\ud800four\u200bfive": "one two three four five",
    "'sad' 👍 [unk]": "' sad ' 👍 [ unk ]",
}


@pytest.mark.parametrize("case", range(len(VERSION_1)))
def test_the_rules_are_those_of_version_1(case):
    text, tokens = list(VERSION_1.items())[case]
    assert tokenizer.VERSION == 2
    assert tokenize(text) == tokens.split()


@given(st.text(st.characters()))
def test_any_text_gives_tokens_that_survive_a_file(text):
    tokens = tokenize(text)
    assert "\n".join(tokens).encode().decode().split() == tokens


def test_rare_words_share_the_unknown_row_unless_they_have_a_vector():
    texts = ["good good film", "bad film", "odd", "<br>"]
    corpus = Corpus.of(texts)
    vocabulary = build_vocabulary(
        corpus.counts, min_count=2, max_size=100, pretrained={"odd", "unused"}
    )
    assert vocabulary == Vocabulary.of((*RESERVED, "film", "good", "odd"))
    assert vocabulary.encode("Good BAD unseen odd", 10).tolist() == [3, UNKNOWN, UNKNOWN, 4]
    expected = [[3, 3, 2], [UNKNOWN, 2], [4], [UNKNOWN]]
    assert [row.tolist() for row in corpus.encode(vocabulary)] == expected
    assert [vocabulary.encode(text, 10).tolist() for text in texts] == expected


def test_the_vocabulary_keeps_the_commonest_words():
    vocabulary = build_vocabulary(Counter(a=2, b=9, c=5), 1, max_size=4)
    assert vocabulary == Vocabulary.of((*RESERVED, "b", "c"))


def test_a_long_text_keeps_its_start_and_its_end():
    vocabulary = Vocabulary.of(("[pad]", "[unk]", *"abcdefgh"))
    assert vocabulary.encode("a b c d e f g h", 5).tolist() == [2, 3, 4, 8, 9]


def test_lengths_fall_into_few_buckets_with_little_padding():
    lengths = np.arange(1, 1025)
    buckets = np.array([bucket_length(int(length)) for length in lengths])
    assert len(set(buckets)) == 24
    assert (buckets >= lengths).all()
    assert (buckets <= np.maximum(lengths + 7, lengths * 1.25)).all()


@given(st.lists(st.integers(1, 300), max_size=70))
def test_scoring_batches_hold_every_row_once(lengths):
    rows = [np.full(length, number + 2, np.int32) for number, length in enumerate(lengths)]
    seen = []
    for indexes, ids, sizes in scoring_batches(rows, max_tokens=256):
        assert ids.shape[1].bit_count() == 1
        assert ids.size <= 256 or ids.shape[1] == 1
        assert sizes.min() >= 1
        for column, index in enumerate(indexes):
            assert ids[: sizes[column], column].tolist() == rows[index].tolist()
            assert (ids[sizes[column] :, column] == PAD).all()
        seen += indexes.tolist()
    assert sorted(seen) == list(range(len(rows)))
