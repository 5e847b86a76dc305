"""The array types that the package passes around, and small conversions of them."""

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


def dense_codes(codes: Integers, levels: int = 0) -> tuple[Integers, Flags]:
    """Return codes renumbered to skip those that no row has, and which of them some row has."""
    used = np.bincount(codes, minlength=levels) > 0
    return codes if used.all() else (np.cumsum(used, dtype=codes.dtype) - 1)[codes], used


def scattered_rows(n: int, most: int) -> Integers:
    """Return up to ``most`` of n row numbers, the same each time, in step with no cycle in them."""
    if n <= most:
        return np.arange(n)
    return (np.arange(most) * 0.6180339887498949 % 1 * n).astype(np.intp)
