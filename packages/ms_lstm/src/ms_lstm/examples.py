"""The examples and main flags in the help of `ms-lstm`."""

from padless.cli.examples import USING
from padless.cli.help import Help

VERBS = {
    "train": Help(
        {
            "Train on labelled texts": "reviews.csv --out runs/reviews",
            "Start from word vectors": "reviews.csv --embeddings glove.6B.zip --test test.csv",
        },
        "--out --text-column --label-column --test --embeddings --model --epochs --folds --device "
        "--verbose",
    ),
    **USING,
    "export": Help(
        {
            "Write a model that runs without MindSpore": "runs/reviews --onnx",
            "Write MindIR": "runs/reviews",
        }
    ),
}
