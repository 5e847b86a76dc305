"""Telling rows that are copies, as a join makes them, from independent rows that merely tie.

A row's pattern is its predictors. Rows are only ever grouped by pattern: grouping them by y too
would put the events of a 0/1 response on one side of a split, and the other rows on the other.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.sample import Sample
from partreg.core.support.arrays import Flags, Floats, Integers, read_only, weights_or_empty
from partreg.core.support.parallel import CHUNK_ROWS, in_order, kernel, slices_of, subroutine

_SLOTS = 1 << 12
# Fewer repeated patterns than this, or fewer with an unusual y, could well agree by chance.
_FEWEST_REPEATED, _FEWEST_UNUSUAL = 50, 10
# If every pattern is repeated equally often, a few unusual ones that agree are evidence enough.
_FEWEST_EVENTS = 3
# Up to this share of them may hold rows that only happen to have equal predictors.
FEW_MIXED = 0.1
# Holding out patterns with more different rows than this would lose more than their copies cost.
_FEW_DIFFERENT = 5
# A code has at least this share as many values as there are patterns. Whole numbers are no codes
# if they could take more than this many times as many.
_CODE_SHARE, _CODE_ROOM = 0.2, 10
_FEW_LONE = 0.05


@subroutine(inline="always")
def _mixed(key: Any) -> Any:
    # The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@kernel
def _hash_rows(x: Floats, start: int, seed: int, keys: Integers) -> None:
    for i in range(len(keys)):
        keys[i] = _mixed(np.uint64(seed + 1))
    for axis in range(len(x)):
        for i in range(len(keys)):
            # All missing values are alike, and so are the two zeros.
            value = np.float64(np.inf if np.isnan(x[axis, start + i]) else x[axis, start + i] + 0.0)
            keys[i] = _mixed(keys[i] ^ value.view(np.uint64))


def pattern_keys(sample: Sample, seed: int = 0, rows: slice | None = None) -> Integers:
    """Return a number for each row that looks random, and is the same for equal predictors."""
    rows = rows or slice(0, sample.n)
    keys = np.empty(rows.stop - rows.start, dtype=np.uint64)
    _hash_rows(read_only(sample.x), rows.start, seed % 2**62, keys)
    return keys


@kernel
def _take_in(keys: Integers, y: Floats, counts: Floats, held: Integers, tallies: Floats) -> None:
    """Keep the least key that falls in each slot, and tally that pattern's rows."""
    for i in range(len(keys)):
        slot = keys[i] & np.uint64(len(held) - 1)
        if keys[i] > held[slot]:
            continue
        if keys[i] < held[slot]:
            held[slot], tallies[slot, 0], tallies[slot, 2] = keys[i], 0.0, np.inf
        count = counts[i] if len(counts) else 1.0
        tallies[slot, 0] += count
        if y[i] < tallies[slot, 2]:
            tallies[slot, 1], tallies[slot, 2] = count, y[i]
        elif y[i] == tallies[slot, 2]:
            tallies[slot, 1] += count


@dataclass(frozen=True, eq=False)
class Patterns:
    """A bounded sample of the patterns, each with all its rows. It adds up over parts of the rows.

    Attributes
    ----------
    keys : ndarray of uint64, shape (S,)
    tallies : ndarray, shape (S, 3)
        The pattern's rows, those of them that have its least y, and that y.
    """

    keys: Integers
    tallies: Floats

    @classmethod
    def of(cls, sample: Sample) -> "Patterns":
        """Sample the patterns of some rows."""

        def of_run(run: slice) -> Patterns:
            found = cls(np.full(_SLOTS, 2**64 - 1, dtype=np.uint64), np.zeros((_SLOTS, 3)))
            for start in range(run.start, run.stop, CHUNK_ROWS):
                rows = slice(start, min(start + CHUNK_ROWS, run.stop))
                columns = map(read_only, (sample.y[rows], weights_or_empty(sample.counts, rows)))
                _take_in(pattern_keys(sample, 0, rows), *columns, found.keys, found.tallies)
            return found

        runs = in_order(of_run, slices_of(sample.n, max(-(-sample.n // 4), 8 * CHUNK_ROWS)))
        return sum(runs, start=next(runs))

    def __add__(self, other: "Patterns") -> "Patterns":
        keys = np.minimum(self.keys, other.keys)
        rows, lowest, least = np.stack([self.tallies.T, other.tallies.T], axis=1)
        kept = np.array([self.keys, other.keys]) == keys
        low = np.where(kept, least, np.inf).min(axis=0)
        tallies = (rows * kept).sum(axis=0), (lowest * kept * (least == low)).sum(axis=0), low
        return Patterns(keys, np.column_stack(tallies))

    @property
    def mixed_share(self) -> float:
        """The share of the repeated patterns that have more than one y."""
        rows, lowest, _ = self.tallies.T
        return int(np.sum(lowest < rows)) / max(int(np.sum(rows > 1)), 1)

    @property
    def _common_factor(self) -> int:
        return int(np.gcd.reduce(self.tallies[:, :2].astype(int), axis=None))

    def are_codes(self, sizes: Floats, categorical: Flags) -> bool:
        """Tell whether predictors with this many possible values are codes that new rows share.

        A route gives a flight's distance, and a shop nearly gives its kind of sale. Such rows
        agree in y without being copies, and holding a code out whole would hide what it says.
        """
        rows = self.tallies[:, 0]
        patterns = -_SLOTS * np.log1p(-np.count_nonzero(rows) / (_SLOTS + 1))
        return bool(
            np.all(categorical | (sizes <= _CODE_ROOM * patterns))
            and sizes.max() >= _CODE_SHARE * patterns
            and np.sum(rows == 1) < _FEW_LONE * rows.sum()
            and (categorical[sizes.argmax()] or self._common_factor == 1)
        )

    @property
    def are_copies(self) -> bool:
        """Whether the rows of a pattern agree in y far more often than independent ones would."""
        repeated = self.tallies[:, 0] > 1
        if np.count_nonzero(repeated) < _FEWEST_REPEATED:
            return False
        rows, lowest, least = self.tallies[repeated].T
        mixed, unusual = int(np.sum(lowest < rows)), _beside_commonest(least[lowest == rows])
        # If one class was repeated, as by class weights, the lone rows show that y has others.
        lone = self.tallies[self.tallies[:, 0] == 1, 2]
        if 2 * (differing := int(np.sum(lone != np.median(least)))) > len(lone):
            unusual = max(unusual, min(differing, len(rows)))
        # Where y is nearly constant, patterns agree on its usual value by chance.
        if self.mixed_share <= FEW_MIXED and unusual >= max(_FEWEST_UNUSUAL, 2 * mixed):
            return True
        # With rounded predictors a pattern holds a few different rows. Their copies still show, if
        # y takes so many values that it would not tie otherwise, or if every row has as many.
        tied, factor = least[lowest > 1], self._common_factor
        if factor > 1 and (mixed or unusual >= _FEWEST_EVENTS):
            return bool(np.median(rows) / factor <= _FEW_DIFFERENT)
        is_fine = _beside_commonest(tied) >= max(0.98 * len(tied), _FEWEST_REPEATED, len(rows) / 2)
        return is_fine and bool(np.median(rows / lowest) <= _FEW_DIFFERENT)


def _beside_commonest(values: Floats) -> int:
    return len(values) - int(np.unique(values, return_counts=True)[1].max(initial=0))


def _in_heaps(sample: Sample, pattern: Integers) -> Flags:
    """Flag the rows of any very common pattern with several y, such as a predictor's 0.

    Those rows merely tie, and holding them out together would leave none like them behind.
    """
    rows, some_y = np.bincount(pattern, sample.counts), np.empty(pattern.max() + 1)
    some_y[pattern] = sample.y
    is_mixed = np.bincount(pattern, sample.y != some_y[pattern]) > 0
    return (is_mixed & (rows > max(sample.nobs / 100, _FEW_DIFFERENT * np.median(rows))))[pattern]


def heap_keys(sample: Sample, seed: int) -> Integers:
    """Return the keys of the patterns whose rows are not to be kept together."""
    keys = pattern_keys(sample, seed)
    return np.unique(keys[_in_heaps(sample, pd.factorize(keys)[0])])


def pattern_numbers(sample: Sample) -> Integers:
    """Number each row's pattern, in order of appearance. In a heap, each row has its own."""
    pattern = pd.factorize(pattern_keys(sample))[0]
    return pd.factorize(np.where(_in_heaps(sample, pattern), -1 - np.arange(sample.n), pattern))[0]


def one_row_a_pattern(sample: Sample) -> Sample:
    """Return each pattern as one row, with the total weight and the mean response of its rows."""
    pattern = pattern_numbers(sample)
    weights = np.ones(sample.n) if sample.weights is None else sample.weights
    mass, first = np.bincount(pattern, weights), np.unique(pattern, return_index=True)[1]
    changes: dict[str, Any] = {"weights": mass, "counts": None}
    for name in ("y", "adjusted_y", "exposure"):
        if (values := getattr(sample, name, None)) is not None:
            departures = weights * (values - values[first][pattern])
            changes[name] = values[first] + np.bincount(pattern, departures) / mass
    return replace(sample.at(first), **changes).with_unit_weights()
