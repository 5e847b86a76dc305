"""Names for the array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]


def weights_or_empty(weights: Floats | None, rows: slice = slice(None)) -> Floats:
    """Return weights as kernels take them, where an empty array stands for equal weights."""
    return np.empty(0) if weights is None else weights[rows]


def read_only(values: Floats) -> Floats:
    """Return a contiguous, read-only view, so that a kernel sees one type of array."""
    view = np.ascontiguousarray(values, dtype=np.float64).view()
    view.setflags(write=False)
    return view
