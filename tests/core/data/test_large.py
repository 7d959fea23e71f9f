"""Data that is small on disk, and would be large in memory."""

import hashlib
import pickle
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import xlsxwriter

from padless.cli.inspect import inspect
from padless.data import limits
from padless.data.formats import sheets
from padless.data.options import ReadOptions
from padless.data.splits import load_splits


def tagged(rows, labels):
    tags = np.random.default_rng(0).integers(labels, size=(rows, 3))
    return [(f"this is text {n}", [f"t{at}" for at in row[: n % 4]]) for n, row in enumerate(tags)]


@pytest.mark.slow
def test_multi_label_memory_follows_the_labels_present(capsys):
    inspect(tagged(50, 5), json=True)  # for its imports
    rows = tagged(8_000, 4_000)
    tracemalloc.start()
    inspect(rows, json=True)
    splits = load_splits(rows, ReadOptions())
    splits.train.fingerprint()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) * len(splits.schema.labels) * 4 / 3  # a third of one dense copy


def test_sparse_targets_agree_with_dense_ones(monkeypatch):
    monkeypatch.setattr("padless.data.examples._HASHED_CELLS", 100)
    splits = load_splits(tagged(200, 30), ReadOptions())
    rows, task = pickle.loads(pickle.dumps(splits.train)), splits.schema.task_type
    targets = rows.targets
    assert (type(targets), targets.dtype, targets.shape) == (np.ndarray, np.float32, (180, 30))
    whole = rows.keys().astype("<u8").tobytes() + targets.astype("<f8").tobytes()
    assert rows.fingerprint() == replace(rows).fingerprint() == hashlib.sha256(whole).hexdigest()
    present = (targets > 0)[:, np.argsort(targets.sum(axis=0), kind="stable")]
    strata = np.where(present.any(axis=1), present.argmax(axis=1), 30)
    for form in (targets, rows.compact_targets):
        assert task.strata(form).tolist() == strata.tolist()
        assert task.label_counts(form).tolist() == targets.sum(axis=0).tolist()


@pytest.mark.parametrize(("length", "fits"), [(30_000, False), (30, True)])
def test_a_shared_string_counts_for_each_cell(tmp_path, monkeypatch, read, refusal, length, fits):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1_000_000)
    monkeypatch.setattr(sheets, "_BLOCK_BYTES", 1000)
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "y " * 15_000, *["x " * (length // 2)] * 99])
        sheet.write_column(0, 1, ["label", *["good", "bad"] * 50])
    if fits:
        assert len(read(tmp_path / "a.xlsx").texts) == 100
    else:
        assert "unpacks to more than 1,000,000 bytes" in refusal(tmp_path / "a.xlsx")


@pytest.mark.parametrize("first", ["A1", "CV1000000"])
@pytest.mark.parametrize("stated", [True, False])
def test_a_sheet_has_one_limit_on_cells(tmp_path, refusal, first, stated):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(first, "text"), sheet.write("CW1000000", "x")
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx") as old,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<dimension", b"<unknown"))
    message = refusal(tmp_path / ("a.xlsx" if stated else "b.xlsx"))
    assert "at most 100,000,000 cells" in message and "password" not in message
