"""A model with each of its files damaged."""

from pathlib import Path

import pytest

from damage import assert_damage_is_named

STORED = Path(__file__).parent / "release_0_2"


@pytest.mark.slow
def test_each_damaged_file_of_a_model_is_named(trained, command, tmp_path):
    model, asked = tmp_path / "model", ["--text", "a fine hotel", "--json", "--device", "cpu"]
    source, other = trained.run / "best_model", STORED / "run/best_model"
    refused = assert_damage_is_named(source, other, model, command, ["predict", model, *asked])
    assert refused >= {"model.ckpt", "model.json", "padless.json", "vocabulary.txt"}
