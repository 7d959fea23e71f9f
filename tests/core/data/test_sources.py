import io
import json
import os
import shutil
import tarfile
import threading
import zipfile

import datasets
import numpy as np
import pandas as pd
import pytest

from padless import UserError
from padless.data.options import ReadOptions
from padless.data.sources.opening import is_hub_name
from padless.data.splits import load_splits, read_for_evaluation
from padless.data.table import Request


def sizes(source, **given):
    splits = load_splits(source, ReadOptions(), valid_fraction=0, **given)
    return tuple(part and len(part) for part in (splits.train, splits.valid, splits.test))


@pytest.fixture
def tsv(english, moods):
    return ["text\tlabel", *map("\t".join, zip(english, moods, strict=True))]


@pytest.fixture
def glue(english):
    features = datasets.Features(
        sentence=datasets.Value("string"), label=datasets.ClassLabel(names=["unfit", "fit"])
    )
    labels = {"train": [0, 1] * 4, "validation": [1, 0], "test": [-1, -1]}
    return datasets.DatasetDict(
        {
            name: datasets.Dataset.from_dict({"sentence": english[: len(y)], "label": y}, features)
            for name, y in labels.items()
        }
    )


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.mark.parametrize("packing", [None, "gztar", "zip"])
def test_the_imdb_tree_as_it_is_downloaded(tmp_path, save, english, packing):
    for n, text in enumerate(english):
        save(f"x/aclImdb/{'train' if n < 8 else 'test'}/{('neg', 'pos')[n % 2]}/{n}_7.txt", text)
    strays = "README imdb.vocab imdbEr.txt train/unsup/0_0.txt train/urls_pos.txt test/urls_neg.txt"
    for name in [*strays.split(), "train/labeledBow.feat", "train/pos/.DS_Store"]:
        save(f"x/aclImdb/{name}", "not data")
    source = tmp_path / "x/aclImdb"
    if packing:
        source = shutil.make_archive(tmp_path / "imdb", packing, tmp_path / "x")
    splits = load_splits(source, ReadOptions(), valid="none")
    assert splits.schema.labels == ("neg", "pos")
    assert splits.train.texts == english[0:8:2] + english[1:8:2]
    assert splits.test.texts == english[8::2] + english[9::2]
    assert splits.warnings == ()


def test_a_folder_for_each_class_in_mixed_encodings(tmp_path, save, read, chinese):
    for n, text in enumerate(chinese):
        save(f"news/{('体育', 'train', '财经')[n % 3]}/{n}.txt", text, ("gbk", "utf-8")[n % 2])
    save("news/体育/photo.jpg", b"\xff\xd8")
    found = read(tmp_path / "news")
    assert (sorted(found.texts), found.counts) == (
        sorted(chinese),
        {"体育": 4, "train": 4, "财经": 4},
    )
    assert "photo.jpg" in found.warnings


@pytest.mark.parametrize("name", ["{}.txt", "polarity.{}"])
def test_a_file_for_each_class(tmp_path, save, read, english, name):
    save(name.format("neg"), english[:5])
    save(name.format("pos"), english[5:])
    found = read(tmp_path)
    assert (found.texts, found.counts) == (english, {"neg": 5, "pos": 7})


def test_a_zip_from_chinese_windows(save, read, chinese):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for n, text in enumerate(chinese):
            archive.writestr(f"{('AAAA', 'BBBB')[n % 2]}/{n}.txt", text)
        archive.writestr("__MACOSX/AAAA/._0.txt", "junk")
    content = buffer.getvalue().replace(b"AAAA", "好评".encode("gbk"))
    found = read(save("a.zip", content.replace(b"BBBB", "差评".encode("gbk"))))
    assert found.counts == {"好评": 6, "差评": 6}


def test_an_archive_writes_nothing_and_follows_no_link(tmp_path, save, read, tsv):
    outside = save("outside.tsv", tsv[:5])
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(save("inner.tsv", tsv), "train.tsv")
        archive.add(outside, "../escaped.tsv")
        link = tarfile.TarInfo("test.tsv")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
    assert sizes(tmp_path / "a.tar") == (12, None, None)
    assert not (tmp_path.parent / "escaped.tsv").exists()


@pytest.mark.parametrize(
    "names",
    [
        ["train.tsv", "dev.tsv", "test.tsv"],
        ["data/cnews.train.txt", "data/cnews.val.txt", "data/cnews.test.txt"],
        ["cooking.train", "cooking.valid", "cooking.test"],
        ["训练集.csv", "验证集.csv", "测试集.csv"],
        ["train/part.0", "dev/part.0", "test/part.0"],
    ],
)
def test_a_folder_brings_its_splits(tmp_path, save, tsv, names):
    for name, rows in zip(names, (12, 4, 2), strict=True):
        save(name, tsv[: rows + 1])
    for stray in ("README.md", "class.txt", "train.log", "sample_submission.csv"):
        save(stray, ["a", "b"])
    assert sizes(tmp_path) == (12, 4, 2)
    assert sizes(tmp_path, valid="none", test="none") == (12, None, None)
    assert sizes(tmp_path / names[0]) == (12, None, None)
    schema = load_splits(tmp_path, ReadOptions()).schema
    assert len(read_for_evaluation(tmp_path, Request(ReadOptions(), schema)).examples) == 2


def test_shards_are_joined_and_rival_files_are_not(tmp_path, save, tsv, refusal, capsys):
    save("a/train-00000-of-00002.tsv", tsv[:7])
    save(
        "a/train-00001-of-00002.tsv",
        ["\t".join(row.split("\t")[::-1]) for row in tsv[:1] + tsv[7:]],
    )
    save("a/dev_matched.tsv", tsv), save("a/dev_mismatched.tsv", tsv)
    assert sizes(tmp_path / "a") == (12, None, None)
    assert (
        "'dev_matched.tsv' and 'dev_mismatched.tsv'. Choose with --valid" in capsys.readouterr().err
    )
    save("b/train.csv", tsv), save("b/train.tsv", tsv)
    assert "'train.csv' and 'train.tsv'" in refusal(tmp_path / "b")


@pytest.mark.parametrize(
    "form", ["index\ttext|7\t{}", "text\tlabel|{}\t-1", "text\tlabel|{}\t", "text|{}"]
)
def test_an_unlabelled_test_split_is_explained(tmp_path, save, tsv, english, form):
    header, row = form.split("|")
    train, test = save("train.tsv", tsv), save("test.tsv", [header, *map(row.format, english)])
    splits = load_splits(tmp_path, ReadOptions())
    assert splits.test is None
    assert "test.tsv has no labels" in splits.warnings[0]
    with pytest.raises(UserError, match=r"test\.tsv has no (column of )?labels"):
        load_splits(train, ReadOptions(), test=test)


@pytest.mark.parametrize("form", ["memory", "disk", "parquet", "hub"])
def test_datasets_bring_their_splits_and_label_names(tmp_path, save, glue, offline, form):
    source = tmp_path / "glue"
    if form == "disk":
        glue.save_to_disk(source)
        save("glue/train/cache-1.arrow", (source / "test/data-00000-of-00001.arrow").read_bytes())
    elif form != "memory":
        for name, split in glue.items():
            split.to_parquet(source / f"cola/{name}-00000-of-00001.parquet")
        files = [{"split": name, "path": f"cola/{name}-*"} for name in glue]
        card = json.dumps({"configs": [{"config_name": "cola", "data_files": files}]})
        save("glue/README.md", ["---", card, "---"])
    source = {"memory": glue, "hub": f"{source}:cola"}.get(form, source)
    splits = load_splits(source, ReadOptions())
    assert (splits.schema.labels, splits.schema.positive_label) == (("fit", "unfit"), "fit")
    assert (splits.train.targets.tolist(), splits.valid.targets.tolist()) == ([1, 0] * 4, [0, 1])
    assert splits.test is None


def test_a_filtered_dataset_gives_only_its_own_rows(glue, read, english):
    assert read(glue["train"].select([5, 2])).texts == [english[5], english[2]]


def test_a_hub_out_of_reach_is_explained(refusal, offline):
    assert "HF_ENDPOINT" in refusal("nyu-mll/glue:mrpc")


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    assert all(map(is_hub_name, ["nyu-mll/glue:mrpc", "lansinuote/ChnSentiCorp"]))
    assert not any(map(is_hub_name, ["dta/train.csv", "data/reviews", "./a/b", "C:\\a", "reviews"]))


@pytest.mark.parametrize(
    "make",
    [
        lambda t, y: list(zip(t, y, strict=True)),
        lambda t, y: zip(t, np.array(y), strict=True),
        lambda t, y: [{"review": a, "mood": b} for a, b in zip(t, y, strict=True)],
        lambda t, y: {"text": t, "label": np.array(y)},
        lambda t, y: pd.DataFrame({"文本": t, "标签": pd.Categorical(y)}, index=range(12, 0, -1)),
        lambda t, y: pd.DataFrame(zip(y, t, strict=True)),
        lambda t, y: datasets.Dataset.from_dict({"text": t, "label": y}).with_format("numpy"),
    ],
)
def test_objects_in_memory(read, english, moods, make):
    found = read(make(english, moods))
    assert (found.texts, found.labels) == (english, moods)


def test_triples_are_pairs(read):
    found = read([("a", "b", 0.5), ("c", "d", 1.5)])
    assert (found.texts, found.pairs, found.labels) == (["a", "c"], ["b", "d"], [0.5, 1.5])


def test_a_dataframes_gaps_are_not_words(read):
    frame = pd.DataFrame({"text": ["nan", None, "b", "c"], "label": [0, 1, np.nan, 1]})
    found = read(frame)
    assert (found.texts, found.labels, found.skipped) == (["nan", "c"], ["0", "1"], 2)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path, read, tsv, english):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=("\n".join(tsv),)).start()
    assert read(tmp_path / "pipe").texts == english


def test_class_files_keep_the_dots_in_their_names(tmp_path, save, read, english):
    for at, name in enumerate(["comp.graphics", "comp.windows", "rec.autos", "license"]):
        save(f"{name}.txt", english[at::4])
    found = read(tmp_path)
    assert found.counts == {"comp.graphics": 3, "comp.windows": 3, "rec.autos": 3}
    assert "nothing is read from 'license.txt'" in found.warnings


@pytest.mark.parametrize("name", ["train_2.tsv", "more.tsv"])
def test_a_file_beside_the_splits_is_named(tmp_path, save, read, tsv, name):
    for file in ("train.tsv", "test.tsv", name):
        save(file, tsv)
    assert f"nothing is read from '{name}'" in read(tmp_path).warnings


def test_a_sheet_beside_the_splits_is_named(tmp_path, read, english, moods):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("train", "test", "new batch"):
            pd.DataFrame({"text": english, "label": moods}).to_excel(book, sheet_name=name)
    assert "nothing is read from 'new batch'" in read(tmp_path / "a.xlsx").warnings


def test_a_document_in_no_class_is_named(tmp_path, save, read, english, moods):
    for at, (text, mood) in enumerate(zip(english, moods, strict=True)):
        save(f"{mood}/{at}.txt", text)
    save("new.txt", "Not sorted yet")
    assert "1 file in no class: 'new.txt'" in read(tmp_path).warnings


def test_files_without_a_header_share_the_chosen_columns(save, english, moods):
    titles = [text[:16] for text in english]
    file = save("a.tsv", map("\t".join, zip(moods, titles, english, strict=True)))
    splits = load_splits(file, ReadOptions(text_column="2"), valid=file)
    assert splits.valid.texts == splits.train.texts == [title.strip() for title in titles]
    pairs = load_splits(file, ReadOptions(text_column="3", pair_column="2"), valid="none")
    assert read_for_evaluation(file, Request(ReadOptions(), pairs.schema)).examples.texts == english


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        ("{}_text.txt", "{}_labels.txt"),
        ("x_{}.txt", "y_{}.txt"),
        ("{}.txt", "{}.label"),
        ("{}/seq.in", "{}/label"),
    ],
)
def test_texts_and_labels_may_lie_in_two_files(tmp_path, save, english, moods, texts, labels):
    for split, rows in (("train", slice(8)), ("dev", slice(8, 12))):
        save(texts.format(split), [*english[rows], ""])
        save(labels.format(split), moods[rows])
    splits = load_splits(tmp_path, ReadOptions())
    assert (splits.train.texts, splits.valid.texts) == (english[:8], english[8:])
    assert splits.train.targets.tolist() == [1, 0] * 4


@pytest.mark.parametrize("names", [["0\tpos", "1\tneg"], ["neg,1", "pos,0"], ["pos", "neg"]])
def test_a_file_of_label_names_is_used(tmp_path, save, read, refusal, english, moods, names):
    save("texts.txt", english), save("labels.txt", [0, 1] * 6), save("mapping.txt", names)
    assert read(tmp_path).labels == moods
    save("texts.txt", english[1:])
    assert "has 11 lines, but" in refusal(tmp_path)
