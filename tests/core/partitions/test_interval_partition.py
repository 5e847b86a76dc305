import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import partreg as pr

floats = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-5, 5).map(float)


@given(st.lists(floats, max_size=40), st.lists(floats, max_size=20), st.booleans())
def test_assignment_is_searchsorted_for_any_floats(edges, others, goes_right):
    edges = np.unique(edges)
    with np.errstate(over="ignore"):
        x = np.concatenate([others, edges, np.nextafter(edges, 0), np.nextafter(edges, 2 * edges)])
    x = x[np.isfinite(x)]
    expected = np.searchsorted(edges, x, side="right" if goes_right else "left")
    assert_array_equal(pr.IntervalPartition(edges, goes_right).assign(x), expected)
