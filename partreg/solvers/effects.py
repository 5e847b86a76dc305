"""The levels of absorbed fixed effects, and the rows that are alone in theirs."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from partreg.data.sample import Sample
from partreg.data.schema import Terms
from partreg.support.arrays import Flags, Floats, Integers
from partreg.support.parallel import kernel


def _keys(terms: Terms, term: tuple[int, ...], values: Floats | Mapping[int, Floats]) -> Integers:
    if len(term) == 1:
        return values[term[0]].astype(np.intp)
    sizes = [len(terms.variables[row].levels) for row in term]
    return np.ravel_multi_index([values[row].astype(np.intp) for row in term], sizes)


@dataclass(frozen=True, eq=False)
class Effects:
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
    def of(cls, terms: Terms, values: Floats) -> "Effects":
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

    def shares(self, levels: Integers, weights: Floats | None) -> Floats:
        """Return each level's share of the weight of some rows, given their levels."""
        mass = np.sum([np.bincount(term, weights, len(self)) for term in levels], axis=0)
        return mass * (len(levels) / mass.sum())


def singletons(terms: Terms, sample: Sample) -> Flags:
    """Find the rows that are alone in a level, and those that are once these are gone.

    An effect fits such a row exactly, so it says nothing about the curve, and counting it would
    distort the errors (Correia 2015). Each group of ``by`` has effects of its own.
    """
    assert sample.effects is not None
    keys = [_keys(terms, term, sample.effects) for term in terms.products]
    if sample.groups is not None:
        groups = sample.groups.astype(np.intp)
        keys = [pd.factorize(key)[0] * (groups.max() + 1) + groups for key in keys]
    codes = [key if key.max() < 4 * len(key) else pd.factorize(key)[0] for key in keys]
    counts = [np.bincount(code) for code in codes]
    alone = np.zeros(sample.n, dtype=bool)
    if any((count == 1).any() for count in counts):
        starts = np.cumsum([0, *map(len, counts)])
        _peel(np.array(codes) + starts[:-1, np.newaxis], np.concatenate(counts), alone)
    return alone


@kernel
def _peel(levels: Integers, count: Integers, alone: Flags) -> None:
    # Once a level has one row left, the sum of its row numbers is that row.
    row_sum = np.zeros(len(count), dtype=np.int64)
    for term in range(len(levels)):
        for i in range(len(alone)):
            row_sum[levels[term, i]] += i
    waiting, left = np.empty(len(count), dtype=np.int64), 0
    for level in range(len(count)):
        waiting[left] = level
        left += count[level] == 1
    while left:
        left -= 1
        if count[waiting[left]] == 1:
            row = row_sum[waiting[left]]
            alone[row] = True
            for term in range(len(levels)):
                level = levels[term, row]
                count[level] -= 1
                row_sum[level] -= row
                if count[level] == 1:
                    waiting[left] = level
                    left += 1
