import json
import math
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import fairseq_bart
from fairseq_bart import learner, training
from fairseq_bart.corpus.options import NoiseOptions
from fairseq_bart.engine.bart import align_positions, build_bart, give_head_start, load_bart
from fairseq_bart.engine.options import parse_options
from fairseq_bart.engine.trainer import SteppedTrainer
from fairseq_bart.evaluation import sum_losses
from fairseq_bart.model.architecture import SIZES
from fairseq_bart.model.sources import find_source
from fairseq_bart.noise import noised_samples
from fairseq_bart.settings import Settings
from padless.config import load_settings


def weights(run):
    return load_file(run / "best_model/model.safetensors")


def logged(run, split="train"):
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["split"] == split]


@pytest.fixture
def train(cli, prepared, quick, tmp_path):
    """Three updates into a new folder. `fairseq` adds to the options that shrink the model."""

    def run(name, *flags, fairseq="", data=prepared.folder, status=0):
        base = [f"{word} {fairseq}" if "--encoder" in word else word for word in quick]
        flags = [*base, "--max-steps", 3, *flags, "--out", tmp_path / name]
        done = cli("train", data, *flags, status=status)
        return done.err if status else tmp_path / name

    return run


def test_a_run_learns_and_reports_nats(trained, prepared):
    valid, test = (trained.result["metrics"][split] for split in ("valid", "test"))
    uniform = math.log(len(prepared.vocabulary))
    assert max(valid["loss"], valid["masked_loss"], test["loss"]) < uniform / 3
    assert valid["perplexity"] == pytest.approx(math.exp(valid["loss"]))


def test_a_head_start_puts_the_word_frequencies_into_the_output_layer(prepared):
    samples = prepared.samples("train", 46)
    model = build_bart(parse_options(SIZES["tiny"]), prepared.vocabulary).model
    give_head_start(model, [samples[index][0] for index in range(len(samples))])
    scores = model.output_layer(model.decoder.layers[-1].final_layer_norm.bias).detach().numpy()
    counts = np.bincount(samples.ids, minlength=len(scores))
    assert np.ptp((scores - np.log1p(counts))[prepared.vocabulary.ordinary]) < 1e-4


def test_aligned_positions_make_the_decoder_attend_to_the_source_at_the_same_place(prepared):
    torch.manual_seed(0)
    model = build_bart(parse_options(SIZES["tiny"]), prepared.vocabulary).model.eval()
    source, written = torch.randint(4, 300, (2, 32, 40))

    def distance():
        attention = model(source, torch.full((32,), 40), written)[1]["attn"][0]
        return (attention.mean(0).argmax(1) - torch.arange(40)).abs().float().mean()

    assert distance() > 5
    align_positions(model)
    assert distance() < 0.5


def test_with_fairseqs_first_weights_the_loss_starts_at_chance(train, prepared):
    first = logged(train("plain", "--init", "fairseq"))[0]["loss"]
    assert first == pytest.approx(math.log(len(prepared.vocabulary)), abs=0.1)


def test_a_short_run_reads_its_source(trained, prepared):
    noised = noised_samples(prepared, "valid", NoiseOptions(), 48, 0)
    own = [noised.get(index) for index in range(len(noised))]
    other = [replace(a, source=b.source) for a, b in zip(own, own[::-1], strict=True)]
    bart = load_bart(find_source(str(trained.run)))
    assert sum_losses(bart, other)[0] > 1.05 * sum_losses(bart, own)[0]


def test_an_epoch_sees_every_token_once(trained, prepared):
    epoch = [line for line in logged(trained.run) if line["epoch"] == 1]
    text = sum(line["tokens"] - 2 * line["rows"] for line in epoch)
    assert text == prepared.splits["train"].tokens


def test_a_run_leaves_a_card_and_filled_samples(trained, corpus):
    samples = json.loads((trained.run / "quoted_rows.json").read_text())["samples"]
    assert len(samples) == 5
    for sample in samples:
        before, after = sample["source"].split("<mask>")
        assert sample["filled"].startswith(before.rstrip()) and sample["filled"].endswith(after)
        assert sample["target"] in corpus.read_text()
    assert "masked_loss" in (trained.run / "best_model/README.md").read_text()


def test_evaluate_repeats_the_runs_scores_after_a_move(cli, trained, prepared, tmp_path):
    moved = shutil.copytree(trained.run, tmp_path / "moved")
    for subset in ("valid", "test"):
        scored = cli("evaluate", moved, prepared.folder, "--subset", subset, "--json").json
        assert scored["metrics"] == pytest.approx(trained.result["metrics"][subset])


def test_evaluate_takes_raw_text_and_other_noise(cli, trained, corpus, prepared):
    scored = cli("evaluate", trained.run, corpus, "--mask", 0, "--json").json
    assert scored["tokens"] == sum(counts.tokens for counts in prepared.splits.values())
    assert scored["metrics"]["masked_loss"] is None and scored["metrics"]["loss"] < 2


def test_evaluate_reads_the_field_that_the_run_read(cli, quick, documents, tmp_path):
    records, run = tmp_path / "records.jsonl", tmp_path / "run"
    lines = [json.dumps({"title": parts[0], "text": " ".join(parts)}) for parts in documents]
    records.write_text("\n".join(lines))
    flags = ["--text-column", "title", "--vocab-size", 300, "--max-steps", 1]
    cli("train", records, *quick, *flags, "--out", run)
    remembered, titles, texts = (
        cli("evaluate", run, records, *field, "--json").json["tokens"]
        for field in ([], ["--text-column", "title"], ["--text-column", "text"])
    )
    assert remembered == titles < texts


def test_fill_keeps_the_text_and_writes_what_was_learned(cli, trained):
    text = "In 1901 the farmer visited the northern <mask>. In 1901 <mask> senator"
    found = cli("fill", trained.run, text, "--top", 3, "--json").json
    assert found["text"] == "In 1901 the farmer visited the northern railway. In 1901 the senator"
    assert found["candidates"][0]["spans"] == ["railway", "the"]
    scores = [candidate["log_probability"] for candidate in found["candidates"]]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    assert "has no <mask>" in cli("fill", trained.run, "Nothing to do", status=2).err
    assert "Shorten" in cli("fill", trained.run, "<mask>" + " a" * 99, status=2).err


@pytest.mark.parametrize("source", ["", "checkpoints"])
def test_training_continues_from_a_run_or_a_checkpoint(trained, corpus, tmp_path, source):
    model = max((trained.run / source).iterdir()) / "checkpoint.pt" if source else trained.run
    fairseq_bart.train(corpus, model=model, max_length=48, max_steps=1, out=tmp_path / "run")
    assert logged(tmp_path / "run")[0]["loss"] < 2


def test_a_model_refuses_text_in_another_vocabulary(cli, trained, corpus, tmp_path):
    cli("prepare", corpus, "--vocab-size", 420, "--out", tmp_path / "other")
    model = ["--model", trained.run, "--out", tmp_path / "run"]
    assert "another vocabulary" in cli("train", tmp_path / "other", *model, status=2).err
    assert "--vocab-size" in cli("train", corpus, *model, "--vocab-size", 300, status=2).err
    assert "64 positions" in cli("train", corpus, *model, "--max-length", 99, status=2).err


def test_the_fast_step_makes_the_updates_of_stock_fairseq(train):
    """Label smoothing of 0 selects fairseq's own padded forward pass and loss."""
    stock = "--criterion label_smoothed_cross_entropy --use-old-adam"
    runs = [
        train(name, "--dropout", 0, "--init", "fairseq", fairseq=f"--adam-eps 1e-12 {options}")
        for name, options in (("ours", ""), ("stock", stock))
    ]
    ours, theirs = ([line["loss"] for line in logged(run)] for run in runs)
    assert ours == pytest.approx(theirs, abs=1e-5) and ours[-1] < ours[0] - 0.05


@pytest.mark.parametrize("clip", [0, 0.01])
def test_clipping_is_fairseqs(train, monkeypatch, clip):
    def stock(trainer, limit, aggregate_norm_fn=None):
        return type(trainer.optimizer).clip_grad_norm(trainer.optimizer, limit)

    # A large epsilon makes an update follow its gradient's size, which Adam would hide.
    run = partial(train, fairseq="--adam-eps 1e-3")
    ours, other = (weights(run(f"at-{at}", "--clip", at)) for at in (clip, 0.1))
    monkeypatch.setattr(SteppedTrainer, "_clip", stock)
    torch.testing.assert_close(ours, weights(run("stock", "--clip", clip)))
    with pytest.raises(AssertionError, match="not close"):
        torch.testing.assert_close(ours, other)


def test_accumulation_makes_the_update_of_one_large_batch(train):
    large = train("large", "--dropout", 0, "--batch-size", 12)
    parts = train("parts", "--dropout", 0, "--batch-size", 4, "--grad-accum", 3)
    torch.testing.assert_close(weights(parts), weights(large), atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore:CUDA is not available")
def test_the_loss_scaling_of_fp16_leaves_the_updates_as_they_are(train, monkeypatch):
    """Only the scaler runs here: with no GPU, the arithmetic stays in fp32."""
    plain, own_options = weights(train("plain")), learner._own_options
    monkeypatch.setattr(learner, "_own_options", lambda *given: [*own_options(*given), "--amp"])
    monkeypatch.setattr(torch.cuda.amp, "GradScaler", partial(torch.amp.GradScaler, "cpu"))
    torch.testing.assert_close(weights(train("scaled")), plain)

    monkeypatch.setattr(
        SteppedTrainer, "_step_at_loss_scale", lambda t: type(t.optimizer).step(t.optimizer)
    )
    with pytest.raises(AssertionError, match="not close"):
        torch.testing.assert_close(weights(train("as-in-fairseq")), plain, atol=1e-4, rtol=0)


def test_the_example_configs_are_valid():
    examples = list((Path(__file__).parents[2] / "examples/fairseq_bart").glob("*.toml"))
    assert examples and all(load_settings(Settings, {}, path)[0].model for path in examples)


def test_options_pass_through_and_take_effect(train):
    plain = logged(train("plain"))[-1]["loss"]
    for name, options in enumerate(["--optimizer sgd", "--checkpoint-activations"]):
        assert logged(train(str(name), fairseq=options))[-1]["loss"] != plain
    deep = train("deep", fairseq="--decoder-layers 3")
    config = json.loads((deep / "best_model/config.json").read_text())
    assert (config["decoder_layers"], config["d_model"]) == (3, 32)
    mixed = logged(train("bf16", "--precision", "bf16"))[-1]["loss"]
    assert mixed != plain and mixed == pytest.approx(plain, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-tokens 100", "--max-tokens cannot be passed"),
        ("--mask 0.5", "--mask cannot be passed"),
        ("--no-such-option", "unrecognized"),
        ("--decoder-normalize-before", "cannot express"),
        ("--quant-noise-pq 0.1", "cannot express"),
        ("--encoder-attention-heads 5", "does not divide"),
        ("'", "quotation"),
    ],
)
def test_options_that_cannot_work_are_refused(train, tmp_path, options, message):
    assert message in train("run", fairseq=options, status=2)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("device", ["npu", "mps"])
def test_devices_that_fairseq_lacks_are_refused_by_name(cli, corpus, device):
    refusal = cli("train", corpus, "--device", device, status=2).err
    assert device in refusal and "fairseq" in refusal


def test_a_loss_of_nan_stops_the_run_and_leaves_no_crash_file(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Lower --lr" in train("run", "--lr", 1e30, status=2)
    assert not list(tmp_path.rglob("crash.pt")) and not (tmp_path / "run/best_model").exists()


@pytest.mark.parametrize("with_bpe", [True, False])
def test_a_folder_of_fairseq_preprocess_trains(
    cli, train, stock, corpus, prepared, tmp_path, with_bpe
):
    folder = stock(corpus, prepared.folder if with_bpe else None, tmp_path / "bin")
    bpe = ["--bpe", prepared.folder] if with_bpe else []
    run = train("run", "--valid", corpus, *bpe, data=folder)
    assert logged(run, "valid")[0]["loss"] < logged(run)[0]["loss"]
    assert (run / "best_model/merges.txt").exists() == with_bpe
    # `export` checks transformers' tokenizer and logits against fairseq's.
    cli("export", max((run / "checkpoints").iterdir()), "--out", tmp_path / "exported")
    assert cli("fill", run, "In 1901 the <mask> visited").out.startswith("In 1901 the")


def test_a_config_file_names_the_corpus_and_flags_beat_it(cli, corpus, quick, tmp_path):
    config = tmp_path / "bart.json"
    config.write_text(json.dumps({"data": str(corpus), "vocab_size": 300, "max_steps": 9}))
    flags = ["--config", config, "--max-steps", 1, "--valid", "none", "--out", tmp_path / "run"]
    done = cli("train", *quick, *flags, "--json").json
    assert (done["steps"], done["metrics"]) == (1, {})


def test_with_no_corpus_the_demo_runs_and_says_so(cli, tmp_path):
    done = cli("train", "--max-steps", 1, "--out", tmp_path / "run")
    assert "demo" in done.err and "fairseq-bart fill" in done.out
    assert len(weights(tmp_path / "run")["model.shared.weight"]) == training.DEMO_VOCABULARY


def test_with_no_model_the_size_follows_the_device(cli, prepared, tmp_path):
    flags = ["--max-steps", 1, "--batch-size", 1, "--device", "cpu", "--out", tmp_path / "run"]
    assert "model: small" in cli("train", prepared.folder, *flags).err


@pytest.mark.parametrize("verb", ["--help", "prepare {corpus} --vocab-size 300", "noise {folder}"])
def test_the_data_verbs_do_not_import_torch(corpus, prepared, verb):
    words = [word.format(corpus=corpus, folder=prepared.folder) for word in verb.split()]
    command = [sys.executable, "-X", "importtime", "-m", "fairseq_bart", *words]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "cyclopts" in imports and " torch\n" not in imports


def test_layerdrop_leaves_a_model_that_loads(train):
    run = train("run", fairseq="--encoder-layerdrop 0.9")
    assert json.loads((run / "run.json").read_text())["status"] == "finished"


def test_a_split_flag_says_that_it_cannot_change_a_prepared_folder(cli, prepared, quick, tmp_path):
    flags = [*quick, "--max-steps", 1, "--test-fraction", 0.2, "--out", tmp_path]
    assert "--test-fraction has no effect" in cli("train", prepared.folder, *flags).err


def test_a_run_may_be_named_like_its_size(cli, prepared, quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = [*quick, "--max-steps", 1, "--out", "tiny"]
    cli("train", prepared.folder, *flags)
    assert "already finished" in cli("train", prepared.folder, *flags).err
