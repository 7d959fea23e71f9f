"""Finding the columns that a flag or a run names, and asking for a flag where one is needed."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from padless.data import names
from padless.data.columns.profiles import Column, joined_column
from padless.data.labels.parsing import label_key
from padless.data.schema import Schema
from padless.data.table import Request, Table, listed
from padless.errors import UserError


@dataclass(frozen=True)
class Lookup:
    table: Table
    columns: list[Column]
    request: Request

    def given_labels(self) -> tuple[Column, ...]:
        given, schema = self.request.options.label_column, self.request.schema
        if given:
            return self._each_flagged(given, "--label-column")
        if schema and schema.label_column and (one := self._remembered(schema.label_column)):
            return (one,)
        found = [
            self._remembered(name) for name in ((schema and schema.label_column) or "").split(",")
        ]
        return () if None in found else tuple(column for column in found if column)

    def given_extras(self) -> tuple[Column, ...]:
        """The columns of --extra-columns. A model's own are found by name, or else by the flag."""
        given, schema = self.request.options.extra_columns, self.request.schema
        wanted = {name: self._remembered(name) for name in schema.extra_columns} if schema else {}
        missing = [name for name, column in wanted.items() if column is None]
        if schema and not missing:
            return tuple(filter(None, wanted.values()))
        is_given = given and (given != "none" or self._find(given))
        found = self._each_flagged(given, "--extra-columns") if given and is_given else ()
        if schema and len(found) != len(wanted):
            raise UserError(
                f"{self.table.source} lacks {listed(missing)}, which the model reads. Add that, "
                "even if empty. If it has another name there, give --extra-columns with the "
                f"columns for {listed(wanted)}, in that order."
            )
        return found

    def given_group(self) -> Column | None:
        """The column of --group-column. Only the training data has to have it."""
        if (name := self.request.options.group_column) is None:
            return None
        return self._find(name) if self.request.schema else self._flagged(name, "--group-column")

    def _find(self, name: str) -> Column | None:
        """Find a column by its name, exact or in any case and spacing, or by its number."""
        name = name.strip()
        for same in (str, str.casefold, names.key):
            found = [c for c in self.columns if same(name) and same(c.name) == same(name)]
            if len(found) > 1 and any(c.sample != found[0].sample for c in found):
                numbers = listed((str(c.position + 1) for c in found), "or")
                raise UserError(
                    f"{self.table.source} has more than one column {name!r}. Rename one, or give "
                    f"its number in the flag: {numbers}."
                )
            if found:
                return found[0]
        # `text` and `data.text` stand for one another, between an export and a plain table.
        own = name.rpartition(".")[2]
        found = [c for c in self.columns if c.own_name == own and bool(c.path) == (own == name)]
        if len(found) == 1 and not own.isdecimal() and "," not in name:
            return found[0]
        if name.isdecimal() and 1 <= int(name[:9]) <= len(self.table.columns):
            return self.columns[int(name) - 1]
        return None

    def _flagged(self, name: str, flag: str) -> Column:
        column = self._find(name)
        if column is None:
            raise UserError(
                f"{flag} {shlex.quote(name)}: {self.table.source} has only {self.listing}. Give "
                "one of these, or its number from 1."
            )
        return column

    def _each_flagged(self, given: str, flag: str) -> tuple[Column, ...]:
        parts = [given] if self._find(given) else given.split(",")
        return tuple(dict.fromkeys(self._flagged(part, flag) for part in parts))

    def flagged_text(self, name: str, flag: str) -> Column:
        found = self._each_flagged(name, flag)
        return joined_column(found) if found[1:] else found[0]

    def remembered_text(self, name: str | None) -> Column | None:
        if (one := self._remembered(name)) or not name or "," not in name:
            return one
        parts = {part: self._remembered(part) for part in name.split(",")}
        found = [column for column in parts.values() if column]
        missing = [part.rpartition(".")[2] for part, column in parts.items() if not column]
        # A text without its title is still a text.
        if found and not all(names.is_title(part, found[-1].own_name) for part in missing):
            raise UserError(
                f"The model reads {listed(parts)} as one text, but {self.table.source} has only "
                f"{self.listing}. Name the column or columns to read with --text-column."
            )
        return joined_column(found) if found[1:] else next(iter(found), None)

    def has(self, name: str) -> bool:
        return self._remembered(name) is not None

    def _remembered(self, name: str | None) -> Column | None:
        if name and not name.isdecimal() and (self.table.named or self._has_the_runs_layout()):
            return self._find(name)
        return None

    def _has_the_runs_layout(self) -> bool:
        """Whether a table without a header has its texts and labels where the run's data had."""
        schema, by_name = self.request.schema, {c.name: c for c in self.columns}
        if schema is None or not schema.label_column:
            return False
        given = ",".join(filter(None, (schema.text_column, schema.pair_column)))
        texts = [by_name.get(name) for name in given.split(",")]
        labels = [by_name.get(name) for name in schema.label_column.split(",")]
        has_prose = any(c and not c.is_choice for c in texts)
        return (
            has_prose
            and all(c and c.could_be_text for c in texts)
            and all(
                c and (c.is_flags if len(labels) > 1 else holds_labels_of(schema, c))
                for c in labels
            )
        )

    def ambiguous(self, role: str, candidates: list[Column], flag: str, more: str) -> UserError:
        lines = [
            f"  {flag} {shlex.quote(self.handle(c))}    such as {listed(list(c.values)[:3])}"
            for c in candidates[:12]
        ]
        return UserError(
            f"{self.table.source}: the {role} could be {listed(_names(candidates), 'or')}. "
            f"Choose one.{more}\n" + "\n".join(lines)
        )

    def handle(self, column: Column) -> str:
        """What to give a flag to choose this column: its name if unique, or else its number."""
        unique = self.table.named and _names(self.columns).count(column.name) == 1
        return column.name if unique or column.path else str(column.position + 1)

    @property
    def listing(self) -> str:
        if len(self.columns) == 1 and not self.table.named:
            return "one column of plain lines"
        return listed(_names(self.columns))


def _names(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def holds_labels_of(schema: Schema, column: Column) -> bool:
    known = set(map(label_key, schema.labels))
    return not known.isdisjoint(map(label_key, column.values)) if known else column.is_numeric
