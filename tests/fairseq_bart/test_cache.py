"""What lies on the disk: the cache of prepared text, and models that were cloned."""

import os
import time
from pathlib import Path

import pytest
from filelock import FileLock

from fairseq_bart.corpus.cache import LOCK, cache_folder


def test_the_cache_shows_its_size_and_prunes_only_its_unused_corpora(
    cli, corpus, tmp_path, monkeypatch
):
    def prepare(size):
        return cli("prepare", corpus, "--vocab-size", size, "--workers", 1, "--json")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert "holds 0 corpora" in cli("cache").out
    done = [prepare(size) for size in (300, 310, 320)]
    assert "The cache holds 3 corpora" in done[-1].err
    old, reused, busy = (Path(one.json["out"]) for one in done)
    size = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert cli("cache", "--json").json["bytes"] == size

    notes = cache_folder() / "notes"
    notes.mkdir()
    with FileLock(busy / LOCK):
        for folder in (old, reused, busy, notes):
            os.utime(folder, (time.time() - 40 * 86400,) * 2)
        prepare(310)
        assert "Removed 1 corpus" in cli("cache", "--prune", 30).out
    assert set(cache_folder().iterdir()) == {reused, busy, notes}
    assert len(cli("cache", "--prune", 0, "--json").json["removed"]) == 2
    assert list(cache_folder().iterdir()) == [notes]
    cli("cache", "--prune", -1, status=2)


@pytest.mark.parametrize("name", ["model.safetensors", "model.pt", "tokenizer.json", "dict.txt"])
def test_a_git_lfs_pointer_is_named(cli, tmp_path, name):
    if name in ("tokenizer.json", "dict.txt"):
        (tmp_path / "model.safetensors").touch()
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    assert f"{name} is only a Git LFS pointer" in cli("fill", tmp_path, "a <mask>", status=2).err
