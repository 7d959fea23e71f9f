import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from padless.tokens.encoded import Encoded, Windows


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=5),
    st.sampled_from([([-1], [-2]), ([], []), ([], [-2, -1])]),
    st.integers(4, 12),
    st.sampled_from([None, 2, 3]),
)
def test_windows_are_the_fewest_even_parts_of_each_text(sizes, ends, longest, most):
    (before, after), bodies = ends, [list(range(100 * n, 100 * n + k)) for n, k in enumerate(sizes)]
    ids = {"input_ids": [before + body + after for body in bodies]}
    whole = Encoded.of([(ids, [False] * len(bodies))], 0)
    found = Windows.split(whole, [1] * len(before) + [0] + [1] * len(after), longest, most)
    rows = np.split(found.rows.flat["input_ids"], found.rows.starts[1:])
    room, cut = longest - len(before + after), []
    for text, body in enumerate(bodies):
        own = [rows[at].tolist() for at in found.rows_of(np.array([text]))]
        parts = [[token for token in row if token >= 0] for row in own]
        assert own == [before + part + after for part in parts]
        assert max(map(len, parts)) <= min(room, min(map(len, parts)) + 1)
        needed, read = max(1, -(-len(body) // room)), [token for part in parts for token in part]
        assert len(own) == min(needed, most or needed) and found.lengths[text] == sum(map(len, own))
        assert read == body if len(own) == needed else (read[0], read[-1]) == (body[0], body[-1])
        cut.append(len(own) < needed)
    values = np.arange(len(rows), dtype=float)[:, None]
    averaged = found.averaging(np.arange(len(sizes))) @ values
    assert found.rows.cut.tolist() == cut and np.allclose(found.mean(values), averaged)
