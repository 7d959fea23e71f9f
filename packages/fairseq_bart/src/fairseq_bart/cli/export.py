"""`fairseq-bart export`."""

from pathlib import Path

from padless import UserError
from padless.cli.command import JsonFlag, print_json
from padless.notices import chose, printable

_TOLERANCE = 1e-3


def export(
    checkpoint: str,
    /,
    *,
    out: Path | None = None,
    dictionary: Path | None = None,
    bpe: str | None = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a transformers folder, with its tokenizer, from a fairseq BART checkpoint.

    Parameters
    ----------
    checkpoint
        A fairseq .pt file, or a folder that holds one.
    out
        A new folder to write. By default NAME-transformers, here.
    dictionary
        The dict.txt that the model was trained with, if it is not beside the checkpoint.
    bpe
        A folder with encoder.json and vocab.bpe, if they are not GPT-2's and not beside dict.txt.
    """
    from fairseq_bart.inference import opened
    from fairseq_bart.sources import find_source
    from padless.runs.atomic import write_folder

    source = find_source(checkpoint, dictionary, bpe)
    if out is None:
        out = Path(f"{Path(checkpoint).resolve().name.removesuffix('.pt')}-transformers")
        chose("folder", out, "--out")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} exists and is left alone. Give --out a new or empty folder.")
    with opened(source, "cpu") as bart, write_folder(out.resolve()) as draft:
        from fairseq_bart.export import largest_difference, save_for_transformers

        save_for_transformers(bart.weights(), draft)
        difference = largest_difference(bart, draft)
        if not difference <= _TOLERANCE:
            raise RuntimeError(f"The export's logits differ from fairseq's by {difference:.1e}.")
    if as_json:
        print_json({"out": out, "max_logit_difference": difference})
    else:
        print(printable(f"Wrote {out}. Its logits are within {difference:.1e} of fairseq's."))
