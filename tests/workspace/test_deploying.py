"""docs/deploying.md as it is printed, with a tiny encoder, each command in its own environment."""

import json
import subprocess

import httpx
import pytest
from pyarrow import parquet

from manual import commands
from toy import reviews

OLD, NEW = [("bad", "awful"), ("good", "lovely")], [("price", "cheap")]
STRANGER = "zebra violet anvil"


@pytest.mark.slow
def test_the_page_leads_to_a_server_without_torch(env_bin, run, tmp_path):
    files = {"messages": reviews(150, 0, OLD), "new": reviews(75, 1, NEW)}
    files["test"] = files["inbox"] = reviews(60, 2, OLD + NEW)
    for name, rows in files.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(map(",".join, [("text", "label"), *rows])))
    hf, core, encoder = env_bin("hf_trainer"), env_bin("padless"), tmp_path / "encoder"
    save = "import sys, tiny_encoders; tiny_encoders.save_tiny(sys.argv[1])"
    run(hf / "python", "-c", save, encoder, PYTHONPATH="tests")
    assert "No module named 'torch'" in run(core / "python", "-c", "import torch", status=1)

    printed = [
        run(hf / "hf-trainer", *words, *["--model", encoder] * (not step), cwd=tmp_path)
        for step, words in enumerate(commands("hf-trainer", "docs/deploying.md"))
    ]
    assert "of the classes that both models have" in printed[1]
    routed = parquet.read_table(tmp_path / "routed.parquet").to_pylist()
    assert sum(row["prediction"] == row["label"] for row in routed) > 45

    predict, evaluate, serve = commands("padless", "docs/deploying.md")
    run(core / "padless", *predict, cwd=tmp_path)
    assert len((tmp_path / "routed.csv").read_text().splitlines()) == 61
    scores = json.loads(run(core / "padless", *evaluate, "--json", cwd=tmp_path))
    assert scores["metrics"]["accuracy"] > 0.85
    command = [core / "padless", *serve, "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().strip(), trust_env=False) as client:
                usual = max(routed, key=lambda row: row["familiarity"])
                reply = client.post("/predict", json={"texts": [usual["text"], STRANGER]}).json()
                assert [one["prediction"] for one in reply["predictions"]] == [usual["label"], None]
                assert "padless_abstained_total 1.0" in client.get("/metrics").text
        finally:
            server.terminate()
