"""Test accuracy with a text and other columns, against each alone and against AutoGluon.

    python benchmarks/columns.py FOLDER [--time 2m] [--autogluon PYTHON]

FOLDER has `train.csv` and `test.csv` of Women's E-Commerce Clothing Reviews. Rows without a text
are left out for all. PYTHON is that of an environment with `autogluon.tabular[lightgbm,catboost]`.
"""

import argparse
import logging
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from hf_trainer import Classifier
from padless.studies.baseline import Baseline

LABEL, TEXTS = "Recommended IND", ["Title", "Review Text"]
CATEGORIES = ["Division Name", "Department Name", "Class Name"]
COLUMNS = ["Age", "Rating", "Positive Feedback Count", *CATEGORIES]
AUTOGLUON = f"""
import sys
import pandas as pd
from autogluon.tabular import TabularPredictor
train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
model = TabularPredictor({LABEL!r}, verbosity=0).fit(train, time_limit=float(sys.argv[1]))
model.predict(test).to_csv("answers.csv", index=False)
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--time", default="2m")
parser.add_argument("--autogluon", type=Path)
given = parser.parse_args()
logging.getLogger("padless").setLevel(logging.ERROR)
train, test = (
    pd.read_csv(given.folder / name)[[*TEXTS, *COLUMNS, LABEL]].dropna(subset=TEXTS, how="all")
    for name in ("train.csv", "test.csv")
)


def padless(kind, folder, **settings):
    model = kind(out=folder / "run", text_column=",".join(TEXTS), label_column=LABEL, **settings)
    model.train(train)
    return model.predict(test)["prediction"]


def boosting(folder):
    seen, new = (
        one[COLUMNS].astype(dict.fromkeys(CATEGORIES, "category")) for one in (train, test)
    )
    return HistGradientBoostingClassifier(random_state=0).fit(seen, train[LABEL]).predict(new)


def autogluon(folder):
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns=LABEL).to_csv(folder / "test.csv", index=False)
    seconds = str(Classifier(time=given.time).settings.seconds)
    subprocess.run([given.autogluon.absolute(), "-c", AUTOGLUON, seconds], cwd=folder, check=True)
    return pd.read_csv(folder / "answers.csv")[LABEL]


systems = {
    "hf-trainer, text and columns": lambda folder: padless(
        Classifier, folder, time=given.time, extra_columns=COLUMNS
    ),
    "hf-trainer, text alone": lambda folder: padless(Classifier, folder, time=given.time),
    "baseline, text and columns": lambda folder: padless(Baseline, folder, extra_columns=COLUMNS),
    "gradient boosting, columns alone": boosting,
} | ({"AutoGluon, text and columns": autogluon} if given.autogluon else {})
for name, answer in systems.items():
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        accuracy = (test[LABEL] == list(answer(Path(scratch)))).mean()
    print(
        f"{name}: {accuracy:.1%} of {len(test):,} rows, {time.monotonic() - began:.0f} s",
        flush=True,
    )
