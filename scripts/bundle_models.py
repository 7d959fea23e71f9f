"""Hub models for an offline bundle, laid out as a hub cache so that they still load by name."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import list_repo_files, snapshot_download


def needed_files(files: Sequence[str]) -> list[str]:
    """The configuration, the tokenizer and one copy of the weights. Many repos hold several."""
    top = [file for file in files if "/" not in file]
    weights = [file for file in top if file.endswith(".safetensors")]
    weights = weights or [file for file in top if Path(file).match("pytorch_model*.bin")]
    return [file for file in top if file.endswith((".json", ".txt", ".model"))] + weights


def copy_model(name: str, cache: Path) -> None:
    try:
        files = needed_files(list_repo_files(name))
        snapshot = Path(snapshot_download(name, allow_patterns=files))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        sys.exit(
            f"error: could not fetch the model {name!r}: {error}\n"
            "Check the name, HF_ENDPOINT and your proxy. A model in a folder needs only copying."
        )
    repo = cache / snapshot.parents[1].name
    if repo.exists():
        shutil.rmtree(repo)
    # Real files, since the cache's symbolic links do not survive a zip file or a USB stick.
    target = repo / "snapshots" / snapshot.name
    target.mkdir(parents=True)
    for file in files:
        shutil.copyfile(snapshot / file, target / file)
    (repo / "refs").mkdir()
    (repo / "refs" / "main").write_text(snapshot.name, encoding="utf-8")
