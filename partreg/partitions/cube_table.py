"""A hash table of cubes, each a column of d integers."""

import numpy as np

from partreg.arrays import Integers
from partreg.parallel import kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _probe(slots: Integers, stored: Integers, cubes: Integers, insert: bool) -> Integers:
    """Return the column of ``stored`` that equals each cube, or the number of its columns.

    With ``insert``, ``cubes`` is ``stored`` itself, and the first of each kind enters ``slots``.
    """
    axes, count = cubes.shape
    hashes = np.zeros(count, dtype=np.uint64)
    for axis in range(axes):
        for i in range(count):
            mixed = (hashes[i] + np.uint64(cubes[axis, i])) * _MIXER
            hashes[i] = (mixed ^ (mixed >> np.uint64(32))) * _MIXER
    found = np.empty(count, dtype=np.int32)
    mask = np.uint64(len(slots) - 1)
    for i in range(count):
        slot = (hashes[i] >> np.uint64(32)) & mask
        found[i] = stored.shape[1]
        while slots[slot]:
            column = np.uint32(slots[slot] - 1)
            axis = 0
            while axis < axes and stored[np.uint32(axis), column] == cubes[np.uint32(axis), i]:
                axis += 1
            if axis == axes:
                found[i] = column
                break
            slot = (slot + np.uint64(1)) & mask
        if insert and not slots[slot]:
            slots[slot], found[i] = i + 1, i
    return found


class CubeTable:
    """Finds cubes among the columns of an int64 array of shape (d, K).

    Attributes
    ----------
    first : ndarray of int32, shape (K,)
        For each column, the first that equals it.
    """

    def __init__(self, cubes: Integers) -> None:
        self._cubes = np.require(cubes, requirements=["C", "W"])
        # Spare slots make collisions, which the processor cannot predict, rare in a small table.
        size = max(min(64 * cubes.shape[1], 1 << 16), 2 * cubes.shape[1], 2)
        self._slots = np.zeros(1 << (size - 1).bit_length(), dtype=np.int32)
        self.first = _probe(self._slots, self._cubes, self._cubes, True)

    def find(self, cubes: Integers) -> Integers:
        """Return the first column that equals each cube, or K if none does."""
        return _probe(self._slots, self._cubes, cubes, False)


def distinct_cubes(cubes: Integers) -> Integers:
    """Return the distinct columns of an array, in the order of their first appearance."""
    first = CubeTable(cubes).first
    return cubes[:, np.flatnonzero(first == np.arange(len(first), dtype=np.int32))]
