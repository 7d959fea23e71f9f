"""Is hf_trainer right on this device, and how much faster is it than transformers?

    uv run --package hf_trainer python benchmarks/hardware.py --device cuda

It checks that `unpad` agrees with the padded model, and then times a whole `train`, a resume and
`predict` beside `Trainer` and the pipeline. It needs no data or download: BERT-base has random
weights, and the rows are random characters with lengths like ChnSentiCorp's reviews. It exits
with 1 if the two models disagree, or if the resumed run does not repeat an update exactly.
"""

import argparse
import copy
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from encoders import run_job, spread

from hf_trainer import unpad
from hf_trainer.pretrained import quietly
from hf_trainer.world import DTYPES, open_device
from padless.devices.placement import choose_placement

CHARACTERS = [chr(0x4E00 + number) for number in range(20_902)]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# Of its vocabulary, about as many as a corpus of reviews uses.
IN_USE = 4000


def make_rows(count, seed):
    """A fifth of a row's characters come from a few that belong to its label."""
    random, rows = np.random.default_rng(seed), []
    for row, length in enumerate(random.lognormal(4.35, 0.75, count).clip(4, 510).astype(int)):
        plain, telling = random.integers(20, IN_USE, length), random.integers(0, 10, length)
        ids = np.where(random.random(length) < 0.2, telling + row % 2 * 10, plain)
        rows.append(("".join(CHARACTERS[index] for index in ids), ("bad", "good")[row % 2]))
    return rows


def make_model(layers):
    vocabulary = {token: index for index, token in enumerate(SPECIAL + CHARACTERS)}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(vocabulary), num_hidden_layers=layers)
    tokenizer = transformers.BertTokenizer(vocab=vocabulary, model_max_length=512)
    return transformers.BertForSequenceClassification(config), tokenizer


def logits_and_gradient(model, batch, precision):
    mixed = precision != "fp32"
    with torch.autocast(model.device.type, DTYPES[precision] if mixed else None, mixed):
        output = model.eval()(**batch)
    scale = 1024 if precision == "fp16" else 1  # or small gradients vanish
    grads = torch.autograd.grad(output.loss * scale, list(model.parameters()))
    return output.logits.detach().float(), torch.cat([grad.flatten() for grad in grads]) / scale


def check_agreement(padded, tokenizer, rows, device, precision):
    batch = dict(tokenizer([text for text, _ in rows], padding=True, return_tensors="pt"))
    batch["labels"] = torch.arange(len(rows)) % 2
    batch = {name: values.to(device) for name, values in batch.items()}
    models = {"padded": padded.to(device), "unpadded": unpad(copy.deepcopy(padded))}
    # Half precision moves the padded model too, so both are held against it in fp32.
    exact, errors = logits_and_gradient(padded, batch, "fp32"), {}
    for name, model in models.items():
        found = logits_and_gradient(model, batch, precision)
        errors[name] = np.array(
            [float((a - b).norm() / b.norm()) for a, b in zip(found, exact, strict=True)]
        )
        logits, gradients = errors[name]
        print(f"{name}: relative error {logits:.1e} in logits, {gradients:.1e} in gradients")
    agrees = bool((errors["unpadded"] <= np.maximum(3 * errors["padded"], 1e-4)).all())
    print("They agree." if agrees else "They DISAGREE: use --padding longest on this device.")
    return agrees


def print_table(rounds, tokens, texts):
    runs = [peer["runs"] | ours["runs"] for peer, ours in rounds]
    print("| | Real tokens/s | Padless is | With loading and saving, s | Padless is | Peak GB |")
    print("| --- " * 6 + "|")
    for name in runs[0]:
        updates, whole = (
            np.array([[run[who][key] for run in runs] for who in (name, "Padless")])
            for key in ("updates", "whole")
        )
        cells = [name, spread(tokens / updates[0], 0), spread(updates[0] / updates[1], 2)]
        cells += [spread(whole[0], 1), spread(whole[0] / whole[1], 2)]
        peak = runs[0][name].get("peak_gb")
        print("| " + " | ".join([*cells, f"{peak:.1f}" if peak else ""]) + " |")
    print()
    for side, name in enumerate(("pipeline", "predict")):
        results = [pair[side]["predict"] for pair in rounds]
        speeds = [texts / result["seconds"] for result in results]
        print(f"{name}: {spread(speeds, 1)} rows/s, accuracy {results[0]['accuracy']:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=["auto", *DTYPES])
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--steps", type=int, help="updates in a run: 2 on a CPU, else 600")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--out", type=Path, help="write the results as JSON")
    options = parser.parse_args()
    placement = choose_placement(options.device, None, options.precision, "hf_trainer")
    options.device, options.precision = placement.kind, placement.precision
    steps = options.steps or (2 if placement.kind == "cpu" else 600)
    if steps < 2:
        parser.error("--steps must be 2 or more, so that a run can be cut and resumed")
    train = make_rows(steps * options.batch_size, seed=0)
    test = make_rows(min(len(train), 2400), seed=1)
    tokens = sum(len(text) + 2 for text, _ in train)
    print(f"{placement.name}, {placement.precision}, torch {torch.__version__}")
    print(f"{steps} updates of {options.batch_size} rows, {tokens / len(train):.0f} tokens a row")

    with tempfile.TemporaryDirectory() as folder:
        model, tokenizer = make_model(options.layers)
        with quietly():
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        device, sample = open_device(placement), train[: options.batch_size]
        agrees = check_agreement(model, tokenizer, sample, device, placement.precision)
        del model
        if placement.kind in ("cuda", "npu"):
            torch.accelerator.empty_cache()
        job = {"model": folder, "train": train, "test": test, "steps": steps}
        job |= {"batch_size": options.batch_size, "script": "hardware_jobs.py"}
        rounds = [
            [run_job(options, kind=side, **job) for side in ("transformers", "padless")]
            for _ in range(options.rounds)
        ]
    if options.out:
        report = {"hardware": f"{placement.name}, {placement.precision}", "tokens": tokens}
        options.out.write_text(json.dumps(report | {"rounds": rounds}, indent=1) + "\n")
    print()
    print_table(rounds, tokens, len(test))
    exact = all(ours["resume"]["exact"] for _, ours in rounds)
    seconds = spread([ours["resume"]["seconds"] for _, ours in rounds], 1)
    print(
        f"resume: {seconds} s, and it {'repeats' if exact else 'DOES NOT repeat'} the lost update"
    )
    sys.exit(0 if agrees and exact else 1)


if __name__ == "__main__":
    main()
