"""Does `unpad` agree with the padded model on this device, and how much faster is it?

    uv run --package hf_trainer python benchmarks/hardware.py --device cuda

It needs no data or download: BERT has random weights, and the rows have lengths like reviews'.
It exits with 1 if the two disagree.
"""

import argparse
import copy
import statistics
import sys
import time

import numpy as np
import torch
import transformers

from hf_trainer import unpad
from hf_trainer.world import DTYPES, open_device
from padless.devices.placement import choose_placement


def make_batches(count, size, device):
    random = np.random.default_rng(0)
    for _ in range(count):
        lengths = torch.tensor(random.lognormal(4.3, 0.8, size).clip(4, 512).astype(int))
        mask = (torch.arange(int(lengths.max())) < lengths[:, None]).long()
        ids = torch.tensor(random.integers(100, 20000, mask.shape)) * mask
        batch = {"input_ids": ids, "attention_mask": mask, "labels": torch.arange(size) % 2}
        yield {name: values.to(device) for name, values in batch.items()}


def backward(model, batch, precision):
    mixed = precision != "fp32"
    with torch.autocast(model.device.type, DTYPES[precision] if mixed else None, mixed):
        output = model(**batch)
    model.zero_grad()
    scale = 1024 if precision == "fp16" else 1  # or small gradients vanish
    (output.loss * scale).backward()
    return output.logits.detach().float(), scale


def logits_and_gradient(model, batch, precision):
    logits, scale = backward(model.eval(), batch, precision)
    return logits.cpu(), torch.cat([w.grad.flatten() for w in model.parameters()]).cpu() / scale


def tokens_per_second(model, batches, precision):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=model.device.type != "npu")
    ticks = []
    for batch in [batches[0], *batches]:  # the first warms up
        logits, _ = backward(model.train(), batch, precision)
        optimizer.step()
        logits.cpu()  # waits for the device
        ticks.append(time.perf_counter())
    return sum(int(batch["attention_mask"].sum()) for batch in batches) / (ticks[-1] - ticks[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=["auto", *DTYPES])
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--steps", type=int, help="timed in a round: 2 on a CPU, else 50")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    placement = choose_placement(options.device, None, options.precision, "hf_trainer")
    device, precision = open_device(placement), placement.precision
    steps = options.steps or (2 if device.type == "cpu" else 50)
    batches = list(make_batches(steps, options.batch_size, device))
    torch.manual_seed(0)
    config = transformers.BertConfig(num_hidden_layers=options.layers)
    padded = transformers.BertForSequenceClassification(config).to(device)
    models = {"padded": padded, "unpadded": unpad(copy.deepcopy(padded))}

    # Half precision moves the padded model too, so both are held against it in fp32.
    exact, errors = logits_and_gradient(padded, batches[0], "fp32"), {}
    for name, model in models.items():
        found = logits_and_gradient(model, batches[0], precision)
        errors[name] = np.array(
            [float((a - b).norm() / b.norm()) for a, b in zip(found, exact, strict=True)]
        )
        logits, gradients = errors[name]
        print(f"{name}: relative error {logits:.1e} in logits, {gradients:.1e} in gradients")
    agrees = bool((errors["unpadded"] <= np.maximum(3 * errors["padded"], 1e-4)).all())
    print("They agree." if agrees else "They DISAGREE: use --padding longest on this device.")

    speeds = {name: [] for name in models}
    for _ in range(options.rounds):
        for name, model in models.items():
            speeds[name].append(tokens_per_second(model, batches, precision))
    middle = {name: statistics.median(values) for name, values in speeds.items()}
    for name, values in speeds.items():
        print(
            f"{name}: {middle[name]:,.0f} real tokens/s ({min(values):,.0f} to {max(values):,.0f})"
        )
    ratio = middle["unpadded"] / middle["padded"]
    print(f"{ratio:.2f} times as fast on {placement.name}, {precision}")
    sys.exit(0 if agrees else 1)


if __name__ == "__main__":
    main()
