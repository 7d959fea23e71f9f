"""Which column is the source and which the target: by flag, by name, and then by position."""

from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel

from padless import UserError
from padless.settings import DATA, TrainSettings

if TYPE_CHECKING:
    from padless.data.columns.lookup import Lookup
    from padless.data.columns.profiles import Column
    from padless.data.table import Request

# Of two columns, the one that is named earlier here is the source: an abstract is the target of an
# article, and the source of a title.
_ROLES = (
    "source sources src sourcetext input inputs inputtext original incorrect wrong disfluent "
    "prompt 原文 原句 源文本 输入 错句",
    "text article document content body dialogue sentence question instruction "
    "文本 正文 内容 文章 句子 问题",
    "abstract summary highlights 摘要",
    "title headline 标题",
    "target targets tgt trg targettext output outputs outputtext reference correct corrected "
    "correction answer response completion translation 目标 输出 改写 译文 答案 回答",
)
_RANKS = {name: rank for rank, names in enumerate(_ROLES) for name in names.split()}
_UNNAMED = 1.5


class SourceOptions(BaseModel):
    model_config = TrainSettings.model_config

    source_column: Annotated[str | None, DATA] = None
    """The column that the model reads, by name or by number from 1. Several, as in title,body,
    are joined."""
    sheet: Annotated[str | None, DATA] = None
    """The sheet of a workbook, by name or by number from 1."""
    encoding: Annotated[str | None, DATA] = None
    """The encoding of a text file, such as utf-8, gbk or cp1252."""
    delimiter: Annotated[str | None, DATA] = None
    """What separates the columns of a text file: a character, "tab", "space" or "none"."""

    def request(self, *expected: str | None, labelled: bool = True) -> "Request":
        """A request for the core's reader. `expected` are more names that mark a header row."""
        from padless.data.options import ReadOptions
        from padless.data.table import Request

        options = ReadOptions(sheet=self.sheet, encoding=self.encoding, delimiter=self.delimiter)
        given = filter(None, (self.source_column, *expected))
        return Request(options, labelled=labelled, usual_names=(*_RANKS, *given))


class PairOptions(SourceOptions):
    target_column: Annotated[str | None, DATA] = None
    """The column that the model learns to write."""


def rank(name: str) -> float:
    from padless.data.names import key

    return _RANKS.get(key(name), _UNNAMED)


def are_named_as_pair(first: str, second: str) -> bool:
    return _UNNAMED != rank(first) != rank(second) != _UNNAMED


def choose_pair(lookup: "Lookup", options: PairOptions) -> tuple["Column", "Column"]:
    given = {"--source-column": options.source_column, "--target-column": options.target_column}
    source, target = (lookup.flagged_text(name, f) if name else None for f, name in given.items())
    taken = [part for column in (source, target) if column for part in column.parts or (column,)]
    if len(set(taken)) < len(taken):
        raise UserError("--source-column and --target-column must differ.")
    free = [column for column in text_columns(lookup) if column not in taken]
    if len(free) < (source is None) + (target is None):
        raise UserError(
            f"{lookup.table.source} has {lookup.listing}, and pairs need two columns of text. Name "
            "them with --source-column and --target-column, or give the right --delimiter. To "
            "pre-train on plain text, use `fairseq-bart train`."
        )
    if source is None and target is None and len(free) == 2:
        first, second = sorted(free, key=lambda column: rank(column.own_name))
        return first, second
    source = source or choose_source(lookup, free)
    free = [column for column in free if column is not source]
    return source, target or _first_by_rank(lookup, free, -1, "target")


def choose_source(lookup: "Lookup", candidates: list["Column"]) -> "Column":
    return _first_by_rank(lookup, candidates, 1, "source")


def text_columns(lookup: "Lookup") -> list["Column"]:
    """The columns that hold texts. One called `source` may only name a row's newspaper."""
    marks = lookup.table.bookkeeping
    texts = [c for c in lookup.columns if c.could_be_text and c.name not in marks]
    prose = [column for column in texts if not column.is_choice]
    return prose if len(prose) > 1 else texts


def _first_by_rank(lookup: "Lookup", candidates: list["Column"], sign: int, role: str) -> "Column":
    first, *rest = sorted(candidates, key=lambda column: sign * rank(column.own_name))
    own, following = rank(first.own_name), [rank(column.own_name) for column in rest[:1]]
    # An article with a title and a summary could be meant for either.
    has_rival = role == "target" and own < len(_ROLES) - 1 and following > [_UNNAMED]
    if rest and (own == _UNNAMED or following == [own] or has_rival):
        raise lookup.ambiguous(role, candidates, f"--{role}-column", "")
    return first
