"""Examine a run's best model: its scores, and a few filled-in samples for the report."""

import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fairseq_bart.corpus.vocabulary import BOS, EOS
from fairseq_bart.evaluation import evaluate
from fairseq_bart.fill import fill_ids
from fairseq_bart.learner import BartLearner
from fairseq_bart.model import Bart, set_weights
from fairseq_bart.noise import NoisedSamples
from fairseq_bart.sources import Source
from fairseq_bart.weights import load_weights
from padless.runs.checkpoints import State
from padless.training.fit import Conclusion

_SHOWN, _SHOWN_TOKENS, _LONGEST_SPAN = 5, 32, 4


def conclude(
    splits: Mapping[str, NoisedSamples], learner: BartLearner, folder: Path, _: State
) -> Conclusion:
    bart = learner.bart
    stored = Source(str(folder), folder / "model.safetensors", bart.vocabulary)
    set_weights(bart, load_weights(stored), stored.name)
    metrics: dict[str, Mapping[str, float]] = {}
    if "valid" in splits:
        metrics["valid"] = learner.saved_metrics or evaluate(bart, splits["valid"], "valid")
    began = time.perf_counter()
    if "test" in splits:
        metrics["test"] = evaluate(bart, splits["test"], "test")
    seconds = time.perf_counter() - began
    shown = "valid" if "valid" in splits else "train"
    details = {"samples": _filled_samples(bart, splits[shown]), "samples_split": shown}
    return Conclusion(metrics, details, seconds)


def _filled_samples(bart: Bart, noised: NoisedSamples) -> list[dict[str, str]]:
    """The start of a few samples, each with two words in its middle masked."""
    vocabulary, samples, shown = bart.vocabulary, noised.samples.spread(_SHOWN), []
    most = min(_SHOWN_TOKENS, bart.architecture.max_position_embeddings - _LONGEST_SPAN - 2)
    for index in range(len(samples)):
        text = samples[index][0]
        words = np.append(np.flatnonzero(vocabulary.word_starts[text]), len(text))
        words = words[words <= most]
        if len(words) < 4:
            continue
        start, end = words[len(words) // 2 - 1], words[len(words) // 2 + 1]
        source = [
            BOS,
            *text[:start].tolist(),
            vocabulary.mask,
            *text[end : words[-1]].tolist(),
            EOS,
        ]
        shown.append(
            {
                "source": vocabulary.decode(source).strip(),
                "filled": fill_ids(bart, source, 2, _LONGEST_SPAN)[0].text,
                "target": vocabulary.decode(text[: words[-1]]).strip(),
            }
        )
    return shown
