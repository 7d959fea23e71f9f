"""scikit-learn's X and y as examples. Unlike the reader of files, it never guesses or drops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import column_or_1d

from padless.classify.inputs import Inputs
from padless.data.cells import as_text
from padless.data.columns.extras import is_day_first, plain_cells
from padless.data.columns.profiles import Column
from padless.data.examples import Examples
from padless.data.reading import Reading
from padless.data.schema import Schema
from padless.data.table import listed
from padless.errors import UserError
from padless.tasks import TaskName
from padless.tasks.base import CompactTargets

_SEVERAL = (list, tuple, set, frozenset, np.ndarray)
_Extras = list[tuple[str, ...]] | None


class ArrayError(UserError, ValueError):
    """X or y is wrong. scikit-learn's users expect a `ValueError` for that."""


@dataclass(frozen=True)
class Labels:
    """The task that y sets, and its labels as the caller gave them."""

    task: TaskName
    classes: NDArray[Any]
    names: tuple[str, ...]
    """What a saved model calls each class."""
    matrix_type: Any = None
    """The dtype of y, if it is a matrix of 0 and 1."""

    def like_y(self, answers: NDArray[Any]) -> NDArray[Any]:
        """From class indexes, or a row of booleans for each text, to the form that y had."""
        if answers.ndim == 1:
            return np.asarray(self.classes[answers])
        if self.matrix_type is not None:
            return answers.astype(self.matrix_type)
        return np.fromiter((self.classes[row].tolist() for row in answers), object, len(answers))


def without_columns(x: Any, names: Sequence[str]) -> Any:
    """X's texts, if it is a DataFrame that has other columns too."""
    return x.drop(columns=[*names], errors="ignore") if isinstance(x, pd.DataFrame) else x


def read_extras(x: Any, names: Sequence[str], day_first: bool = False) -> tuple[_Extras, bool]:
    """The cells of a DataFrame's columns, and whether their dates begin with the day."""
    if not names:
        return None, False
    own = x.columns if isinstance(x, pd.DataFrame) else ()
    if missing := [name for name in names if name not in own]:
        raise ArrayError(
            f"X lacks {listed(missing)} of `extra_columns`. Give a DataFrame with the texts and "
            "those columns."
        )
    cells = (x[name].astype(object).where(x[name].notna(), None).tolist() for name in names)
    columns = [Column(name, 0, own) for name, own in zip(names, cells, strict=True)]
    day_first = is_day_first(columns, day_first)
    return [*zip(*(plain_cells(c, c.cells, day_first) for c in columns), strict=True)], day_first


def read_texts(x: Any) -> Inputs:
    cells = np.asarray(x, dtype=object)
    if cells.ndim == 1 and len(cells) and isinstance(cells[0], tuple | list):
        cells = np.asarray(cells.tolist(), dtype=object)  # a Series of pairs
    if not cells.size or not cells.ndim or cells.shape[1:] not in ((), (1,), (2,)):
        shape = f" of shape {x.shape}" if hasattr(x, "shape") else "" if cells.size else ", empty"
        raise ArrayError(
            "X must be a list or a column of texts, or two columns for pairs. Its type is "
            f"{type(x).__name__}{shape}. Give the texts themselves, such as [text] or df['text'], "
            "and name any other columns of a DataFrame in `extra_columns`."
        )
    cells = cells.reshape(len(cells), -1)
    for (row, _), cell in np.ndenumerate(cells):
        if not isinstance(cell, str):
            raise ArrayError(
                f"X has {cell!r} at position {row}, which is not a string. Remove such rows, or "
                "make them texts, as `.fillna('').astype(str)` does in pandas."
            )
    # As the commands clean a file's texts, except that "#N/A" stays a text.
    texts, *pairs = ([as_text(str(text)) or text.strip() for text in side] for side in cells.T)
    return Inputs(texts, pairs[0] if pairs else None)


def read_labels(y: Any) -> tuple[Labels, CompactTargets]:
    if sparse.issparse(y) or (len(getattr(y, "shape", ())) == 2 and y.shape[1] > 1):
        return _read_matrix(y)
    if getattr(y, "ndim", 1) == 1 and np.iterable(y) and all(isinstance(r, _SEVERAL) for r in y):
        return _read_lists(list(y))
    classes, codes = _classes_of(_column(y))
    return Labels("single-label", classes, tuple(map(str, classes))), codes


def read_numbers(y: Any) -> tuple[Labels, CompactTargets]:
    column = _column(y)
    try:
        numbers = np.asarray_chkfinite(column, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ArrayError(
            f"y must hold a finite number for each row ({error}). For labels, use a classifier."
        ) from None
    return Labels("regression", np.empty(0), ()), numbers


def as_reading(
    x: Any, y: Any, labels: Labels, targets: CompactTargets, columns: Sequence[str]
) -> Reading:
    """The columns' names, where pandas has them, let the commands find them in a file."""
    (extras, day_first), x = read_extras(x, columns), without_columns(x, columns)
    inputs = replace(read_texts(x), extras=extras)
    if len(inputs) != targets.shape[0]:
        raise ArrayError(
            f"X has {len(inputs):,} rows, and y has {targets.shape[0]:,}. Give one for each text."
        )
    if not inputs.filled():
        raise ArrayError("Every row of X has an empty text. Check that it is the right column.")
    text, pair = [*_column_names(x), None, None][:2]
    label = ",".join(_column_names(y)) or "label"
    schema = Schema(labels.task, labels.names, None, len(inputs.sides) == 2, text, pair, label)
    schema = replace(schema, extra_columns=tuple(columns), day_first=day_first)
    if not schema.task_type.differs(targets[1:], targets[:-1]).any():
        raise ArrayError("y has only one class or value. Training needs rows that differ in it.")
    examples = Examples(inputs, targets, "X")
    return Reading(examples, schema, "arrays", "row", 0, (), (), "", ())


def _column_names(data: Any) -> list[str]:
    names = list(getattr(data, "columns", [getattr(data, "name", None)]))
    return names if all(isinstance(name, str) for name in names) else []


def _column(y: Any) -> NDArray[Any]:
    if y is None:
        raise ArrayError("fit requires y to be passed, but the target y is None.")
    # Left to itself, NumPy would make strings of the numbers in a list that has both.
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if not values.ndim or values.shape[1:] not in ((), (1,)):
        raise ArrayError("y must be a list or a column, with one value for each text.")
    column: NDArray[Any] = column_or_1d(values, warn=True) if values.ndim == 2 else values
    if (missing := pd.isna(column)).any():
        raise ArrayError(f"y is missing (NaN) at position {missing.argmax()}. Remove such rows.")
    return column


def _classes_of(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The sorted labels, and each value's index among them."""
    try:
        classes, codes = np.unique(values, return_inverse=True)
    except TypeError:
        kinds = " and ".join(sorted({type(value).__name__ for value in values}))
        raise ArrayError(f"y mixes {kinds}. Give all its labels one type.") from None
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        classes = np.array(classes.tolist())  # scikit-learn's metrics refuse numbers as objects
    if classes.dtype.kind == "f" and not all(map(float.is_integer, classes.tolist())):
        raise ArrayError(
            "y holds continuous numbers, which are not classes. Use TextRegressor, or "
            "give the labels as strings."
        )
    if not all(str(label).strip() for label in classes):
        raise ArrayError("y has an empty label. Remove such rows, or give that class a name.")
    return classes, codes.astype(np.int64)


def _read_lists(rows: list[Any]) -> tuple[Labels, CompactTargets]:
    if any(isinstance(one, list | tuple | dict) for row in rows for one in row):
        raise ArrayError(
            "y seems to hold entities, and the estimators are for labels of whole texts. Use "
            "`hf-trainer train` or its `Classifier`, which read them from a table."
        )
    lengths, flat = [*map(len, rows)], [*chain.from_iterable(rows)]
    is_table = len(set(lengths)) == 1 and not isinstance(rows[0], set | frozenset)
    if is_table and lengths[0] > 1 and all(value in (0, 1) for value in flat):
        return _read_matrix(np.array(rows))
    classes, codes = _classes_of(np.fromiter(flat, object, len(flat)))
    cells = np.ones(len(codes), dtype=bool), (np.arange(len(rows)).repeat(lengths), codes)
    targets = sparse.csr_array(cells, shape=(len(rows), len(classes)))
    return Labels("multi-label", classes, tuple(map(str, classes))), targets


def _read_matrix(y: Any) -> tuple[Labels, CompactTargets]:
    matrix: Any = sparse.csr_array(y) if sparse.issparse(y) else np.asarray(y)
    if not set(np.ravel(matrix.data if sparse.issparse(y) else matrix).tolist()) <= {0, 1}:
        raise ArrayError(
            "y has several columns, so it must hold only 0 and 1, with a column for each label. "
            "Otherwise give one column, or a list of labels for each row."
        )
    classes = np.asarray(getattr(y, "columns", np.arange(matrix.shape[1])))
    if len(set(names := tuple(map(str, classes)))) < len(names):
        raise ArrayError("y has two columns of one name. Give each label its own.")
    dtype = int if matrix.dtype == object else matrix.dtype
    return Labels("multi-label", classes, names, dtype), sparse.csr_array(matrix != 0)
