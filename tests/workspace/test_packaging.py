import csv
import email
import zipfile
from collections import Counter

import pytest

import padless
from padless.demo import demo_path
from pins import ROOT

PACKAGES = ["padless", "hf_trainer", "ms_lstm", "fairseq_bart"]


@pytest.fixture(scope="module")
def wheels(tmp_path_factory, uv, run):
    folder = tmp_path_factory.mktemp("dist")
    run(uv, "build", "--all-packages", "--wheel", "--out-dir", folder)
    return {path.name.split("-")[0]: zipfile.Path(path) for path in folder.glob("*.whl")}


def test_only_the_four_packages_are_built(wheels):
    assert sorted(wheels) == sorted(PACKAGES)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_wheel_has_the_version_the_licence_and_every_source_file(wheels, package):
    info = wheels[package] / f"{package}-{padless.__version__}.dist-info"
    metadata = email.message_from_bytes((info / "METADATA").read_bytes())
    assert metadata["License-Expression"] == "Apache-2.0"
    assert (info / "licenses/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()
    assert (wheels[package] / package / "py.typed").exists()

    (source,) = ROOT.glob(f"packages/*/src/{package}")
    for path in source.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            assert (wheels[package] / path.relative_to(source.parent).as_posix()).exists()


def test_the_demo_reviews_are_distinct_balanced_and_marked_as_model_written():
    with demo_path().open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t"))
    assert Counter(row["label"] for row in rows) == {"positive": 300, "negative": 300}
    assert len({row["text"].casefold() for row in rows}) == len(rows)
    assert "model-written and model-labelled" in demo_path().with_name("README.md").read_text()
