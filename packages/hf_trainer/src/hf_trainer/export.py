"""A model as ONNX, for any number of rows and any length, with all that it needs beside it."""

import logging
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_trainer.encoding import encode
from hf_trainer.onnx_model import GRAPH, INT8_MARK, load_onnx_scorer
from hf_trainer.scorer import load_network, load_scorer
from padless.classify.head import Head, Scores
from padless.classify.trials import trial_texts
from padless.devices.placement import Placement
from padless.errors import UserError
from padless.notices import note
from padless.runs.atomic import write_folder
from padless.runs.record import HEAD, find_model

# In a probability; for a regressor, in units of the spread of its answers.
_EXACT_MAX, _INT8_MEAN = 1e-3, 0.05


@dataclass(frozen=True)
class Export:
    out: Path
    rows: int
    """How many trial texts both models scored."""
    agreement: float | None
    """The share of them that got the same answer. None for a regressor."""
    max_difference: float
    mean_difference: float


def export_onnx(run: Path, out: Path | None, int8: bool, data: str | None = None) -> Export:
    """Nothing is left at `out` unless the written files agree with the source."""
    folder = find_model(run, "hf_trainer")
    head = Head.load(folder, "hf_trainer")
    if (folder / GRAPH).exists():
        raise UserError(f"{run} is an export already. Give the run that it came from.")
    name = "onnx-int8" if int8 else "onnx"
    out = out or (run / name if folder != run else run.resolve().with_name(name))
    _check_replaceable(out)
    texts, pairs = trial_texts(run, head.schema, data)
    source = load_scorer(folder, Placement("cpu", (0,), "fp32", "CPU"))
    with write_folder(out.resolve()) as draft:
        for file in folder.iterdir():
            if file.is_file() and ".safetensors" not in file.name:
                shutil.copyfile(file, draft / file.name)
        note("Writing the graph.")
        with _hushed():
            program = _trace(load_network(folder), source.tokenizer, head.schema.pairs)
            if int8:
                _quantise(program, draft / GRAPH)
            else:
                program.save(draft / GRAPH)
        note(f"Comparing it with the source on {len(texts)} texts.")
        found = load_onnx_scorer(draft).logits(texts, pairs)
        return _compare(Head.load(draft), source.logits(texts, pairs), found, out, int8)


class _Logits(torch.nn.Module):
    def __init__(self, network: Any, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, inputs: list[torch.Tensor]) -> Any:
        return self.network(**dict(zip(self.names, inputs, strict=True))).logits


def _trace(network: Any, tokenizer: Any, pairs: bool) -> Any:
    # Rows of different lengths, or the tracer would drop the mask.
    texts = ["a", "a b c d e f", "a b c"]
    batch = encode(tokenizer, texts, texts if pairs else None).batch(np.arange(len(texts)))
    names = sorted(batch, key=lambda name: name != "input_ids")
    network.set_attn_implementation("eager")  # plain products, which ONNX Runtime runs best
    try:
        return torch.onnx.export(
            _Logits(network, names).eval(),
            ([torch.from_numpy(batch[name]) for name in names],),
            input_names=names,
            output_names=["logits"],
            dynamic_shapes=[[{0: "batch", 1: "length"} for _ in names]],
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise UserError(
            f"torch cannot export {type(network).__name__} to ONNX. "
            "Serve the run itself, or train a BERT-style model."
        ) from error


def _quantise(program: Any, path: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    program.model.metadata_props[INT8_MARK] = "dynamic"
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        full = Path(scratch) / GRAPH
        program.save(full, external_data=True)
        # The exporter's notes on shapes contradict the quantiser's own inference.
        graph = onnx.load(full, load_external_data=False)
        del graph.graph.value_info[:]
        onnx.save(graph, full)
        quantize_dynamic(
            full,
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            # Seven bits: with eight, sums overflow on processors without VNNI.
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )


def _compare(head: Head, expected: Scores, found: Scores, out: Path, int8: bool) -> Export:
    agreement = None
    if head.schema.task == "regression":
        spread = max(float(expected.std()), 0.01 * float(np.abs(expected).mean()), 1e-6)
        gaps = np.abs(expected - found)[:, 0] / spread
    else:
        gaps = np.abs(head.probabilities(expected) - head.probabilities(found)).max(axis=1)
        same = (head.decide(expected) == head.decide(found)).reshape(len(found), -1)
        agreement = float(same.all(axis=1).mean())
    result = Export(out, len(found), agreement, float(gaps.max()), float(gaps.mean()))
    if not (result.mean_difference <= _INT8_MEAN if int8 else result.max_difference <= _EXACT_MAX):
        cure = "Export without --int8." if int8 else "Serve the run itself."
        raise UserError(f"The export was not kept. It {describe_agreement(result)} {cure}")
    return result


def describe_agreement(result: Export) -> str:
    gaps = f"by {result.mean_difference:.1e} on average and {result.max_difference:.1e} at most."
    if result.agreement is None:
        return f"differs from the source on {result.rows} texts, in standard deviations, {gaps}"
    return (
        f"gives the source's answer for {result.agreement:.1%} of {result.rows} texts; "
        f"probabilities differ {gaps}"
    )


def _check_replaceable(out: Path) -> None:
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        suffixes = {".json", ".onnx", ".data", ".md", ".txt", ".model"}
        ours = (out / GRAPH).is_file() and (out / HEAD).is_file()
        if not ours or any(file.suffix not in suffixes for file in out.iterdir()):
            raise UserError(f"{out} holds something other than an export. Choose a new --out.")


@contextmanager
def _hushed() -> Iterator[None]:
    """The exporter warns about optional packages and its own internals."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)
