"""A run and an export with each of their files damaged."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from damage import assert_damage_is_named
from padless.runs.model_files import write_checksums

pytestmark = pytest.mark.slow
STORED = Path(__file__).parent / "release_0_2"


def test_each_damaged_file_of_a_model_is_named(trained, command, tmp_path):
    model, asked = tmp_path / "model", ["--text", "a lovely film", "--json", "--device", "cpu"]
    source, other = trained.run / "best_model", STORED / "multi/best_model"
    refused = assert_damage_is_named(source, other, model, command, ["predict", model, *asked])
    assert refused >= {"config.json", "model.safetensors", "padless.json", "tokenizer.json"}


def test_each_damaged_file_of_an_export_is_named(command, tmp_path):
    model, asked = tmp_path / "onnx", ["--text", "a lovely film", "--json"]
    write_checksums(source := shutil.copytree(STORED / "onnx", tmp_path / "new"))
    other = STORED / "multi/best_model"
    refused = assert_damage_is_named(source, other, model, command, ["predict", model, *asked])
    assert refused >= {"model.onnx", "padless.json", "tokenizer.json", "tokenizer_config.json"}


@pytest.mark.parametrize("name", ["padless.json", "familiarity.npz"])
def test_a_file_of_another_shape_is_named_without_checksums(command, tmp_path, name):
    model = shutil.copytree(STORED / "onnx", tmp_path / "onnx")
    head = json.loads((model / "padless.json").read_bytes())
    if name == "padless.json":
        head["schema"]["labels"] += ["one more"]
        (model / name).write_text(json.dumps(head))
    else:
        np.savez(model / name, vectors=np.ones((4, 3)), reference=np.ones(9))
    status, _, errors = command("predict", model, "--text", "a lovely film")
    assert status == 2 and f"{model / name} is damaged" in errors
