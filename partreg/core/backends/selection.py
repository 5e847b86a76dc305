"""Seeded choices of rows, which do not depend on how the rows are split into parts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.moments.copies import pattern_keys
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import chunks, run_all


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows that meet every one of some conditions. ``~selection`` is the other rows.

    Attributes
    ----------
    rows : ndarray of bool or int, optional
        A flag for each row, or for rows with counts, a number of its copies.
    clusters : ndarray of bool, optional
        A flag for each cluster code of the given ``way``.
    share : float
        Each row, or copy, is drawn with this probability, by its position and the ``seed``.
    heaps : ndarray of uint64, optional
        If given, rows with equal predictors are drawn together, unless they have one of these keys.
    """

    rows: Flags | Integers | None = None
    clusters: Flags | None = None
    way: int = 0
    share: float = 1.0
    seed: int = 0
    heaps: Integers | None = None
    inverted: bool = False

    @property
    def by_position(self) -> bool:
        """Whether the order of the rows matters."""
        return self.rows is not None or self.share < 1

    def __invert__(self) -> "Selection":
        return replace(self, inverted=not self.inverted)

    def kept(self, sample: Sample, start: int = 0) -> Flags | Integers:
        """Flag the selected rows of a part, or if they have counts, say how many copies are.

        The part's first row has the position ``start``.
        """

        def drawn(rows: slice) -> Any:
            bits = np.random.PCG64([self.seed, 4]).advance(start + rows.start)
            uniform = np.random.Generator(bits).random(rows.stop - rows.start)
            if sample.counts is None:
                return uniform < self.share
            return _binomial(uniform, whole[rows], self.share)

        kept: Any = np.ones(sample.n, bool) if sample.counts is None else sample.counts.astype(int)
        whole = kept
        if self.share < 1:
            kept = np.concatenate(run_all(drawn, chunks(sample.n)))
        if self.heaps is not None:
            keys = pattern_keys(sample, self.seed)
            kept = np.where(np.isin(keys, self.heaps), kept, whole * (keys / 2.0**64 < self.share))
        if self.rows is not None:
            own = self.rows[start : start + sample.n]
            kept = kept * own if own.dtype == bool else np.minimum(kept, own)
        if self.clusters is not None and sample.clusters is not None:
            kept = kept * self.clusters[sample.clusters[self.way]]
        if not self.inverted:
            return kept
        return ~kept if kept.dtype == bool else whole - kept


def _binomial(uniform: Floats, trials: Integers, share: float) -> Integers:
    """Turn one uniform number a row into a binomial one, which for one trial is ``u < share``."""
    from scipy.stats import binom

    # The quantile function is slow, and where a small share is drawn most rows need none of it.
    found = (uniform < -np.expm1(trials * np.log1p(-share))).astype(np.int64)
    rest = np.flatnonzero(found & (trials > 1))
    found[rest] = binom.isf(uniform[rest], trials[rest], share)
    return found
