"""How often --recall and --precision-at hold on test rows, and what they cost.

    python benchmarks/targets.py FILE... --rows 1500 --labels a b [--model NAME] [--later]

Each draw trains on some rows and tests on others. Each label gets each target in turn. The model is
TF-IDF unless --model names an encoder. With --later, it is trained before any target is known.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from dataclasses import replace

import numpy as np

from padless.classify.inputs import Inputs
from padless.models.base import score_rows
from padless.models.goals import GoalFlags
from padless.models.held_out import with_goals
from padless.studies.baseline import Baseline
from padless.tasks.goals import Tally

TARGETS = [("recall", 0.9), ("recall", 0.95), ("precision_at", 0.8), ("precision_at", 0.95)]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+")
parser.add_argument("--rows", type=int, required=True)
parser.add_argument("--labels", nargs="+", required=True)
parser.add_argument("--test-rows", type=int, default=2000)
parser.add_argument("--draws", type=int, default=20)
parser.add_argument("--text-column")
parser.add_argument("--label-column")
parser.add_argument("--model")
parser.add_argument("--later", action="store_true")
given = parser.parse_args()
logging.getLogger("padless").setLevel(logging.ERROR)

columns = {"text_column": given.text_column, "label_column": given.label_column}
splits = Baseline(**columns).read(given.files, valid="none", test="none")
labels = np.array(splits.schema.labels)[splits.train.targets].tolist()
table = [*dict(zip(splits.train.texts, labels, strict=True)).items()]
settings, kind = {} if given.later else {"recall": {given.labels[0]: 0.9}}, Baseline
settings["familiarity_rows"] = 0
if given.model:
    from hf_trainer import Classifier

    settings, kind = settings | {"model": given.model}, Classifier

found = defaultdict(list)
for seed in range(given.draws):
    rows = [table[at] for at in np.random.default_rng(seed).permutation(len(table))]
    texts, truth = zip(*rows[given.rows :][: given.test_rows], strict=True)
    with tempfile.TemporaryDirectory() as folder:
        (classifier := kind(out=folder, **settings)).train(rows[: given.rows])
        predictor = classifier.predictor
    logits, task = (
        score_rows(predictor.model, Inputs(texts)).logits,
        predictor.head.schema.task_type,
    )
    targets = np.array([*map(task.labels.index, truth)])
    usual = task.decide(logits, replace(predictor.head.calibration, goals=()))
    for label in given.labels:
        for flag, share in TARGETS:
            flags = GoalFlags(**{flag: {label: share}})
            head, (outcome,) = with_goals(predictor.head, predictor.held_out, flags)
            before, after = (
                Tally.of(task, answers, targets, label).shares()
                for answers in (usual, head.decide(logits))
            )
            metric, cost = outcome["metric"], "false_alarms" if flag == "recall" else "recall"
            figures = (
                after[metric] >= share,
                before[metric],
                after[metric],
                before[cost],
                after[cost],
            )
            found[label, metric, share, cost, outcome["promised"]].append(figures)
for (label, metric, share, cost, promised), draws in sorted(found.items()):
    held, *means = np.mean(draws, axis=0)
    print(
        f"{label}, {metric} {share}, {'promised' if promised else 'not promised'}: held in "
        f"{held * len(draws):.0f} of {len(draws)}; {metric} {means[0]:.1%} to {means[1]:.1%}, "
        f"{cost} {means[2]:.1%} to {means[3]:.1%}"
    )
