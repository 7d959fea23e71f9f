"""The flags that go with `--out FILE`."""

from typing import Annotated

from cyclopts import Parameter

OverwriteFlag = Annotated[
    bool,
    Parameter(help="Let --out replace a file that Padless did not write, or that has changed."),
]
ExactFlag = Annotated[
    bool,
    Parameter(help="In CSV and TSV, put no apostrophe before cells that a spreadsheet would run."),
]
