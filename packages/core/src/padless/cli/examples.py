"""The examples and main flags in the help of `padless`, and of the verbs that others share."""

from padless.cli.help import Help

_FOR_TRAINING = "--task --group-column --positive-label --extra-columns"

USING = {
    "predict": Help(
        {
            "Label one text": "runs/reviews --text 'Quick and quiet'",
            "Label every row of a file": "runs/reviews new.csv --out labelled.xlsx",
            "Say why, and abstain if unsure": "runs/reviews new.csv --explain --min-confidence 0.8",
        },
        "--text --text-pair --out --explain --min-confidence --min-familiarity --recall --top-k "
        "--fast --text-column",
        hidden=f"{_FOR_TRAINING} --label-column",
    ),
    "serve": Help(
        {
            "Try texts in a browser, and answer programs": "runs/reviews",
            "Let other machines in": "runs/reviews --host 0.0.0.0 --port 8080",
        },
        "--host --port --explain --min-confidence --min-familiarity --recall --top-k --fast",
    ),
    "evaluate": Help(
        {
            "Score a model on labelled rows": "runs/reviews test.csv",
            "Also write each row with its answer": "runs/reviews test.csv --out rows.xlsx",
        },
        "--out --text-column --label-column --json",
        hidden=_FOR_TRAINING,
    ),
}

PADLESS = {
    "inspect": Help(
        {
            "See how a file is read, and what is wrong with it": "reviews.csv",
            "Name the columns yourself": "reviews.csv --text-column text --label-column label",
        },
        "--text-column --label-column --task --valid --test --tfidf --json",
    ),
    "baseline": Help(
        {
            "Train a simple model in seconds": "reviews.csv --out runs/reviews",
            "Score it on other rows": "reviews.csv --test test.csv",
        },
        "--out --test --text-column --label-column --task --folds --recall --verbose --json",
    ),
    **USING,
    "report": Help(
        {
            "Write a run's report, even while it trains": "runs/reviews",
            "Compare runs": "runs/a runs/b --out comparison.html",
        }
    ),
    "doctor": Help({"Check this machine": "", "Check only NVIDIA's GPUs": "--device cuda"}),
}
