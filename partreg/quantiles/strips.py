"""Cells cut into strips, within which residuals are taken to share one distribution."""

from dataclasses import dataclass

import numpy as np

from partreg.core.solvers.design import Chunk, Design, Reading
from partreg.core.support.arrays import Floats, Integers

# The least and the greatest of this many rows bracket 95% of new values.
_FEWEST_ROWS = 39
_MOST_STRIPS = 64


@dataclass(frozen=True, eq=False)
class Strips:
    """Cuts of each cell along some position.

    Attributes
    ----------
    cuts : ndarray, shape (K, m)
        A position on a cut is in the strip below it. Unused cuts are infinite.
    starts : ndarray of int32, shape (K + 1,)
        The number of each cell's first strip.
    """

    cuts: Floats
    starts: Integers

    @classmethod
    def at(cls, cuts: Floats) -> "Strips":
        """Return the strips between these cuts."""
        return cls(cuts, np.append(0, np.cumsum(np.isfinite(cuts).sum(1) + 1)).astype(np.int32))

    @classmethod
    def of(cls, design: Design, position: Reading) -> "Strips":
        """Cut each cell into equal strips of about n ** (2 / 3) rows, a histogram's best rate."""
        count = design.moments.count
        size = max(count.sum() ** (2 / 3), _FEWEST_ROWS + 1)
        parts = np.clip(count // size, 1, _MOST_STRIPS)[:, np.newaxis]
        levels = np.minimum(np.arange(1, parts.max()) / parts, 1)
        if not levels.size:
            return cls.at(levels)
        found = design.distributions(position).quantiles(levels)
        # Rows tied at a quantile may go to either side of it, or be a strip of their own.
        sides = np.where(levels < 1, [np.nextafter(found, -np.inf), found], np.inf)
        even = cls.at(np.sort(np.hstack(list(sides))))

        def strip(chunk: Chunk) -> Integers:
            return even.locate(chunk.rows.cell, position(chunk))

        rows = design.cell_moments(lambda chunk: [chunk.y], (strip, even.count)).count
        # Ties and weights can leave a strip with few rows, which then joins the next.
        below, cuts, last = np.append(0, np.cumsum(rows)), even.cuts.copy(), 0 * count
        for j, cut in enumerate(cuts.T):
            first = even.starts[:-1]
            reached = below[np.minimum(first + j + 1, even.starts[1:])] - below[first]
            kept = np.minimum(reached - last, count - reached) >= max(size / 2, _FEWEST_ROWS)
            cut[~kept], last = np.inf, np.where(kept, reached, last)
        return cls.at(np.sort(cuts)[:, : np.isfinite(cuts).sum(axis=1).max()])

    @property
    def count(self) -> int:
        """The number of strips in all the cells."""
        return int(self.starts[-1])

    @property
    def cell(self) -> Integers:
        """The cell of each strip."""
        return np.repeat(np.arange(len(self.cuts), dtype=np.int32), np.diff(self.starts))

    def locate(self, cell: Integers, position: Floats) -> Integers:
        """Return the strip of each point."""
        strip = self.starts[cell]
        for cut in self.cuts.T:
            strip += position > cut[cell]
        return strip
