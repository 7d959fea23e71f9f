from collections import Counter
from dataclasses import dataclass

import pytest

from padless import UserError
from padless.data.options import ReadOptions
from padless.data.schema import Schema
from padless.data.splits import load_splits

ENGLISH = [
    "The lamp gives a soft and even light",
    "One hinge came loose within a month",
    "Friendly driver, and a very clean car",
    "Stale bread, and nobody came to ask",
    "The map was right about every trail",
    "It drops the signal in each tunnel",
    "A short book that says what it means",
    "Three chapters in and nothing happens",
    "They refunded me the same afternoon",
    "The zip split on the first morning",
    "Sharp knives at a very fair price",
    "The paint came off on my hands",
]
CHINESE = [
    "台灯的光线很柔和，晚上看书不累",
    "用了一个月合页就松了",
    "司机很热情，车里也干净",
    "面包是隔夜的，没有人来过问",
    "地图上每条小路都标对了",
    "一进隧道就没有信号",
    "书不厚，道理讲得很清楚",
    "读了三章还没有进入正题",
    "当天下午就给我退了款",
    "第一天早上拉链就坏了",
    "刀很锋利，价格也公道",
    "油漆一摸就掉，满手都是",
]


@dataclass
class Read:
    texts: list
    pairs: list | None
    labels: list
    lines: list
    schema: Schema
    warnings: str
    skipped: int
    format: str

    @property
    def counts(self):
        return Counter(self.labels)


@pytest.fixture
def english():
    return list(ENGLISH)


@pytest.fixture
def chinese():
    return list(CHINESE)


@pytest.fixture
def moods():
    return ["pos", "neg"] * 6


@pytest.fixture
def save(tmp_path):
    """Write bytes, a text or a list of lines under a name, and return the path."""

    def save(name, content, encoding="utf-8"):
        if not isinstance(content, str | bytes):
            content = "".join(f"{line}\n" for line in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture(scope="session")
def read():
    """All of a source's training rows, with each label as the user would see it."""

    def read(source, **options):
        splits = load_splits(source, ReadOptions(**options), valid="none")
        train, schema = splits.train, splits.schema
        labels = train.targets.tolist()
        if schema.task == "single-label":
            labels = [schema.labels[index] for index in labels]
        elif schema.task == "multi-label":
            labels = [{n for n, on in zip(schema.labels, row, strict=True) if on} for row in labels]
        facts = "\n".join(splits.warnings), splits.skipped["train"], splits.formats["train"]
        return Read(train.texts, train.text_pairs, labels, train.lines.tolist(), schema, *facts)

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(source, **options):
        with pytest.raises(UserError) as caught:
            read(source, **options)
        return str(caught.value)

    return refusal
