"""The data that `train` uses when it is given none. See README.md in this folder."""

from pathlib import Path


def demo_path() -> Path:
    """Short English reviews as TSV: columns `text` and `label` (`positive` or `negative`)."""
    return Path(__file__).with_name("reviews.tsv")
