"""Putting rows in order of a small integer key, by a stable counting sort on threads."""

from typing import Any

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import CHUNK_ROWS, chunks, kernel, run_all, subroutine

# Kernels look for runs of one key in tiles of this many rows.
TILE = 256


@subroutine(inline="always")
def all_equal(key: Integers, first: int, last: int) -> bool:
    """Tell whether the keys from ``first`` to ``last``, of which there are some, are equal."""
    if key[first] != key[last - np.uint64(1)]:
        return False
    differing = np.int32(0)
    for i in range(first, last):
        differing = np.int32(differing | (key[i] ^ key[first]))
    return differing == 0


@kernel
def _count(key: Integers, counts: Integers) -> None:
    for i in range(len(key)):
        counts[np.uint32(key[i])] += 1


@kernel
def _scatter(key: Integers, values: Any, place: Integers, out: Any) -> None:
    for i in range(len(key)):
        k = np.uint32(key[i])
        out[np.uint64(place[k])] = values[i]
        place[k] += 1


class Grouping:
    """The rows of each of some groups, given each row's group as int32.

    Attributes
    ----------
    starts : ndarray of int, shape (groups + 1,)
        Where each group's rows begin once they are arranged, and where the last one's end.
    """

    def __init__(self, key: Integers, groups: int) -> None:
        self._key, self._chunks = key, chunks(len(key), 16 * groups)
        counts = np.zeros((len(self._chunks), groups), dtype=np.int64)
        run_all(lambda c: _count(key[self._chunks[c]], counts[c]), range(len(counts)))
        self.starts = np.append(0, counts.sum(axis=0).cumsum())
        self._places = counts.cumsum(axis=0) - counts + self.starts[:-1]

    def arrange(self, values: Any = None) -> Any:
        """Return eight-byte values, or by default the row numbers, in order of their groups."""
        out = np.empty(len(self._key), dtype=np.int64)

        def scatter(chunk: int) -> None:
            rows = self._chunks[chunk]
            own = np.arange(rows.start, rows.stop) if values is None else values[rows]
            _scatter(self._key[rows], own.view(np.int64), self._places[chunk].copy(), out)

        run_all(scatter, range(len(self._chunks)))
        return out if values is None else out.view(values.dtype)


def group_sizes(key: Integers, groups: int, counts: Floats | None = None) -> Integers:
    """Count the rows of each group, given each row's group as int32, and any counts of copies."""
    if counts is not None:
        return np.bincount(key, counts, groups).astype(np.int64)
    return np.diff(Grouping(key, groups).starts)


def batches(starts: Integers, rows: int = CHUNK_ROWS) -> list[slice]:
    """Split groups into runs of about ``rows`` rows, given where each group starts."""
    if starts[-1] <= rows:
        return [slice(0, len(starts) - 1)]
    later = np.searchsorted(starts, np.arange(rows, starts[-1], rows), side="right") - 1
    cuts = np.union1d([0], later)
    return [slice(a, b) for a, b in zip(cuts, [*cuts[1:], len(starts) - 1], strict=True)]
