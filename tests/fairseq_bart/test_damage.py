"""A model and prepared text with each of their files damaged."""

import shutil
from pathlib import Path

import pytest

from damage import assert_damage_is_named
from fairseq_bart import cli as commands
from fairseq_bart.corpus.prepared import open_prepared
from padless import UserError

pytestmark = pytest.mark.slow
STORED = Path(__file__).parent / "release_0_2"


@pytest.fixture
def app():
    return commands.app


def test_each_damaged_file_of_a_model_is_named(command, tmp_path):
    model, asked = tmp_path / "model", ["--text", "In 1901", "--beams", 1, "--device", "cpu"]
    source, other = STORED / "tuned/best_model", STORED / "run/best_model"
    refused = assert_damage_is_named(source, other, model, command, ["generate", model, *asked])
    assert refused >= {"config.json", "model.safetensors", "tokenizer.json"}


def test_truncated_weights_are_named_without_checksums(command, tmp_path):
    model = shutil.copytree(STORED / "export", tmp_path / "model")
    weights = model / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    status, _, errors = command("generate", model, "--text", "In 1901", "--device", "cpu")
    assert status == 2 and f"{weights} is damaged" in errors


def test_each_damaged_file_of_prepared_text_is_named(prepared, tmp_path):
    def count(_, folder):
        try:
            text = open_prepared(folder)
            return 0, [len(text.samples(split, 48).bounds) for split in text.splits], ""
        except UserError as error:
            return 2, None, str(error)

    folder = tmp_path / "text"
    refused = assert_damage_is_named(
        prepared.folder, STORED / "prepared", folder, count, ["open", folder]
    )
    assert refused >= {"prepared.json", "dict.txt", "train.bin", "train.idx", "train.docs"}
