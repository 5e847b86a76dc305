"""Keeping each block's rows in one order from pass to pass, as drawing by position needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.support.arrays import Floats, read_only
from partreg.core.support.parallel import kernel

# A sum over a block's values that depends on their order, and one that does not.
Checksum = tuple[int, int]
# An odd multiplier with well-mixed bits: 2^64 over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class RowOrderError(ValueError):
    """A block's rows came in another order than in the first pass."""


def is_shuffled(frame: Any) -> bool:
    """Tell whether a Dask DataFrame comes from a shuffle, whose order depends on timing."""
    steps = [type(step).__name__ for step in frame.expr.lower_completely().walk()]
    return any("Shuffle" in step or "P2P" in step for step in steps)


def _columns(sample: Sample) -> list[Floats]:
    weights = [column for column in (sample.weights, sample.counts) if column is not None]
    return [sample.y, *sample.x, *weights, *([] if sample.controls is None else sample.controls)]


@kernel
def _sums(bits: Any) -> Checksum:
    ordered = unordered = np.uint64(0)
    for i in range(len(bits)):
        folded = bits[i] ^ (bits[i] >> np.uint64(32))
        ordered += folded * np.uint64(2 * i + 1)
        unordered += folded
    return int(ordered), int(unordered)


def checksum(sample: Sample) -> Checksum:
    """Return the checksums of a block's rows."""
    ordered, unordered = zip(*(_sums(_bits(column)) for column in _columns(sample)), strict=True)
    return hash(ordered), hash(unordered)


def _bits(column: Floats) -> Any:
    return read_only(column).view(np.uint64)


@dataclass(frozen=True)
class RowOrder:
    """Where each block's rows stand among all the rows.

    Attributes
    ----------
    starts : tuple of int
        The usable rows before each block, and then their total.
    checksums : tuple
        Those of each block in the first pass, or None where it had no rows.
    by_content : bool
        Whether each block is sorted, as the frame's own order is not reproducible.
    """

    starts: tuple[int, ...]
    checksums: tuple[Checksum | None, ...]
    by_content: bool

    def verify(self, block: int, found: Checksum | None) -> None:
        """Refuse a block whose checksums differ from those of the first pass."""
        if found == (first := self.checksums[block]):
            return
        advice = "Call .persist() on it, or write it to files first"
        if found is None or first is None or found[1] != first[1]:
            raise ValueError(
                "the Dask DataFrame gave different rows in two passes, so a sample of them cannot "
                f"be kept apart from the rest. {advice}"
            )
        if not self.by_content:
            raise RowOrderError(f"the Dask DataFrame changed the order of its rows. {advice}")

    def arranged(self, sample: Sample) -> Sample:
        """Return a block as it is, or in the order of a hash on which only equal rows tie."""
        if not self.by_content:
            return sample
        key = np.zeros(sample.n, dtype=np.uint64)
        for column in [*_columns(sample), *([] if sample.clusters is None else sample.clusters)]:
            key ^= _bits(column)
            key ^= key >> np.uint64(32)
            key *= _MIXER
        return sample.at(np.argsort(key))
