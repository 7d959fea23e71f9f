import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from marked import MISTAKES, sentences
from padless.cli import app
from padless.cli.command import run_app
from padless.studies.baseline import Baseline
from toy import WORDS, Toy, reviews

RELEASED = {
    "bart": "fairseq_bart/release_0_2/run",
    "bart_pairs": "fairseq_bart/release_0_2/tuned",
    "released": "hf_trainer/release_0_2/multi",
}
MARKUP = '<img src=x onerror="document.title=1"></p><script>alert(1)</script> {{ 7*7 }} &amp;'


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A finished run of each kind, by name, and one that was interrupted."""
    root = tmp_path_factory.mktemp("runs")
    random = np.random.default_rng(0)
    picks = [random.permutation(WORDS)[:5].tolist() for _ in range(200)]

    def train(name, data, **settings):
        Toy(out=root / name).train(data, **settings)

    train("plain", reviews(), valid=reviews(40, seed=1), epochs=4)
    train("slow", reviews(), valid=reviews(40, seed=1), epochs=2, lr=0.002, batch_size=8)
    train("unscored", reviews(), valid="none")
    train("tested", reviews(), valid=reviews(40, 1), test=reviews()[:10] + reviews(30, 2))
    train("test_only", reviews(), valid="none", test=reviews(30, 2))
    tags = [{"text": " ".join(p), "label": sorted({*p} & {*WORDS[2:6]})} for p in picks]
    train("multi", tags, task="multi-label")
    train("regression", [(" ".join(p), sum(map(len, p)) / 3.1) for p in picks], task="regression")
    pairs = [("a review", text, label) for text, label in reviews()]
    train("pairs", pairs, valid=[*pairs[:9], ("lovely", "one more lovely", "bad")])
    signals = [(f"intent {at}", f"word{at}") for at in range(40)]
    for name, epochs in (("many", 2), ("many_briefly", 1)):
        train(name, reviews(400, signals=signals), valid=reviews(120, 1, signals), epochs=epochs)
    signals = [("<b>差评</b>", "awful"), ("好评", "lovely")]
    wrong = [
        (f"{text} lovely lovely", "<b>差评</b>") for text in (MARKUP, "酒店很差\x1b[0m", "x" * 5000)
    ]
    train("<i>中文", reviews(signals=signals), valid=reviews(30, 1, signals) + wrong)

    Baseline(out=root / "entities").train(sentences(), valid="none", test=MISTAKES)

    def rewritten(name, source, change):
        shutil.copytree(root / source, root / name)
        (root / name / "report.html").unlink()
        record = json.loads((root / name / "run.json").read_text(encoding="utf-8"))
        (root / name / "run.json").write_text(json.dumps(record | change(record)))

    rewritten("interrupted", "plain", lambda _: {"status": "interrupted", "results": None})
    for name, released in RELEASED.items():
        shutil.copytree(Path(__file__).parents[2] / released, root / name)
    return {path.name: path for path in root.iterdir()}


@pytest.fixture
def report(capsys):
    """Run `padless report`, and return its exit status, output and messages."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            run_app(app, ["report", *map(str, arguments)])
        return ended.value.code, *capsys.readouterr()

    return run
