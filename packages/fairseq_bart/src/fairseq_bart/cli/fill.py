"""`fairseq-bart fill`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter, validators

from padless.cli.command import JsonFlag, print_json
from padless.notices import printable

Few = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))]


def fill(
    run: str,
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    top: Few = 1,
    max_span: Few = 8,
    device: str = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Generate text for each mask in a text.

    Parameters
    ----------
    run
        A run, a transformers folder, a hub name or a fairseq checkpoint.
    text
        With `<mask>` where words are missing.
    top
        Show this many answers, the likeliest first.
    max_span
        The most tokens to put in place of one mask.
    device
        auto, cpu or cuda, with an index if wanted.
    """
    from fairseq_bart.inference import opened
    from fairseq_bart.sources import find_source

    with opened(find_source(run), device) as bart:
        from fairseq_bart.fill import fill_text

        answers = fill_text(bart, text, max(top, 3), max_span)[:top]
    if as_json:
        print_json({"text": answers[0].text, "candidates": [asdict(one) for one in answers]})
    else:
        print("\n".join(printable(answer.text) for answer in answers))
