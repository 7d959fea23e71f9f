import gzip
import tracemalloc
import zipfile

import pytest

from ms_lstm.embeddings import read_vectors
from padless import UserError

GLOVE = 'the 0.1 0.2 0.3\n" 1 2 3\n# 4 5 6\nnan 7 8 9\n好 -1 -2 -3e-1\nunused 0 0 0\n'
WANTED = {"the", '"', "#", "nan", "好", "absent"}


def read(tmp_path, content, wanted=WANTED, size=None):
    path = tmp_path / "vectors.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_vectors(path, wanted, size)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "6 3\n" + GLOVE.replace("\n", " \n"),
        "\ufeff6 3\r\n" + GLOVE.replace("\n", "\r\n") + "\r\n",
        gzip.compress(GLOVE.encode()),
        GLOVE + ". . . 1 1 1\nno\xa0break 2 2 2\n  3 3 3\n",
    ],
    ids=["glove", "fasttext", "windows", "gzip", "words with spaces"],
)
def test_every_text_format_gives_the_same_wanted_vectors(tmp_path, content):
    found = read(tmp_path, content)
    assert found.size == 3
    assert set(found.vectors) == WANTED - {"absent"}
    assert found.vectors["好"] == pytest.approx([-1, -2, -0.3])
    assert found.fingerprint() == read(tmp_path, GLOVE).fingerprint()
    assert found.fingerprint() != read(tmp_path, GLOVE.replace("0.2", "0.25")).fingerprint()


def test_the_size_picks_a_file_inside_the_glove_archive(tmp_path, capsys):
    path = tmp_path / "glove.6B.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for size in (50, 100, 200, 300):
            archive.writestr(f"glove.6B.{size}d.txt", "the" + f" {size}" * size + "\n")
    assert read_vectors(path, WANTED).size == 100
    assert "glove.6B.100d.txt (change with --embedding-size)" in capsys.readouterr().err
    assert read_vectors(path, WANTED, 300).vectors["the"].tolist() == [300] * 300
    with pytest.raises(UserError, match="50, 100, 200, 300"):
        read_vectors(path, WANTED, 64)


def test_a_cased_word_serves_only_where_the_lower_case_one_is_missing(tmp_path):
    found = read(tmp_path, "The 1\nthe 2\nTHE 3\nParis 4\nPARIS 5\n", {"the", "paris"})
    assert {word: vector[0] for word, vector in found.vectors.items()} == {"the": 2, "paris": 4}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("the 1 2 3\nunused 1 2\n", "line 2: found 2 numbers"),
        ("the 1 2 3\n\nunused 1 2 3 4\n", "line 3: found 4 numbers"),
        ("2 3\nthe 1 2\n", "line 2: found 2 numbers"),
        ("a 1 2\nthe 1 x\n", "line 2: a value is not a number"),
        ("a 1 2\nthe 1 nan\n", "line 2: a value is infinite or NaN"),
        ("text,label\nfine,1\n", "line 1: found no numbers"),
        (b"1 2\nthe \x00\x00\x80?\x00\x00\x00@\n", "binary file"),
        ("", "holds no word vectors"),
        (gzip.compress(GLOVE.encode())[:-12], "download it again"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_missing_file_and_a_wrong_size_are_refused(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        read_vectors(tmp_path / "absent.txt", WANTED)
    with pytest.raises(UserError, match="size 3, but --embedding-size is 50"):
        read(tmp_path, GLOVE, size=50)


def test_a_file_is_streamed(tmp_path):
    path = tmp_path / "large.txt"
    path.write_text("".join(f"word{number}{' 0.12345' * 50}\n" for number in range(10_000)))
    tracemalloc.start()
    found = read_vectors(path, {"word9999"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(found.vectors) == ["word9999"]
    assert peak < path.stat().st_size / 20
