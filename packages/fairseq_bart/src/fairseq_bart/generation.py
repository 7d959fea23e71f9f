"""Write an output for each text. The search is transformers' own, on the saved model."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fairseq_bart.model.sources import ModelFiles, read_architecture
from fairseq_bart.settings import BEAMS
from padless.allocator import keep_freed_memory
from padless.batching import Indexes
from padless.devices.diagnosis import diagnosed
from padless.devices.placement import choose_placement
from padless.notices import warn
from padless.runs.formats import damaged
from padless.runs.model_files import naming_damage, require_all_weights

if TYPE_CHECKING:
    import torch

# In one batch: rows times beams, and those times the source's tokens.
_MOST_HYPOTHESES, _MOST_TOKENS = 128, 16_384


@dataclass
class Generator:
    model: Any
    tokenizer: Any
    cut: int = field(default=0, init=False)
    """How many texts so far were too long."""

    @classmethod
    def open(cls, folder: Path | str, device: "torch.device") -> "Generator":
        import torch
        from safetensors import SafetensorError
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        try:
            model, report = AutoModelForSeq2SeqLM.from_pretrained(
                folder, dtype=torch.float32, use_kernels=False, output_loading_info=True
            )
        except SafetensorError as error:
            raise damaged(Path(folder, "model.safetensors")) from error
        require_all_weights(Path(folder), report["missing_keys"])
        return cls(model.to(device).eval(), AutoTokenizer.from_pretrained(folder))

    @property
    def longest(self) -> int:
        """The most tokens that it reads of a text."""
        return int(min(self.tokenizer.model_max_length, self.model.config.max_position_embeddings))

    def __call__(
        self,
        texts: Sequence[str],
        beams: int | None = None,
        advance: Callable[[int], None] = lambda _: None,
    ) -> list[str]:
        """An output for each text, blank for a blank one. `advance` is told how many are done."""
        saved, limit = self.model.generation_config, self.longest
        beams, outputs, done = beams or saved.num_beams or BEAMS, [""] * len(texts), 0
        filled = [row for row, text in enumerate(texts) if text]
        if not filled:
            return outputs
        encoded = self.tokenizer([texts[row] for row in filled], truncation=True, max_length=limit)
        self.cut += sum(bool(text.overflowing) for text in encoded.encodings)
        lengths = np.array(list(map(len, encoded.input_ids)))
        for batch in _of_like_length(lengths, beams):
            ids = {"input_ids": [encoded.input_ids[at] for at in batch]}
            inputs = self.tokenizer.pad(ids, return_tensors="pt").to(self.model.device)
            # A model that was only pre-trained has no limit, and writes about as much as it reads.
            longest = saved.max_length or min(2 * int(lengths[batch].max()) + 8, limit)
            found = self.model.generate(**inputs, num_beams=beams, max_length=longest)
            decoded = self.tokenizer.batch_decode(found, skip_special_tokens=True)
            for at, output in zip(batch, decoded, strict=True):
                outputs[filled[at]] = output.strip()
            advance(done := done + len(batch))
        return outputs

    def warn_of_cuts(self) -> None:
        if self.cut:
            warn(f"{self.cut:,} of the texts were longer than the model reads, and were cut.")


@contextmanager
def open_generator(source: ModelFiles, device: str) -> Iterator[Generator]:
    placement = choose_placement(device, None, "fp32", "fairseq_bart")
    keep_freed_memory()
    with (
        naming_damage(source.weights.parent),
        diagnosed("fairseq_bart"),
        tempfile.TemporaryDirectory() as scratch,
    ):
        from fairseq_bart.model.device import select_device

        folder: Path | str = source.name if source.revision else source.weights.parent
        order = source.vocabulary.stored_ids
        # BERT's own tokenizer would put a space after each Chinese character.
        if source.dictionary or order != tuple(sorted(order)):
            from fairseq_bart.engine.weights import load_weights
            from fairseq_bart.export import save_for_transformers

            save_for_transformers(load_weights(source), folder := Path(scratch))
        else:
            read_architecture(source)  # it refuses other kinds of model
        yield Generator.open(folder, select_device(placement))


def _of_like_length(lengths: Indexes, beams: int) -> Iterator[list[int]]:
    """Batch rows of like length, the longest first, so that a lack of memory shows at once."""
    order, start = np.argsort(-lengths, kind="stable").tolist(), 0
    while start < len(order):
        size = max(1, min(_MOST_HYPOTHESES, _MOST_TOKENS // lengths[order[start]]) // beams)
        yield order[start : start + size]
        start += size
