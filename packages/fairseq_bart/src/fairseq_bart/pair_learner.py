"""The learner of `finetune`, and its scores on generated text."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_bart.engine.bart import Bart
from fairseq_bart.evaluation import evaluate
from fairseq_bart.export import Search, save_for_transformers
from fairseq_bart.generation import Generator
from fairseq_bart.learner import BartLearner
from fairseq_bart.model.sources import ModelFiles
from fairseq_bart.pairs import scores
from fairseq_bart.pairs.reading import Pairs
from fairseq_bart.pairs.samples import PairSamples
from fairseq_bart.settings import FinetuneSettings
from padless.data.near_duplicates import skeleton
from padless.devices.placement import Placement
from padless.notices import progress
from padless.report import wording
from padless.runs.record import Findings
from padless.schedule import Schedule
from padless.tasks.base import Floats
from padless.tasks.comparing import MARGIN
from padless.training.job import Conclusion
from padless.training.learner import World

_SHOWN, _SHOWN_CHARACTERS = 5, 400


class PairLearner(BartLearner):
    def __init__(
        self,
        settings: FinetuneSettings,
        splits: Mapping[str, PairSamples],
        start: ModelFiles | None,
        schedule: Schedule,
        placement: Placement,
        world: World,
    ) -> None:
        super().__init__(
            settings, splits, start, schedule, placement, world, settings.label_smoothing
        )
        self.splits, self._searches = splits, settings.best_metric in scores.NAMES
        train, positions = splits["train"], self.bart.architecture.max_position_embeddings
        longest = min(train.longest_target * 5 // 4 + 8, positions)
        self._search = Search(settings.beams, train.max_length, longest)

    def validate(self) -> Mapping[str, float]:
        metrics = _losses(super().validate())
        if self._searches:
            pairs, world = self.splits["valid"].pairs, self._world
            mine = slice(world.rank, None, world.size)
            with tempfile.TemporaryDirectory() as folder:
                save_for_transformers(self.bart.weights(), Path(folder), self._search)
                outputs = Generator.open(Path(folder), self.bart.device)(pairs.sources[mine])
            tokenizer = scores.bleu_tokenizer(pairs.targets)
            sums = scores.row_statistics(outputs, pairs.targets[mine], tokenizer).sum(axis=0)
            metrics |= scores.scores_of(world.total(sums))
        return metrics

    def save_model(self, folder: Path) -> None:
        save_for_transformers(self.bart.weights(), folder, self._search)


def conclude_pairs(learner: PairLearner, folder: Path) -> Conclusion:
    """The saved model's scores beside those of copying, and some of its outputs."""
    bart, splits = learner.load_model(folder), learner.splits
    held = [name for name in ("valid", "test") if name in splits]
    if not held:
        return Conclusion(Findings())
    generator = Generator.open(folder, bart.device)
    trained = set(map(skeleton, splits["train"].pairs.sources))
    metrics: dict[str, Any] = {}
    details: dict[str, Any] = {}
    for name in held:
        began, pairs = time.perf_counter(), splits[name].pairs
        metrics[name], details[name], shown = score_pairs(bart, generator, splits[name], name)
        details[name]["seen"] = sum(skeleton(source) in trained for source in pairs.sources)
    copying = {split: details[split]["baseline"]["metrics"] for split in held}
    ours, theirs = metrics[name]["bleu"], copying[name]["bleu"]
    low, high = (end - theirs for end in details[name]["intervals"]["bleu"])
    how = "There are too few pairs to tell the model from"
    if low > 0 or high < 0:
        how = "The model beats" if low > 0 else "The model is worse than"
    elif max(-low, high) <= MARGIN:
        how = f"The model is within {100 * MARGIN:g} points of"
    verdict = f"{wording.split(name)} BLEU {ours:.3f} against {theirs:.3f}"
    comparison = f"{how} copying: {verdict}."
    found = Findings(metrics=metrics, baseline=copying, comparison=comparison, details=details)
    quotes = {"outputs": shown | {"split": name}}
    return Conclusion(found, time.perf_counter() - began, quotes)


def score_pairs(
    bart: Bart, generator: Generator, samples: PairSamples, title: str
) -> tuple[dict[str, float], dict[str, Any], dict[str, Any]]:
    """The metrics, the details for a report, and outputs to show."""
    pairs, losses = samples.pairs, _losses(evaluate(bart, samples, title))
    with progress(f"Generating: {title}", len(pairs)) as advance:
        outputs = generator(pairs.sources, advance=advance)
    tokenizer = scores.bleu_tokenizer(pairs.targets)
    ours, copied = (
        scores.row_statistics(texts, pairs.targets, tokenizer) for texts in (outputs, pairs.sources)
    )
    details = {
        "intervals": scores.intervals(ours),
        "baseline": {"metrics": scores.scores_of(copied.sum(axis=0))},
        "bleu_tokenizer": tokenizer,
    }
    metrics = losses | scores.scores_of(ours.sum(axis=0))
    return metrics, details, _shown(pairs, outputs, ours[:, scores.ROUGE])


def _losses(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: metrics[name] for name in ("loss", "perplexity")}


def _shown(pairs: Pairs, outputs: list[str], rouge: Floats) -> dict[str, Any]:
    def entry(row: int) -> dict[str, object]:
        texts = {"source": pairs.sources[row], "output": outputs[row], "target": pairs.targets[row]}
        cut = {
            name: text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS)
            for name, text in texts.items()
        }
        return cut | {"rouge_l": float(rouge[row]), "line": pairs.lines[row]}

    order = np.argsort(rouge, kind="stable")
    worst, rest = order[:_SHOWN], order[_SHOWN:]
    middles = [part[len(part) // 2] for part in np.array_split(rest, _SHOWN) if len(part)]
    found = {"worst": list(map(entry, worst)), "typical": list(map(entry, middles))}
    return {kind: entries for kind, entries in found.items() if entries}
