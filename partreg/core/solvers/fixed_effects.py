"""The levels of absorbed fixed effects, and the rows that they would fit exactly."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np
import pandas as pd

from partreg.core.data.sample import Sample
from partreg.core.data.schema import Terms
from partreg.core.solvers.tables import tally
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import kernel, subroutine


def _keys(terms: Terms, term: tuple[int, ...], values: Floats | Mapping[int, Floats]) -> Integers:
    if len(term) == 1:
        return values[term[0]].astype(np.intp)
    sizes = [len(terms.variables[row].levels) for row in term]
    return np.ravel_multi_index([values[row].astype(np.intp) for row in term], sizes)


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """The levels of all the absorbed terms, numbered in one sequence from 0 to L - 1.

    Attributes
    ----------
    terms : Terms
    keys : ndarray of int, shape (L,)
        Each level's combination of its term's variables, increasing within a term.
    starts : ndarray of int, shape (f + 1,)
        Where each term's levels begin.
    """

    terms: Terms
    keys: Integers
    starts: Integers

    def __post_init__(self) -> None:
        if self.starts[-1] != len(self.keys):
            raise ValueError("the terms' levels do not add up")

    @classmethod
    def of(cls, terms: Terms, values: Floats) -> "FixedEffects":
        """Find the levels that occur."""
        keys = [np.sort(pd.unique(_keys(terms, term, values))) for term in terms.products]
        return cls(terms, np.concatenate(keys), np.cumsum([0, *map(len, keys)]))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def names(self) -> list[str]:
        """The name of each term."""
        variables = self.terms.variables
        return [":".join(variables[row].name for row in term) for term in self.terms.products]

    def levels(self, values: Floats | Mapping[int, Floats]) -> Integers:
        """Return each row's level of each term, with shape (f, m), and -1 for an unknown one."""
        found = []
        for number, term in enumerate(self.terms.products):
            start, keys = self.starts[number], _keys(self.terms, term, values)
            known = self.keys[start : self.starts[number + 1]]
            if len(known) == prod(len(self.terms.variables[row].levels) for row in term):
                found.append(start + keys)
            else:
                place = np.minimum(np.searchsorted(known, keys), len(known) - 1)
                found.append(np.where(known[place] == keys, start + place, -1))
        return np.array(found, dtype=np.int32)

    def naming_only(self, kept: Flags) -> Terms:
        """Return the terms with None for each name that none of the kept levels has."""
        variables = self.terms.variables
        named = [np.zeros(len(variable.levels), dtype=bool) for variable in variables]
        for number, term in enumerate(self.terms.products):
            own = slice(self.starts[number], self.starts[number + 1])
            codes = np.unravel_index(self.keys[own][kept[own]], [len(named[row]) for row in term])
            for row, used in zip(term, codes, strict=True):
                named[row][used] = True
        changed = [
            replace(v, levels=tuple(v.levels[i] if used else None for i, used in enumerate(flags)))
            for v, flags in zip(variables, named, strict=True)
        ]
        return replace(self.terms, variables=tuple(changed))

    def shares(self, levels: Integers, weights: Floats | None) -> Floats:
        """Return each level's share of the weight of some rows, given their levels."""
        mass = np.sum([np.bincount(term, weights, len(self)) for term in levels], axis=0)
        return mass * (len(levels) / mass.sum())


@dataclass(frozen=True, eq=False)
class SeparatedLevels:
    """The levels whose every y is on one bound of a GLM.

    Their effects are infinite, so their rows are dropped. They were picked out by y, though, and
    an average effect that left them out would be biased.

    Attributes
    ----------
    keys, starts : ndarray of int
        Those of the ``FixedEffects`` of all the levels.
    values : ndarray, shape (L,)
        That bound, or NaN for the other levels.
    mean : float
        The mean of y for each unit of exposure, over the rows of all the levels.
    """

    keys: Integers
    starts: Integers
    values: Floats
    mean: float

    @classmethod
    def of(cls, terms: Terms, sample: Sample, on_bound: Flags) -> "SeparatedLevels":
        """Find them in a sample without singletons."""
        assert sample.effects is not None
        effects = FixedEffects.of(terms, sample.effects)
        levels, values = effects.levels(sample.effects), np.full(len(effects), np.nan)
        for bound in (0, 1):
            values[tally(levels, 1.0 - (on_bound & (sample.y == bound)), len(effects)) == 0] = bound
        return cls(effects.keys, effects.starts, values, mean_rate(sample))

    def at(self, terms: Terms, rows: Sample) -> Floats:
        """Return the bound at which each row's levels fix its mean, or NaN."""
        assert rows.effects is not None
        levels = FixedEffects(terms, self.keys, self.starts).levels(rows.effects)
        values = np.append(self.values, np.nan)[levels]
        return (np.fmin.reduce(values) + np.fmax.reduce(values)) / 2


def mean_rate(rows: Sample) -> float:
    """Return the weighted mean of y for each unit of exposure."""
    exposure = 1.0 if rows.exposure is None else np.average(rows.exposure, weights=rows.weights)
    return float(np.average(rows.y, weights=rows.weights) / exposure)


def fitted_exactly(terms: Terms, sample: Sample, on_bound: Flags | None) -> Flags:
    """Find the rows that an effect fits exactly, and those that one does once these are gone.

    Such a row is alone in its level, or in a level whose every y is on the same bound, 0 or 1, of
    a GLM. It says nothing about the curve, and counting it would distort the errors (Correia
    2015). Each group of ``by`` has effects of its own.
    """
    assert sample.effects is not None
    keys = [_keys(terms, term, sample.effects) for term in terms.products]
    if sample.groups is not None:
        groups = sample.groups.astype(np.intp)
        keys = [pd.factorize(key)[0] * (groups.max() + 1) + groups for key in keys]
    codes = [key if key.max() < 4 * len(key) else pd.factorize(key)[0] for key in keys]
    starts = np.cumsum([0, *(code.max() + 1 for code in codes)])
    levels = np.array(codes, dtype=np.int32) + starts[:-1, np.newaxis].astype(np.int32)
    kind = np.ones(sample.n, dtype=np.uint8)
    if on_bound is not None:
        kind[on_bound] = 2 * sample.y[on_bound]
    exact = np.zeros(sample.n, dtype=bool)
    # All that matters about a row's copies is whether there are several.
    copies = np.ones_like(kind) if sample.counts is None else sample.counts.clip(1, 2).astype("u1")
    _peel(levels, kind, copies, int(starts[-1]), exact)
    return exact


@subroutine(inline="always")
def _is_exact(count: Integers, level: int) -> bool:
    total = count[level, 0] + count[level, 1] + count[level, 2]
    return total == 1 or total == max(count[level, 0], count[level, 2])


@kernel
def _peel(levels: Integers, kind: Integers, copies: Integers, size: int, exact: Flags) -> None:
    """Flag the rows, given whether each y is on the lower bound (0), the upper (2) or neither."""
    count, term_of = np.zeros((size, 3), dtype=np.int32), np.zeros(size, dtype=np.uint8)
    for term in range(len(levels)):
        for i in range(len(kind)):
            count[levels[term, i], kind[i]] += copies[i]
            term_of[levels[term, i]] = term
    waiting, left = np.empty(size + 1, dtype=np.int32), 0
    listed = np.zeros(size, dtype=np.bool_)
    for level in range(size):
        waiting[left], listed[level] = level, _is_exact(count, level)
        left += listed[level] and count[level, 0] + count[level, 1] + count[level, 2] > 0
    if not left:
        return
    # Each level's rows form a chain, from its last to its first.
    last, before = np.full(size, -1, dtype=np.int32), np.empty_like(levels)
    for term in range(len(levels)):
        for i in range(len(kind)):
            before[term, i], last[levels[term, i]] = last[levels[term, i]], i
    while left:
        left -= 1
        own, row = term_of[waiting[left]], last[waiting[left]]
        while row >= 0:
            for term in range(0 if exact[row] else len(levels)):
                level = levels[term, row]
                count[level, kind[row]] -= copies[row]
                if not listed[level] and _is_exact(count, level):
                    waiting[left], listed[level] = level, True
                    left += 1
            exact[row], row = True, before[own, row]
