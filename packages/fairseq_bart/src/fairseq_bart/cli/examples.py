"""The examples and main flags in the help of `fairseq-bart`."""

from padless.cli.help import Help

VERBS = {
    "train": Help(
        {
            "Pre-train a new model on raw text": "corpus.txt --vocab-size 8000 --out runs/mine",
            "Continue a published one": "corpus.txt --model facebook/bart-base --epochs 1",
        },
        "--out --model --vocab-size --epochs --max-steps --max-length --batch-size --lr --device "
        "--devices",
    ),
    "finetune": Help(
        {
            "Learn to write one column from another": "pairs.csv --out runs/rewrite",
            "Start from your own model": "pairs.csv --model runs/mine --test test.csv",
        },
        "--out --model --source-column --target-column --test --epochs --max-length --batch-size "
        "--lr --device",
    ),
    "generate": Help(
        {
            "Write the output for one text": "runs/rewrite --text 'Who, no, what is it?'",
            "Write one for every row of a file": "runs/rewrite new.csv --out written.xlsx",
        },
        "--text --out --beams --source-column --json",
    ),
    "fill": Help({"Fill in a gap": "runs/mine 'The <mask> of the Union' --top 3"}),
    "evaluate": Help(
        {
            "Score a pre-trained model on raw text": "runs/mine held-out.txt",
            "Score a fine-tuned one on pairs": "runs/rewrite test.csv",
        },
        "--subset --source-column --target-column --device --json",
    ),
    "export": Help({"Convert a checkpoint of fairseq's": "checkpoint_best.pt --out converted"}),
    "prepare": Help(
        {"Encode a corpus once, for several runs": "corpus.txt --vocab-size 8000 --out prepared"},
        "--out --vocab-size --bpe --documents --valid --workers",
    ),
    "noise": Help(
        {"See what the model will be asked to restore": "corpus.txt --mask 0.3"},
        "--samples --mask --mask-length --permute-sentences --max-length",
    ),
    "cache": Help({"List the cache": "", "Remove what a month has not used": "--prune 30"}),
}
