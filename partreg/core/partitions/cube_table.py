"""Looking up cubes, each a column of d integers: by position in a small block, or by hashing."""

import math
from collections.abc import Callable

import numpy as np

from partreg.core.support.arrays import Integers
from partreg.core.support.parallel import kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SMALL_BLOCK = 1 << 17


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


@kernel
def _look_up(
    table: Integers, low: Integers, shape: Integers, cubes: Integers, insert: bool
) -> Integers:
    """Return each cube's entry in a flattened block, whose last entry is for cubes outside it.

    With ``insert``, set those entries to the cubes' column numbers instead.
    """
    found, outside = np.zeros(cubes.shape[1], dtype=np.int32), np.int32(len(table) - 1)
    for axis in range(len(cubes)):
        first, width = low[axis], shape[axis]
        for i in range(len(found)):
            step = cubes[axis, i] - first
            inside = (np.uint64(step) < np.uint64(width)) & (found[i] != outside)
            found[i] = np.int32(found[i] * width + step) if inside else outside
    for i in range(len(found)):
        if insert:
            table[np.uint32(found[i])] = i
        else:
            found[i] = table[np.uint32(found[i])]
    return found


def _small_block(cubes: Integers) -> tuple[Integers, Integers, Integers] | None:
    """Return a table of the block around some cubes, its corner and its shape, if it is small.

    Each entry is the number of a column with that cube, or else the number of columns.
    """
    if not cubes.size:
        return None
    low = cubes.min(axis=1)
    shape = cubes.max(axis=1) - low + 1
    if (size := math.prod(shape.tolist())) > max(_SMALL_BLOCK, 2 * cubes.shape[1]):
        return None
    table = np.full(size + 1, cubes.shape[1], dtype=np.int32)
    _look_up(table, low, shape, cubes, True)
    return table, low, shape


def _hashed(cubes: Integers) -> tuple[Integers, Integers]:
    """Return the slots of a hash table, and for each column the first that equals it."""
    # Spare slots make collisions, which the processor cannot predict, rare in a small table.
    size = max(min(64 * cubes.shape[1], 1 << 16), 2 * cubes.shape[1], 2)
    slots = np.zeros(1 << (size - 1).bit_length(), dtype=np.int32)
    return slots, _probe(slots, cubes, cubes, True)


def cube_finder(stored: Integers) -> Callable[[Integers], Integers]:
    """Return a function that finds cubes among K distinct columns, and gives K for any other."""
    stored = np.require(stored, requirements=["C", "W"])
    if (block := _small_block(stored)) is None:
        slots, _ = _hashed(stored)
        return lambda cubes: _probe(slots, stored, cubes, False)
    return lambda cubes: _look_up(*block, cubes, False)


def distinct_cubes(cubes: Integers) -> Integers:
    """Return the distinct columns of an array, in any order."""
    cubes = np.require(cubes, requirements=["C", "W"])
    if (block := _small_block(cubes)) is None:
        _, first = _hashed(cubes)
        return cubes[:, np.flatnonzero(first == np.arange(len(first), dtype=np.int32))]
    return cubes[:, block[0][block[0] < cubes.shape[1]]]
