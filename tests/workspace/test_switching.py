"""The siblings share the name `train`, and by default one environment too."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, permutations

import pytest

pytestmark = pytest.mark.slow

KEYWORD = {"hf_trainer": "encoder", "ms_lstm": "LSTM", "fairseq_bart": "BART"}
NUMPY = {"hf_trainer": "2", "ms_lstm": "1", "fairseq_bart": "2"}


def test_train_belongs_to_the_package_asked_for_after_any_other(checkout, uv, run):
    def owner_of_train(package):
        # Links, because a temporary folder on another disk would take a copy of torch.
        command = [uv, "run", "--link-mode", "symlink", "--package", package, "train", "--help"]
        heading = "\n".join(run(*command, cwd=checkout).splitlines()[:3])
        (owner,) = (name for name, word in KEYWORD.items() if word in heading)
        return owner

    hf, ms, bart = NUMPY
    order = [hf, ms, bart, hf, bart, ms, hf]
    assert set(pairwise(order)) == set(permutations(NUMPY, 2))
    for package in order:
        assert owner_of_train(package) == package
        (numpy,) = checkout.glob(".venv/**/site-packages/numpy-*.dist-info")
        assert numpy.name.startswith(f"numpy-{NUMPY[package]}.")

    # Once this fails, uv no longer needs `reinstall-package`.
    manifest = checkout / "pyproject.toml"
    manifest.write_text(re.sub("reinstall-package = .*", "", manifest.read_text()))
    assert owner_of_train(ms) == hf


def test_two_siblings_train_at_once_with_an_environment_each(env_bin, uv, run, tmp_path):
    models = {"hf_trainer": ["--model", "google/bert_uncased_L-2_H-128_A-2"], "ms_lstm": []}

    def train(package):
        command = [uv, "run", "--package", package, "train", *models[package], "--json"]
        command += ["--max-steps", "3", "--device", "cpu", "--out", tmp_path / package]
        return run(*command, UV_PROJECT_ENVIRONMENT=env_bin(package).parent, OMP_NUM_THREADS=1)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(train, models))

    assert [json.loads(result)["steps"] for result in results] == [3, 3]
    for package in models:
        assert json.loads((tmp_path / package / "run.json").read_text())["package"] == package
