"""How far an answer moves without the words that --explain names, and without random words.

python benchmarks/reasons.py RUN FILE [--texts 100] [--words 3]
"""

import argparse
import logging
import time

import numpy as np

import padless
from padless.classify.inputs import Inputs
from padless.data.options import ReadOptions
from padless.data.predicting.inputs import open_inputs
from padless.models.evidence import find_evidence, split_words

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("file")
parser.add_argument("--texts", type=int, default=100)
parser.add_argument("--words", type=int, default=3)
given = parser.parse_args()
logging.getLogger("padless").setLevel(logging.ERROR)

predictor, random = padless.load(given.run).predictor, np.random.default_rng(0)
head, model = predictor.head, predictor.model
with open_inputs(given.file, ReadOptions(), head.schema) as table:
    texts = [
        t for t in next(table.chunks(50_000)).inputs.texts if split_words(t)[2 * given.words :]
    ]


def without(text: str, spans: list[tuple[int, int]]) -> str:
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    return text


drops, flips, seconds = [], [], 0.0
for at in random.permutation(len(texts))[: given.texts]:
    text, began = texts[at], time.process_time()
    evidence = [one for one in find_evidence(model, head, Inputs([text])) if one["weight"] > 0]
    seconds += time.process_time() - began
    top = [(one["start"], one["end"]) for one in evidence[: given.words]]
    spans = [(word.start, word.end) for word in split_words(text)]
    drawn = [[spans[i] for i in random.permutation(len(spans))[: len(top)]] for _ in range(5)]
    logits = model.scores(Inputs([without(text, some) for some in [[], top, *drawn]])).logits
    answers = head.decide(logits)
    odds = head.schema.task_type.margins(logits, head.calibration)[:, answers[0]]
    drops.append((odds[0] - odds[1], odds[0] - odds[2:].mean()))
    flips.append((answers[1] != answers[0], np.mean(answers[2:] != answers[0])))
for name, drop, flip in zip(("top", "random"), np.mean(drops, 0), np.mean(flips, 0), strict=True):
    print(f"without {given.words} {name} words: log odds fall by {drop:.2f}, {flip:.0%} change")
print(f"{seconds / len(drops):.2f} CPU seconds for a text")
