"""How many ordinary texts `--min-familiarity 0.05` keeps, and how an update's score moves.

    python benchmarks/familiarity.py FILE --rows 60 100 [--classes 12] [--model NAME]

The first size is a new run, and each later one an update with more rows. The ordinary texts are
500 other rows of the file.
"""

import argparse
import logging
import tempfile

import numpy as np

from hf_trainer import Classifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("--rows", type=int, nargs="+", required=True)
parser.add_argument("--classes", type=int, help="draw only so many of the file's classes")
parser.add_argument("--draws", type=int, default=5)
parser.add_argument("--model")
given = parser.parse_args()
logging.getLogger("padless").setLevel(logging.ERROR)

splits = Classifier().read(given.file, valid="none", test="none")
labels = np.array(splits.schema.labels)[splits.train.targets].tolist()
table = dict(zip(splits.train.texts, labels, strict=True))
found = []
for seed in range(100, 100 + given.draws):
    random, model = np.random.default_rng(seed), given.model
    classes = random.permutation(splits.schema.labels)[: given.classes]
    rows = [(text, label) for text, label in table.items() if label in classes]
    rows = [rows[at] for at in random.permutation(len(rows))]
    with tempfile.TemporaryDirectory() as folder:
        for size in given.rows:
            classifier = Classifier(model, out=f"{folder}/{size}")
            valid = classifier.train(rows[:size]).metrics["valid"]["accuracy"]
            answers, model = classifier.predict([text for text, _ in rows[-500:]]), classifier.run
            kept = np.mean([one.familiarity >= 0.05 for one in answers])
            right = np.mean(
                [a.prediction == y for a, (_, y) in zip(answers, rows[-500:], strict=True)]
            )
            found.append((kept, valid, right))
            print(f"seed {seed}, {size} rows: kept {kept:.1%}, valid {valid:.1%}, new {right:.1%}")
means = np.mean(np.reshape(found, (given.draws, -1, 3)), axis=0)
for size, (kept, valid, right) in zip(given.rows, means, strict=True):
    print(f"mean, {size} rows: kept {kept:.1%}, valid {valid:.1%}, new {right:.1%}")
