"""A model as ONNX, for any number of rows and any length, with all that it needs beside it."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_trainer.encoder import KIND, former_reader, load_network
from hf_trainer.encoding import encode
from hf_trainer.entities import tagger
from hf_trainer.export.packed import can_pack, save_packed
from hf_trainer.export.quantising import observe
from hf_trainer.export.traced import save_traced
from hf_trainer.pretrained import load_tokenizer
from padless.classify.exports import Export
from padless.classify.inputs import Inputs
from padless.devices.placement import CPU
from padless.errors import UserError
from padless.models.exporting import compare, require_replaceable, trial_inputs
from padless.models.head import Head
from padless.models.loading import KINDS, find_exportable, load_model
from padless.models.mix import Mix, inner_folders
from padless.models.onnx import GRAPH, has_tokenizer
from padless.notices import note, warn
from padless.runs.atomic import write_output
from padless.runs.model_files import CHECKSUMS, FAMILIARITY, write_checksums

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
    per_token, pairs = mix.kind == tagger.KIND, head.schema.pairs
    network, tokenizer = load_network(source, per_token), load_tokenizer(str(source))
    if former_reader(network, source):
        warn("This export has no familiarity. For that, train the model again.")
        (target / FAMILIARITY).unlink()
    if per_token:  # whose windows come without types
        tokenizer.model_input_names = ["input_ids"]
    own = (inputs if pairs else Inputs(inputs.texts))[:_LEVELLING_TEXTS]
    samples = (_batch(tokenizer, own[[row]]) for row in range(len(own)))
    channels = observe(network, samples) if int8 else None
    texts = ["a", "a b c d e f", "a b c"]
    example = _batch(tokenizer, Inputs(texts, texts if pairs else None))
    (save_packed if can_pack(network) else save_traced)(network, example, channels, target / GRAPH)


def _batch(tokenizer: Any, inputs: Inputs) -> dict[str, torch.Tensor]:
    """The graph's inputs, in their order."""
    batch = encode(tokenizer, inputs).batch(np.arange(len(inputs)))
    names = sorted(batch, key=lambda name: name != "input_ids")
    return {name: torch.from_numpy(batch[name]) for name in names}
