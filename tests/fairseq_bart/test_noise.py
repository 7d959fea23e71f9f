import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_bart.corpus.options import CorpusOptions, NoiseOptions
from fairseq_bart.corpus.prepare import Recipe, prepare
from fairseq_bart.corpus.reading import split_sentences
from fairseq_bart.corpus.vocabulary import BOS, EOS, PAD
from fairseq_bart.noise import noised_samples

QUIET = {"mask": 0, "mask_random": 0, "permute_sentences": 0}


@pytest.fixture(scope="module")
def noised(prepared):
    """Some epochs of samples, with no noise but that named."""

    def make(data=prepared, respace=False, **options):
        samples = noised_samples(data, "train", NoiseOptions(**QUIET | options), 256, 1)
        with pytest.MonkeyPatch.context() as patch:
            if not respace:
                patch.setattr("fairseq_bart.noise.respaced", lambda ids, *_: ids)
            return [samples.get(at, epoch) for at in range(len(samples)) for epoch in range(8)]

    return make


@pytest.fixture(scope="module")
def mask(prepared):
    return prepared.vocabulary.mask


def masked_share(samples):
    return sum(s.masked.sum() for s in samples) / sum(len(s.target) - 2 for s in samples)


def count(samples, token):
    return sum(int((sample.source == token).sum()) for sample in samples)


def test_with_every_part_off_the_source_is_the_target(noised):
    assert all(np.array_equal(sample.source, sample.target) for sample in noised())


@pytest.mark.parametrize("unit", ["span-poisson", "word", "subword"])
@pytest.mark.parametrize("share", [0.15, 0.4, 1])
def test_the_share_asked_for_is_masked_and_the_rest_stays(noised, mask, unit, share):
    samples = noised(mask=share, mask_length=unit)
    assert masked_share(samples) == pytest.approx(share, abs=0.015)
    for sample in samples:
        assert np.array_equal(sample.source[sample.source != mask], sample.target[~sample.masked])


def test_only_subword_masking_cuts_words(noised, prepared):
    def cuts_a_word(sample):
        edges = np.flatnonzero(np.diff(sample.masked[1:-1])) + 2
        return not prepared.vocabulary.word_starts[sample.target[edges]].all()

    for unit in ("span-poisson", "word", "subword"):
        assert any(map(cuts_a_word, noised(mask=0.3, mask_length=unit))) == (unit == "subword")


@pytest.mark.parametrize("mean", [1, 3])
def test_spans_have_the_poisson_mean(noised, prepared, mask, mean):
    samples = noised(mask=0.5, poisson_lambda=mean)
    words = sum(prepared.vocabulary.word_starts[s.target[s.masked]].sum() for s in samples)
    assert words / count(samples, mask) == pytest.approx(mean, rel=0.1)


def test_replace_length_decides_what_a_span_leaves(noised, mask):
    assert count(noised(mask=0.3, replace_length=0), mask) == 0
    for sample in noised(mask=0.3, mask_length="word", replace_length=-1):
        assert np.array_equal(sample.source == mask, sample.masked)


def test_random_tokens_take_the_place_of_some_masks(noised, mask):
    samples = noised(mask=0.5, mask_length="subword", mask_random=0.25)
    assert count(samples, mask) / sum(s.masked.sum() for s in samples) == pytest.approx(0.75, 0.03)
    assert min(sample.source[1:-1].min() for sample in samples) > 3


@pytest.mark.parametrize("stored_as_sentences", [True, False])
def test_sentences_are_shuffled_whole(noised, prepared, corpus, stored_as_sentences):
    data = prepared
    if not stored_as_sentences:
        data = prepare(Recipe({"train": corpus}, data.vocabulary, CorpusOptions(split="lines")))

    def sentences(ids):
        text = data.vocabulary.decode(ids).replace("\n", "").replace("In ", " In ")
        return [sentence.strip() for sentence in split_sentences(text)]

    def moved(share):
        pairs = [
            (sentences(s.source), sentences(s.target))
            for s in noised(data, permute_sentences=share)
        ]
        assert all(sorted(after) == sorted(before) for after, before in pairs)
        return np.mean([a != b for pair in pairs for a, b in zip(*pair, strict=True)])

    assert 0.2 < moved(0.5) < 0.5 < 0.7 < moved(1)


def test_chinese_is_masked_by_characters_and_shuffled_by_sentences(noised, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text(
        "\n".join(f"{n}号晴。我们出门！他在家吗？" for n in range(20)), encoding="utf-8"
    )
    data = prepare(Recipe({"train": text}, 261))
    samples = noised(data, mask=0.3)
    assert masked_share(samples) == pytest.approx(0.3, abs=0.03)
    assert not any("\ufffd" in data.vocabulary.decode(sample.source) for sample in samples)
    starts = {data.vocabulary.decode(s.source)[0] for s in noised(data, permute_sentences=1)}
    assert {"我", "他"} <= starts and not starts & set("号晴们在")


def test_insertion_adds_masks_and_removes_nothing(noised, mask):
    samples = noised(insert=0.2)
    assert all(np.array_equal(s.source[s.source != mask], s.target) for s in samples)
    tokens = sum(len(sample.target) - 2 for sample in samples)
    assert count(samples, mask) / tokens == pytest.approx(0.2, abs=0.01)


def test_rotation_turns_a_share_of_the_samples(noised):
    samples = noised(rotate=0.5)
    assert np.mean([(s.source != s.target).any() for s in samples]) == pytest.approx(0.5, abs=0.1)
    for sample in samples:
        source, target = sample.source[1:-1], sample.target[1:-1]
        assert any(np.array_equal(np.roll(source, n), target) for n in range(len(source)))


def test_noise_follows_from_seed_epoch_and_index(prepared):
    samples = noised_samples(prepared, "train", NoiseOptions(), 128, seed=1)
    first = samples.get(3, 1).source.tolist()
    assert samples.get(3, 2).source.tolist() != first
    assert replace(samples, seed=2).get(3, 1).source.tolist() != first
    assert samples.get(3, 1).source.tolist() == first


def test_held_out_noise_does_not_depend_on_the_seed(prepared):
    one, two = (noised_samples(prepared, "valid", NoiseOptions(), 128, seed) for seed in (1, 2))
    assert one.get(0).source.tolist() == two.get(0).source.tolist()


SHARES = st.sampled_from([0, 0.3, 1])


@given(
    st.builds(
        NoiseOptions,
        mask=SHARES,
        insert=SHARES,
        rotate=SHARES,
        mask_random=SHARES,
        poisson_lambda=st.sampled_from([0.1, 3, 100]),
        replace_length=st.integers(-1, 1),
        mask_length=st.sampled_from(["span-poisson", "word", "subword"]),
    ),
    st.integers(4, 40),
)
@settings(max_examples=150, deadline=None)
def test_no_noise_outgrows_the_length_limit(prepared, options, max_length):
    samples = noised_samples(prepared, "train", options, max_length, 1)
    for sample in map(samples.get, range(10)):
        for ids in (sample.source, sample.target):
            assert len(ids) <= max_length and (ids[0], ids[-1]) == (BOS, EOS)
            assert not np.isin(ids[1:-1], [BOS, PAD, EOS]).any()


def test_the_verb_shows_samples_and_the_measured_share(cli, corpus):
    shown = cli("noise", corpus, "--vocab-size", 360, "--mask", 0.4, "--json").json
    assert shown["masked_share"] == pytest.approx(0.4, abs=0.03)
    assert len(shown["samples"]) == 3
    assert all(
        "<mask>" in s["after"] and s["before"] in corpus.read_text() for s in shown["samples"]
    )


@pytest.mark.parametrize("split", ["sentences", "lines"])
def test_spaces_do_not_show_where_a_shuffled_sentence_belongs(noised, documents, split, tmp_path):
    lines = ["\n".join([" ".join(document[:2]), " ".join(document[2:])]) for document in documents]
    (path := tmp_path / "a.txt").write_text("\n\n".join(lines))
    data = prepare(Recipe({"train": path}, 360, CorpusOptions(split=split)), tmp_path / "out")

    def gives_itself_away(sample):
        text = data.vocabulary.decode(sample.source)
        return bool(re.search(r"^ |\n |[.!]In", text))

    assert not any(map(gives_itself_away, noised(data, permute_sentences=1, respace=True)))
    assert any(map(gives_itself_away, noised(data, permute_sentences=1)))


def test_respacing_changes_nothing_but_spaces(noised, prepared):
    noise = {"mask": 0.3, "permute_sentences": 1, "insert": 0.1, "rotate": 0.5}
    respaced = [prepared.vocabulary.decode(s.source) for s in noised(respace=True, **noise)]
    plain = [prepared.vocabulary.decode(s.source) for s in noised(**noise)]
    assert plain != respaced
    assert [text.replace(" ", "") for text in plain] == [text.replace(" ", "") for text in respaced]
