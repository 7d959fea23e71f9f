"""The real SwanLab in local mode, read back from the files that its dashboard shows."""

import json
import sqlite3
from contextlib import closing

import pytest
import yaml

from ms_lstm import Classifier


def test_swanlab_gets_the_settings_losses_scores_and_times(topics, tiny, tmp_path):
    classifier = Classifier(**tiny, tracker="swanlab", tracker_mode="local", log_every=2)
    run = classifier.train(topics["train"], test=topics["test"], out=tmp_path / "run").run
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]

    (folder,) = (run / "swanlog").glob("run-*")
    config = yaml.safe_load((folder / "files" / "config.yaml").read_text())
    assert [config[key]["value"] for key in ("hidden_size", "num_layers", "lr")] == [8, 1, 0.03]

    with closing(sqlite3.connect(run / "swanlog" / "runs.swanlab")) as database:
        places = dict(database.execute("select name, folder from tag"))
    steps = {"train": [2, 4, 6, 8, 10, 12, 14], "valid": [7, 14], "test": [14]}
    for split, expected_steps in steps.items():
        for name in ["loss", "seconds"] + ["accuracy"] * (split != "train"):
            (file,) = (folder / "logs" / places[f"{split}/{name}"]).glob("*.log")
            points = [json.loads(line) for line in file.read_text().splitlines()]
            assert [point["index"] for point in points] == expected_steps
            expected = [line[name] for line in lines if line["split"] == split]
            assert [point["data"] for point in points] == pytest.approx(expected)
