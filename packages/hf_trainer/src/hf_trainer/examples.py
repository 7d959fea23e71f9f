"""The examples and main flags in the help of `hf-trainer`."""

from padless.cli.examples import USING
from padless.cli.help import Help

VERBS = {
    "train": Help(
        {
            "Train on labelled texts": "reviews.csv --out runs/reviews",
            "Get the best model that ten minutes allow": "reviews.csv --time 10m --test test.csv",
            "Start with no labelled row": "texts.xlsx --labels billing,delivery,refund",
        },
        "--out --time --labels --text-column --label-column --test --model --folds --recall "
        "--verbose",
    ),
    **USING,
    "label": Help(
        {
            "Label on a page": "texts.xlsx --labels billing,delivery,refund",
            "Label 50 rows in a sheet": "texts.xlsx --labels billing,refund --next 50 --out a.xlsx",
        },
        "--labels --next --out --port --text-column --label-column",
    ),
    "audit": Help(
        {
            "List the labels that look wrong": "reviews.csv",
            "Correct them in a sheet": "reviews.csv --out sheet.xlsx",
        },
        "--out --text-column --label-column --model --json",
    ),
    "export": Help(
        {
            "Write a model that runs without torch": "runs/reviews",
            "Make it smaller and faster": "runs/reviews --int8 --out small",
        }
    ),
    "plan": Help(
        {
            "See what train would do in ten minutes": "reviews.csv --time 10m",
            "Count the updates without any data": "--examples 3668 --batch-size 32 --epochs 3",
        },
        "--time --model --examples --epochs --batch-size --device --devices --json",
    ),
    "tokenize": Help({"See how a model splits a text": "'Quick and quiet' --model runs/reviews"}),
}
