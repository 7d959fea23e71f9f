"""`fairseq-bart finetune` and `generate`."""

from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from fairseq_bart.pairs.columns import SourceOptions
from fairseq_bart.settings import FinetuneSettings
from padless import UserError
from padless.cli.command import ExactFlag, JsonFlag, OverwriteFlag, print_json
from padless.config import ConfigFlag
from padless.notices import chose, note, printable

if TYPE_CHECKING:
    from padless.data.predicting.inputs import InputTable


def finetune(
    pairs: str | None = None,
    /,
    *,
    settings: Annotated[FinetuneSettings | None, Parameter(name="*")] = None,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a BART to write each pair's target from its source. The same command again resumes.

    Parameters
    ----------
    pairs
        A table with two columns of text, fairseq's NAME.source with NAME.target, or a folder of
        either with train, dev and test.
    """
    from fairseq_bart import finetuning
    from padless.cli.result import print_result

    given = settings.model_dump(exclude_unset=True) if settings else {}
    if result := finetuning.finetune(pairs, config=config, **given):
        command = "generate", str(result.run), "--text", "Your text here"
        print_result(result, as_json, "fairseq_bart", *command)


def generate(
    run: str,
    data: Annotated[str, Parameter(allow_leading_hyphen=True, show_default=False)] = "-",
    /,
    *,
    text: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, negative=())] = None,
    beams: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=100))] = None,
    out: Path | None = None,
    overwrite: OverwriteFlag = False,
    exact: ExactFlag = False,
    options: Annotated[SourceOptions | None, Parameter(name="*")] = None,
    device: str = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Write an output for each text.

    Parameters
    ----------
    run
        A run, a transformers folder, a hub name or a fairseq checkpoint.
    data
        A table, or a text on each line. By default standard input.
    text
        A text, in place of DATA. Repeat it for more.
    beams
        The width of the search; 1 is greedy. Default: the model's own.
    out
        A .csv, .tsv, .jsonl, .xlsx or .parquet file, for your columns and `generation`.
    device
        auto, cpu or cuda, with an index if wanted.
    """
    from fairseq_bart.generation import open_generator
    from fairseq_bart.model.sources import find_source
    from padless.data.predicting.outputs import check_output, open_output
    from padless.notices import progress

    if text and data != "-":
        raise UserError("Give either DATA or --text, not both.")
    check_output(out, text or data, overwrite=overwrite)
    source, generations, rows = find_source(run), [], 0
    with ExitStack() as stack:
        inputs = stack.enter_context(_open_sources(text or data, options or SourceOptions(), run))
        writing = out and open_output(
            out,
            inputs.columns,
            ["generation"],
            exact=exact,
            overwrite=overwrite,
            sheet=inputs.sheet,
        )
        output = stack.enter_context(writing) if writing else None
        generator = stack.enter_context(open_generator(source, device))
        advance = stack.enter_context(progress("Generating", inputs.total or 0))
        for chunk in inputs.chunks():
            found = generator(chunk.inputs.texts, beams, lambda done: advance(rows + done))  # noqa: B023
            rows += len(found)
            if output:
                output.write(chunk.rows, [[one] for one in found], chunk.lines)
            if as_json:
                generations += found
            elif not output:
                print("\n".join(printable(" ".join(one.split())) for one in found))
    generator.warn_of_cuts()
    if as_json:
        print_json({"generations": generations, "rows": rows, "out": out, "cut": generator.cut})
    if out:
        note(f"Wrote {rows:,} rows to {out}")


def _open_sources(
    data: str | list[str], options: SourceOptions, run: str
) -> AbstractContextManager["InputTable"]:
    from fairseq_bart.model.sources import trained_columns
    from fairseq_bart.pairs.columns import choose_source, text_columns
    from fairseq_bart.pairs.reading import PARALLEL, parallel_files
    from padless.data.columns.choosing import Roles
    from padless.data.columns.lookup import Lookup
    from padless.data.columns.profiles import Column
    from padless.data.predicting.inputs import open_rows
    from padless.data.table import Request, Table

    remembered = next(iter(trained_columns(run)), None)

    def choose(table: Table, columns: list[Column], request: Request) -> Roles:
        lookup = Lookup(table, columns, request)
        if options.source_column:
            return Roles(lookup.flagged_text(options.source_column, "--source-column"), None)
        if column := lookup.remembered_text(remembered):
            return Roles(column, None)
        texts = text_columns(lookup) or columns
        column = choose_source(lookup, texts) if table.named or texts[2:] else texts[0]
        if len(columns) > 1:
            chose("Source column", column.name, "--source-column")
        return Roles(column, None)

    if isinstance(data, str) and Path(data).suffix in PARALLEL:
        options = options.model_copy(update={"delimiter": options.delimiter or "none"})
    elif isinstance(data, str) and (files := parallel_files(Path(data).expanduser())):
        raise UserError(f"{data} holds parallel files. Name the one to read, as {files[0][0]}.")
    return open_rows(data, options.request(remembered, labelled=False), choose)
