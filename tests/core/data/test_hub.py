"""Hub data sets, with local folders in place of the hub's commits."""

import datasets
import pytest

from padless.data.options import ReadOptions
from padless.data.splits import load_splits
from padless.runs.record import read_record
from toy import Toy, reviews

OLD, NEW = "a" * 40, "b" * 40


def rows(count, seed):
    return datasets.Dataset.from_list([{"text": t, "label": y} for t, y in reviews(count, seed)])


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("out", [None, "run"])
def test_a_run_goes_on_with_the_commit_that_it_began_with(tmp_path, monkeypatch, out):
    load, newest = datasets.load_dataset_builder, OLD

    def from_folder(name, config, revision):
        builder = load(str(tmp_path / (revision or newest)))
        builder.hash = revision or newest
        return builder

    monkeypatch.setattr(datasets, "load_dataset_builder", from_folder)
    for seed, commit in enumerate((OLD, NEW)):
        rows(40, seed).to_parquet(tmp_path / commit / "train.parquet")
    first, newest = Toy(out=out, epochs=1).train("owner/reviews"), NEW
    assert Toy(out=out, epochs=1).train("owner/reviews") == first
    assert read_record(first.run).data_revisions == {"owner/reviews": OLD}
    again = Toy(out=out, epochs=1, overwrite=True).train("owner/reviews")
    assert read_record(again.run).data_revisions == {"owner/reviews": NEW}


def test_mnlis_matched_rows_validate():
    train = {"train": rows(40, 0)}
    mnli = train | {"validation_mismatched": rows(6, 1), "validation_matched": rows(8, 2)}
    assert len(load_splits(datasets.DatasetDict(mnli), ReadOptions()).valid) == 8


def test_a_data_set_with_a_script_gets_advice_that_leads_to_data(tmp_path, refusal):
    (tmp_path / "reviews").mkdir()
    (tmp_path / "reviews/reviews.py").write_text("raise SystemExit")
    assert "refs/convert/parquet" in refusal(f"{tmp_path / 'reviews'}:plain")
    for split, count in (("train", 20), ("validation", 6)):  # that branch's layout
        rows(count, count).to_parquet(tmp_path / f"copy/plain/{split}/0000.parquet")
    splits = load_splits(tmp_path / "copy/plain", ReadOptions())
    assert (len(splits.train), len(splits.valid)) == (20, 6)
