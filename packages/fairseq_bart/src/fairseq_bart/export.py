"""Write a BART as a transformers folder, and compare that with the fairseq model."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from fairseq_bart.corpus.vocabulary import BOS, EOS, PAD
from fairseq_bart.engine.bart import Bart
from fairseq_bart.engine.weights import Weights
from fairseq_bart.model.architecture import to_transformers


@dataclass(frozen=True)
class Search:
    """How a fine-tuned model generates. None of it is inherited from the model it started as."""

    beams: int
    longest_source: int
    longest_output: int


def save_for_transformers(weights: Weights, folder: Path, search: Search | None = None) -> None:
    """Write a transformers folder, without the seconds that importing transformers takes."""
    folder.mkdir(parents=True, exist_ok=True)
    architecture, size = weights.architecture, len(weights.vocabulary)
    tensors = {f"model.{name}": tensor.contiguous() for name, tensor in weights.tensors.items()}
    tensors["final_logits_bias"] = torch.zeros(1, size)
    # safetensors' own file writer reports a full disk as no OSError, and sets a private mode.
    (folder / "model.safetensors").write_bytes(save(tensors, metadata={"format": "pt"}))
    config = to_transformers(architecture, size)
    generation = {name: value for name, value in config.items() if name.endswith("_token_id")}
    generation |= {"forced_bos_token_id": BOS, "forced_eos_token_id": EOS}
    if search:
        generation |= {"num_beams": search.beams, "max_length": search.longest_output}
    for name, content in (("config", config), ("generation_config", generation)):
        (folder / f"{name}.json").write_text(json.dumps(content, indent=2), encoding="utf-8")
    longest = search.longest_source if search else architecture.max_position_embeddings
    weights.vocabulary.save_for_transformers(folder, longest, only_text=search is not None)


@torch.no_grad()
def largest_difference(bart: Bart, folder: Path) -> float:
    """The largest difference between the logits of `bart` and of transformers on `folder`."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    text = "The <mask> of the Union is strong, and 3 of its <mask> say so. 你好。"
    ids = bart.vocabulary.tokenizer.encode(text).ids
    if AutoTokenizer.from_pretrained(folder)(text)["input_ids"] != ids:
        raise RuntimeError("transformers' tokenizer gives other ids than fairseq's dictionary.")
    source = torch.tensor([ids[: bart.architecture.max_position_embeddings]])
    target = np.random.default_rng(0).choice(bart.vocabulary.ordinary, source.shape)
    previous = torch.cat([torch.tensor([[EOS, BOS]]), torch.from_numpy(target[:, 2:])], dim=1)
    ours = bart.model.eval()(source, source.ne(PAD).sum(1), previous)[0]
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, use_kernels=False).eval()
    return float((ours - model(input_ids=source, decoder_input_ids=previous).logits).abs().max())
