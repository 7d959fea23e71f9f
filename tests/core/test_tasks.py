import subprocess
import sys
from typing import get_args

import numpy as np
import pytest

from padless.tasks import TaskName, get_task

CELLS = {
    "single-label": ([[2], None, [0]], ["c", "a", "c"], [1, 0, 2]),
    "multi-label": ([[0, 2], None, []], [["a", "c"], [], ["a", "c"]], [2, 0, 2]),
    "regression": ([1.5, None, 0.0], [1.5, 0.0, 1.5], []),
    "entities": (
        [[(4, 6, 2), (0, 3, 0)], None, []],
        [[[0, 3, "a"], [4, 6, "c"]], [], [[0, 3, "a"], [4, 6, "c"]]],
        [2, 0, 2],
    ),
}


@pytest.mark.parametrize("name", get_args(TaskName))
def test_targets_give_back_what_the_cells_held(name):
    values, spelled, counts = CELLS[name]
    task = get_task(name, tuple("abc"[: len(counts)]))
    targets = task.targets(values, np.array([0, 2, 0]))
    assert [task.value(row) for row in targets] == spelled
    assert task.label_counts(targets).tolist() == counts
    assert task.differs(targets, targets[[2, 0, 0]]).tolist() == [False, True, False]
    assert task.has_any(targets, [2]).tolist() == [bool(counts), False, bool(counts)]


def test_the_names_load_without_numpy():
    code = "import sys, padless.data.options; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
