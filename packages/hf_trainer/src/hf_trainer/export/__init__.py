"""A model as ONNX, for any number of rows and any length, with all that it needs beside it."""

import logging
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_trainer.encoder import KIND, load_network, logits_and_vectors
from hf_trainer.encoding import encode
from hf_trainer.entities import tagger
from hf_trainer.model import output_layer
from hf_trainer.pretrained import load_tokenizer
from hf_trainer.quantising import level, save_quantised
from padless.classify.exports import Export
from padless.classify.inputs import Inputs
from padless.devices.placement import CPU
from padless.errors import UserError
from padless.models.exporting import compare, require_replaceable, trial_inputs
from padless.models.head import Head
from padless.models.loading import KINDS, find_exportable, load_model
from padless.models.mix import Mix, inner_folders
from padless.models.onnx import GRAPH, has_tokenizer
from padless.notices import note
from padless.runs.atomic import write_output
from padless.runs.model_files import CHECKSUMS, write_checksums

_EXACT_MAX, _INT8_MEAN = 1e-3, 0.05
_LEVELLING_TEXTS = 32


def export_onnx(
    run: Path, out: Path | None, int8: bool, data: str | None = None, overwrite: bool = False
) -> Export:
    """Write a model as ONNX. Nothing is left at `out` unless it agrees with the source."""
    folder, head = find_exportable(run, KIND, tagger.KIND)
    name = "onnx-int8" if int8 else "onnx"
    out = out or (run / name if folder != run else run.resolve().with_name(name))
    require_replaceable(out, overwrite)
    inputs = trial_inputs(run, head.schema, data)
    source = load_model(folder, CPU)
    with write_output(out.resolve()) as draft:
        for model in (folder, *inner_folders(folder)):
            _convert(model, draft / model.relative_to(folder), inputs, int8)
        for inner in inner_folders(draft)[::-1]:
            write_checksums(inner)
        note(f"Comparing it with the source on {len(inputs)} texts.")
        found = load_model(draft, CPU).scores(inputs).logits
        result = compare(head, source.scores(inputs).logits, Head.load(draft), found, out)
        if result.mean_difference <= _INT8_MEAN if int8 else result.max_difference <= _EXACT_MAX:
            write_checksums(draft)
            return result
        cure = "Export without --int8." if int8 else "Serve the run itself."
        raise UserError(f"The export was not kept. It {result.describe()} {cure}")


def _convert(source: Path, target: Path, inputs: Inputs, int8: bool) -> None:
    """Copy one model of a folder, without those inside it. An encoder becomes a graph."""
    target.mkdir(exist_ok=True)
    for file in source.iterdir():
        if file.is_file() and file.name != CHECKSUMS and ".safetensors" not in file.name:
            shutil.copyfile(file, target / file.name)
    head = Head.load(source)
    if (mix := Mix.of(source, head)).kind in KINDS:
        return
    kind = "onnx" if has_tokenizer(target) else "onnx-transformers"
    converted = (
        replace(head, kind=kind) if head.kind == mix.kind else mix.model_copy(update={"kind": kind})
    )
    converted.save(target)
    note("Writing the graph.")
    with _without_warnings():
        per_token = mix.kind == tagger.KIND
        network, tokenizer = load_network(source, per_token), load_tokenizer(str(source))
        if per_token:  # whose windows come without types
            tokenizer.model_input_names = ["input_ids"]
        if int8:
            own = inputs if head.schema.pairs else Inputs(inputs.texts)
            level(network, islice(_one_row_batches(tokenizer, own), _LEVELLING_TEXTS))
        program = _trace(network, tokenizer, head.schema.pairs)
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this machine
        if int8:
            save_quantised(program, target / GRAPH)
        else:
            program.save(target / GRAPH)


def _one_row_batches(tokenizer: Any, inputs: Inputs) -> Iterator[dict[str, Any]]:
    encoded = encode(tokenizer, inputs)
    for row in range(len(inputs)):
        yield {name: torch.from_numpy(ids) for name, ids in encoded.batch(np.array([row])).items()}


class _Outputs(torch.nn.Module):
    def __init__(self, network: Any, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, inputs: list[torch.Tensor]) -> Any:
        named = dict(zip(self.names, inputs, strict=True))
        return logits_and_vectors(self.network, named, output_layer(self.network))


def _trace(network: Any, tokenizer: Any, pairs: bool) -> Any:
    # Rows of different lengths, or the tracer would drop the mask.
    texts = ["a", "a b c d e f", "a b c"]
    batch = encode(tokenizer, Inputs(texts, texts if pairs else None)).batch(np.arange(len(texts)))
    names = sorted(batch, key=lambda name: name != "input_ids")
    network.set_attn_implementation("eager")  # plain products, which ONNX Runtime runs best
    # torch 2.6, which an older CANN needs, takes no names for axes.
    named = {0: "batch", 1: "length"}
    axes = named if torch.__version__ >= "2.8" else dict.fromkeys(named, torch.export.Dim.DYNAMIC)
    try:
        return torch.onnx.export(
            _Outputs(network, names).eval(),
            ([torch.from_numpy(batch[name]) for name in names],),
            input_names=names,
            output_names=["logits", "vectors"],
            dynamic_shapes=[[axes for _ in names]],
            dynamo=True,  # the default only from torch 2.9
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        if torch.__version__ < "2.8":
            raise UserError(
                f"torch {torch.__version__} cannot write this graph. Copy the run to a machine "
                "with a newer torch, which needs no NPU, and export it there."
            ) from error
        raise UserError(
            f"torch cannot export {type(network).__name__} to ONNX. "
            "Serve the run itself, or train a BERT-style model."
        ) from error


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Silence the exporter's warnings about optional packages and its internals."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)
