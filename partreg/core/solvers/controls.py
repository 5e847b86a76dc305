"""The columns of the controls, which are never laid out densely."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.data.sample import Sample
from partreg.core.data.schema import Terms
from partreg.core.solvers.basis import TooLargeError
from partreg.core.solvers.conditioning import example_rows, mixing_of
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import chunks, in_order

MAX_CONTROLS = 2_000


@dataclass(frozen=True, eq=False)
class Controls:
    """A column for each term and each combination of its levels.

    A row is non-zero in at most one column of each term. Baseline levels have columns too, which
    no fit may use.

    Attributes
    ----------
    terms : Terms
    origin : ndarray, shape (c,)
        What is subtracted from each column: the mean of a numeric term, to keep precision.
    mean : ndarray, shape (c,)
        The mean of each column over the weights and any exposure, after that subtraction.
    count : ndarray of int, shape (c,)
        The rows that have each column's levels.
    mixing : ndarray, shape (s, s), optional
        Where terms are nearly collinear, as the powers of a calendar year are, term j is fitted
        as the sum of ``mixing[k, j]`` times term k. ``origin`` and ``mean`` describe the terms as
        they are written.
    """

    terms: Terms
    origin: Floats
    mean: Floats
    count: Integers
    mixing: Floats | None = None

    @classmethod
    def none(cls) -> "Controls":
        """Return the controls of a model that has none."""
        return cls(Terms(), np.empty(0), np.empty(0), np.empty(0, dtype=np.int64))

    @classmethod
    def of(cls, terms: Terms, sample: Sample) -> "Controls":
        """Lay out the terms, and measure them on a sample."""
        if sample.controls is None:
            return cls.none()
        return cls.from_sums(terms, *cls.sums(terms, sample)).over_exposure(sample)

    @classmethod
    def sums(cls, terms: Terms, sample: Sample) -> tuple[Floats, Integers, float, list[Floats]]:
        """Return what ``from_sums`` needs of some rows. It adds up over parts of the rows."""
        values = sample.controls
        assert values is not None
        widths = term_widths(terms)
        if sum(widths) > MAX_CONTROLS:
            raise TooLargeError(
                f"controls need {sum(widths):,} columns, and the limit is {MAX_CONTROLS:,}. Move "
                "categories with many levels to absorb="
            )

        def totals(rows: slice) -> Floats:
            found: list[Any] = [np.empty((2, 0))]
            for term, width in zip(terms.products, widths, strict=True):
                code, amount = _code_and_amount(terms, values[:, rows], term)
                weights = None if sample.weights is None else sample.weights[rows]
                counts = None if sample.counts is None else sample.counts[rows]
                if amount is not None:
                    weights = amount if weights is None else amount * weights
                if isinstance(code, int) and weights is not None:
                    copies = len(weights) if counts is None else counts.sum()
                    found.append([[weights.sum()], [copies]])
                else:
                    index = np.asarray(code, dtype=np.intp)
                    found.append([np.bincount(index, each, width) for each in (weights, counts)])
            return np.hstack(found)

        total, count = np.sum(list(in_order(totals, chunks(sample.n))), axis=0)
        weight = sample.n if sample.weights is None else sample.weights.sum()
        return total, count.astype(np.int64), weight, [example_rows(values)]

    @classmethod
    def from_sums(
        cls, terms: Terms, total: Floats, count: Integers, weight: float, examples: list[Floats]
    ) -> "Controls":
        """Return well-conditioned controls, given their columns' sums and some rows' variables."""
        widths = np.array(term_widths(terms), dtype=np.intp)
        mean = total / weight
        origin = np.where(np.repeat(widths, widths) == 1, mean, 0.0)
        return cls(terms, origin, mean - origin, count, mixing_of(terms, np.hstack(examples)))

    def over_exposure(self, sample: Sample) -> "Controls":
        """Return the controls with means in which every unit of any exposure counts alike."""
        if sample.exposure is None:
            return self
        total, _, weight, _ = self.sums(self.terms, replace(sample, weights=sample.rates[1]))
        return replace(self, mean=total / weight - self.origin)

    def __len__(self) -> int:
        return len(self.origin)

    @cached_property
    def spans(self) -> list[slice]:
        """The columns of each term."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *term_widths(self.terms)]))]

    @cached_property
    def _labels(self) -> list[tuple[str, bool]]:
        present = {frozenset(), *map(frozenset, self.terms.products)}
        labels = []
        for term in self.terms.products:
            choices = []
            for row in term:
                variable = self.terms.variables[row]
                # As in R, a factor loses its first level when the term without it is fitted too.
                reduced = frozenset(term) - {row} in present
                levels = [
                    (f"{variable.name}[{'T.' * reduced}{level}]", reduced and code == 0)
                    for code, level in enumerate(variable.levels)
                ]
                choices.append(levels or [(variable.name, False)])
            for parts in product(*choices):
                labels.append((":".join(name for name, _ in parts), any(b for _, b in parts)))
        return labels

    @property
    def names(self) -> list[str]:
        """The name of each column, as formulaic would write it."""
        return [name for name, _ in self._labels]

    @cached_property
    def baseline(self) -> Flags:
        """The columns of baseline levels."""
        return np.array([baseline for _, baseline in self._labels], dtype=bool)

    def entries(
        self, values: Floats | Mapping[int, Floats], terms: Sequence[int] | None = None
    ) -> tuple[Integers, Floats]:
        """Return each row's columns and values as they are fitted, given the variables.

        If only some terms are given, the others count as 0.
        """
        index, value = self.written_entries(values, terms)
        if self.mixing is None:
            return index, value
        mixing = self.mixing if terms is None else self.mixing[terms]
        reached = np.flatnonzero(mixing.any(axis=0))
        starts = np.array([span.start for span in self.spans], dtype=np.int32)
        # Mixed terms have the same levels, so any one of them tells a row's.
        source = (mixing[:, reached] != 0).argmax(axis=0)
        codes = index[source] - (starts if terms is None else starts[terms])[source, np.newaxis]
        return codes + starts[reached, np.newaxis], mixing[:, reached].T @ value

    def written_entries(
        self, values: Floats | Mapping[int, Floats], terms: Sequence[int] | None = None
    ) -> tuple[Integers, Floats]:
        """Return each row's column and value for all the terms, or some, given their variables."""
        terms = range(len(self.spans)) if terms is None else terms
        shape = (len(terms), len(values[self.terms.products[terms[0]][0]]))
        index, value = np.empty(shape, dtype=np.int32), np.empty(shape)
        for slot, term in enumerate(terms):
            code, amount = _code_and_amount(self.terms, values, self.terms.products[term])
            start = self.spans[term].start
            index[slot] = start + code
            np.subtract(1.0 if amount is None else amount, self.origin[start], out=value[slot])
        return index, value

    @cached_property
    def _column_mixing(self) -> sparse.csr_array:
        assert self.mixing is not None
        matrix = sparse.lil_array((len(self), len(self)))
        for k, j in zip(*self.mixing.nonzero(), strict=True):
            matrix[np.r_[self.spans[k]], np.r_[self.spans[j]]] = self.mixing[k, j]
        return matrix.tocsr()

    def mixed(self, values: Floats) -> Floats:
        """Return a value for each column as it is fitted, given one for each as it is written."""
        return values if self.mixing is None else self._column_mixing.T @ values

    def as_written(self, coefficients: Floats) -> Floats:
        """Return the written columns' coefficients, given the fitted ones on the first axis."""
        if self.mixing is None:
            return coefficients
        found = self._column_mixing @ coefficients
        number = {frozenset(term): place for place, term in enumerate(self.terms.products)}
        # A baseline's column is the term without that factor, less the factor's other levels.
        for place in np.argsort([-len(term) for term in self.terms.products], kind="stable"):
            term = self.terms.products[place]
            for axis, row in enumerate(term):
                rest = frozenset(term) - {row}
                if self.terms.variables[row].categorical and (not rest or rest in number):
                    table = self._by_level(found, place)
                    first = table.take([0], axis)
                    table -= first
                    if rest:
                        parent = self.terms.products[number[rest]]
                        order = [*map(term.index, parent), axis, *range(len(term), table.ndim)]
                        target = self._by_level(found, number[rest])
                        target += first.transpose(order).reshape(target.shape)
        return found

    def _by_level(self, values: Floats, term: int) -> Floats:
        """Return a view of a term's part of some values, with an axis for each of its variables."""
        shape = [len(self.terms.variables[row].levels) or 1 for row in self.terms.products[term]]
        return values[self.spans[term]].reshape(*shape, *values.shape[1:])

    def given(self, values: Mapping[int, Floats]) -> list[int]:
        """Return the terms that these variables determine. None may be partly determined."""
        found = []
        for number, term in enumerate(self.terms.products):
            absent = [self.terms.variables[row].name for row in term if row not in values]
            if not absent:
                found.append(number)
            elif len(absent) < len(term):
                name = ":".join(self.terms.variables[row].name for row in term)
                raise ValueError(f"the control {name} needs a value for {absent[0]} too")
        return found

    def depend_on_others(self, terms: Sequence[int]) -> Flags:
        """Find the fitted columns that these terms do not determine."""
        absent = ~np.isin(np.arange(len(self.spans)), terms)
        absent = absent if self.mixing is None else self.mixing[absent].any(axis=0)
        return np.repeat(absent, term_widths(self.terms)).astype(bool)

    def require_seen(self, index: Integers) -> None:
        """Refuse levels that none of the fitted rows had."""
        if len(unseen := index[self.count[index] == 0]):
            raise ValueError(f"the fit never saw the level {self.names[unseen[0]]}")


def term_widths(terms: Terms) -> list[int]:
    """Count the columns of each term, with one for each combination of levels."""
    sizes = [len(variable.levels) or 1 for variable in terms.variables]
    return [prod(sizes[row] for row in term) for term in terms.products]


def _code_and_amount(
    terms: Terms, values: Floats | Mapping[int, Floats], term: tuple[int, ...]
) -> tuple[Floats | int, Floats | None]:
    """Return each row's combination of a term's levels, or 0, and the product of the rest."""
    code: Floats | int = 0
    amount: Floats | None = None
    for row in term:
        if levels := len(terms.variables[row].levels):
            code = code * levels + values[row]
        else:
            amount = values[row] if amount is None else amount * values[row]
    return code, amount
