"""Warnings that the training data's columns may be meant otherwise, with the flag for that."""

import shlex

import numpy as np
from numpy.typing import NDArray

from padless.data import names
from padless.data.cells import as_text
from padless.data.columns.choosing import Roles
from padless.data.columns.profiles import Column
from padless.data.options import ReadOptions
from padless.data.table import Table, listed


def advice(
    table: Table,
    columns: list[Column],
    roles: Roles,
    has_text: NDArray[np.bool_],
    options: ReadOptions,
) -> list[str]:
    pairs = [] if options.pair_column else _half_pairs(table, columns)
    return [*_offer_to_join(table, roles, has_text), *_offer_extras(table, roles), *pairs]


def join_flag(columns: list[Column]) -> str:
    parts = [part for column in columns for part in column.parts or (column,)]
    in_order = sorted(parts, key=lambda column: column.position)
    return f"--text-column {shlex.quote(','.join(column.name for column in in_order))}"


def _offer_to_join(table: Table, roles: Roles, has_text: NDArray[np.bool_]) -> list[str]:
    """Suggest joining two columns, if rows were left out that have a text in only one of them."""
    both = [roles.text, *([roles.pair] if roles.pair else roles.unused[:1])]
    rows = np.flatnonzero(~has_text).tolist()
    if not any(as_text(column.cells[row]) for row in rows for column in both):
        return []
    return [
        f"{table.source}: some rows have only one of {listed(c.name for c in both)}. If those are "
        f"parts of one text, give {join_flag(both)}, which joins them and keeps such rows."
    ]


def _offer_extras(table: Table, roles: Roles) -> list[str]:
    typed = [column.name for column in roles.read if column.is_numeric or column.is_date]
    warning = (
        f"{table.source}: the numbers or dates in {listed(typed)} are read as text. To learn from "
        f"their values, name them in --extra-columns {shlex.quote(','.join(typed))} instead."
    )
    return [warning] if typed else []


def _half_pairs(table: Table, columns: list[Column]) -> list[str]:
    named = names.pairs_among([column.own_name for column in columns]) if table.named else []
    return [
        f"{table.source}: {full.name!r} and {empty.name!r} are named as a pair, but "
        f"{empty.name!r} is empty. Fill it, or give --pair-column none."
        for full, empty in ((columns[first], columns[second]) for first, second in named)
        if names.text_rank(full.own_name) and full.values and not empty.values
    ]
