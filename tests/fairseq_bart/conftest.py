import contextlib
import gc
import io
import json
import random
from types import SimpleNamespace

import pytest

from fairseq_bart.cli import app
from fairseq_bart.corpus.prepare import Recipe, prepare
from padless.cli.command import run_app

SMALLEST = (
    "--encoder-embed-dim 32 --encoder-ffn-embed-dim 48 --decoder-ffn-embed-dim 40 "
    "--encoder-layers 1 --max-source-positions 64 --max-target-positions 64"
)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Prepared text goes to a folder of the tests' own. Downloaded models stay where they are."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def documents():
    """40 documents, each a list of sentences that begin with the document's number."""
    choose = random.Random(0).choice
    who = ["farmer", "senator", "engineer", "harbourmaster", "schoolteacher"]
    does = ["repaired", "described", "visited", "measured", "forgot"]
    what = ["old bridge", "northern railway", "public library", "quiet market", "annual budget"]
    return [
        [
            f"In {1900 + number} the {choose(who)} {choose(does)} the {choose(what)}{choose('..!')}"
            for _ in range(4 + number % 5)
        ]
        for number in range(40)
    ]


@pytest.fixture(scope="session")
def corpus(documents, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "years.txt"
    path.write_text("\n\n".join(map(" ".join, documents)) + "\n")
    return path


@pytest.fixture(scope="session")
def prepared(corpus, tmp_path_factory):
    recipe = Recipe({"train": corpus}, 360, held={"valid": 0.1, "test": 0.1})
    return prepare(recipe, tmp_path_factory.mktemp("prepared"))


@pytest.fixture(scope="session")
def cli():
    """Run `fairseq-bart` in this process. It must exit with `status`."""

    def run(*arguments, status=0):
        out, err, thresholds = io.StringIO(), io.StringIO(), gc.get_threshold()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as ended,
        ):
            run_app(app, list(map(str, arguments)))
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        assert ended.value.code == status, err.getvalue()
        parsed = json.loads(out.getvalue()) if "--json" in arguments and not status else None
        return SimpleNamespace(out=out.getvalue(), err=err.getvalue(), json=parsed)

    return run


@pytest.fixture(scope="session")
def quick():
    """Flags for a model that makes an update in milliseconds."""
    return ["--model", "tiny", "--fairseq", SMALLEST, "--max-length", "48", "--device", "cpu"]


@pytest.fixture(scope="session")
def trained(cli, prepared, quick, tmp_path_factory):
    run = tmp_path_factory.mktemp("trained") / "run"
    flags = ["--epochs", 12, "--batch-size", 8, "--lr", 0.01, "--mask", 0.4, "--json"]
    done = cli("train", prepared.folder, *quick, *flags, "--out", run)
    return SimpleNamespace(run=run, result=done.json, err=done.err)


@pytest.fixture
def stock(monkeypatch):
    """stock(text, bpe, folder) runs fairseq's real BPE script and fairseq-preprocess."""
    import fairseq_bart.engine  # noqa: F401  # isort: skip
    from fairseq.examples.roberta import multiprocessing_bpe_encoder
    from fairseq_cli import preprocess

    def call(main, *arguments):
        monkeypatch.setattr("sys.argv", ["stock", *map(str, arguments)])
        main()

    def binarize(text, bpe, folder, dictionary=None, keep_empty=False):
        if bpe:
            source, text = text, folder.with_suffix(".bpe")
            call(
                multiprocessing_bpe_encoder.main,
                *("--encoder-json", bpe / "encoder.json", "--vocab-bpe", bpe / "vocab.bpe"),
                *("--inputs", source, "--outputs", text, "--workers", 1),
                *(["--keep-empty"] if keep_empty else []),
            )
        given = ["--srcdict", dictionary] if dictionary else []
        call(preprocess.cli_main, "--only-source", "--trainpref", text, "--destdir", folder, *given)
        return folder

    return binarize
