"""Random tables in random dialects come back whole. Each seed is one table."""

import csv
import gzip
import io
import json
import random

import pytest
import xlsxwriter

from padless import UserError
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs

pytestmark = pytest.mark.slow

WORDS = {
    "ascii": ["the", "room", "was", "quiet", "never", "again", "null", "NA", "15", "text", "label"],
    "western": ["café", "naïve", "don’t", "über", "£20", "the", "room", "was", "très", "bien"],
    "chinese": ["房间", "很干净", "服务", "太慢了", "，", "价格", "公道", "。", "不推荐", "WiFi"],
    "any": ["😀", "Привет", "日本語です", "a\u2028b", "a\x85b", "fine", "really", "\\n", "C:\\x"],
}
ENCODINGS = {
    "ascii": ["ascii"],
    "western": ["cp1252", "utf-8"],
    "chinese": ["gbk", "gb18030", "utf-8", "utf-16", "utf-16-le"],
    "any": ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"],
}
MARKS = [",", ", ", ";", "|", '"', '""', "'", "\t", "\n", '",', ',"', "#", "="]
LABELS = [["0", "1"], ["neg", "pos"], ["NA", "None", "null"], ["-1", "0", "1"], ["a/b", "c d", "e"]]


def random_table(rng, script, marks):
    def text():
        parts = [rng.choice(WORDS[script]) for _ in range(rng.randint(7, 16))]
        for _ in range(rng.choice([0, 0, 1, 3])):
            at = rng.randrange(len(parts))
            mark = rng.choice(marks)
            parts[at] = rng.choice([mark + parts[at], parts[at] + mark])
        return ("" if script == "chinese" else " ").join(parts).strip()

    size, classes = rng.randint(12, 60), rng.choice(LABELS)
    labels = [classes[row % len(classes)] for row in range(size)]
    rng.shuffle(labels)
    columns = {"text": [text() for _ in labels], "label": labels}
    if rng.random() < 0.4:
        columns["id"] = [f"{1000 + 7 * row:06}" for row in range(size)]
    if rng.random() < 0.3:
        columns["date"] = [f"2024-03-{rng.randint(1, 9):02}" for _ in labels]
    return {name: columns[name] for name in rng.sample(list(columns), len(columns))}


def rows_of(table):
    return [list(row) for row in zip(*table.values(), strict=True)]


def delimited(rng, path):
    script = rng.choice(list(WORDS))
    delimiter, ending = rng.choice(",\t;|"), rng.choice(["\n", "\r\n"])
    raw = delimiter == "\t" and rng.random() < 0.5
    table = random_table(rng, script, [m for m in MARKS if not raw or m not in "\t\n"])
    if raw:
        # Nothing can tell these from quoting: they are what a CSV writer would write.
        table["text"] = [f"{t}." if t[0] == t[-1] == '"' else t for t in table["text"]]
    rows = rows_of(table)
    if rng.random() < 0.7:
        rows.insert(0, [rng.choice([str, str.upper, " {} ".format])(name) for name in table])
        if rng.random() < 0.3:
            padding = [""] * (len(table) - 1) * rng.randint(0, 1)
            rows[:0] = [["Survey of our guests", *padding], ["", *padding]]
    if rng.random() < 0.2:
        rows = [[*row, ""] for row in rows]
    buffer = io.StringIO()
    if raw:
        buffer.writelines("\t".join(row) + ending for row in rows)
    else:
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(buffer, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerows(
            rows
        )
    content = buffer.getvalue().encode(rng.choice(ENCODINGS[script]))
    path = path.with_suffix(rng.choice([".csv", ".tsv", ".txt"]))
    path.write_bytes(gzip.compress(content) if rng.random() < 0.2 else content)
    return path, table


def as_json(rng, path):
    table = random_table(rng, rng.choice(list(WORDS)), MARKS)
    records = [dict(zip(table, row, strict=True)) for row in rows_of(table)]
    dump = json.JSONEncoder(ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 2])).encode
    shapes = [
        "\n".join(map(dump, records)),
        dump(records),
        dump({"version": 1, "data": records}),
        dump(table),
        dump({"columns": list(table), "data": rows_of(table)}),
        dump({name: dict(enumerate(cells)) for name, cells in table.items()}),
    ]
    path = path.with_suffix(rng.choice([".json", ".jsonl"]))
    path.write_bytes(rng.choice(shapes).encode())
    return path, table


def workbook(rng, path):
    table = random_table(rng, rng.choice(list(WORDS)), MARKS)
    rows = [list(table)] * rng.randint(0, 1) + rows_of(table)
    top, left, path = rng.randint(0, 3), rng.randint(0, 2), path.with_suffix(".xlsx")
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False, "in_memory": True}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(top + at, left, row)
    return path, table


@pytest.mark.parametrize(
    ("write", "seeds"),
    [
        *((delimited, range(n, n + 100)) for n in (0, 100, 200)),
        (as_json, range(60)),
        (workbook, range(30)),
    ],
)
def test_a_random_table_is_read_back_whole(tmp_path, read, write, seeds):
    for seed in seeds:
        path, table = write(random.Random(seed), tmp_path / str(seed))
        found = read(path)
        assert (found.texts, found.labels) == (table["text"], table["label"]), seed
        assert (found.skipped, found.pairs) == (0, None), seed
        with open_inputs(path, ReadOptions(), found.schema) as inputs:
            texts = [text for chunk in inputs.chunks(7) for text in chunk.inputs.texts]
        assert list(filter(None, texts)) == table["text"], seed


@pytest.mark.parametrize("write", [delimited, as_json, workbook])
def test_damage_gives_rows_or_a_message_and_never_a_crash(tmp_path, read, write):
    outcomes = set()
    for seed in range(80):
        rng = random.Random(seed)
        path, _ = write(rng, tmp_path / str(seed))
        content = bytearray(path.read_bytes())
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(content) + 1)
            content[at : at + rng.choice([0, 1, 40, 10**6])] = rng.choice(
                [b"", b'"', b"\xff", b"\n"]
            )
        path.write_bytes(content)
        try:
            outcomes.add(bool(read(path).texts))
        except UserError as error:
            assert path.name in str(error), seed
            outcomes.add("refused")
    assert "refused" in outcomes
    assert False not in outcomes
