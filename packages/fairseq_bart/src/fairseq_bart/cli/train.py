"""`fairseq-bart train`."""

from typing import Annotated

from cyclopts import Parameter

from fairseq_bart.settings import Settings
from padless.cli.command import JsonFlag
from padless.config import ConfigFlag


def train(
    corpus: str | None = None,
    /,
    *,
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Pre-train a new BART, or continue one. The same command again resumes.

    Parameters
    ----------
    corpus
        A text or JSON Lines file, a folder of them, or a folder from `prepare` or
        fairseq-preprocess. With none, a short demo runs.
    """
    from fairseq_bart import training
    from padless.cli.result import print_result

    given = settings.model_dump(exclude_unset=True) if settings else {}
    if result := training.train(corpus, config=config, **given):
        text = "The <mask> of the Union" if corpus else "The <mask> is raised."
        print_result(result, as_json, "fairseq_bart", "fill", str(result.run), text)
