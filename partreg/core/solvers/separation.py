"""Rows whose response a control predicts perfectly, so that its coefficient is not finite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.moments.cells import cell_moments
from partreg.core.solvers.controls import Controls
from partreg.core.support.arrays import Flags, Floats


@dataclass(frozen=True)
class Separation:
    """A control column that settles y wherever it is not at one value.

    Attributes
    ----------
    column : int
    pivot : float
        That value, which is 0 for the indicator of a level.
    below, above : float
        The mean of y on each side of it, or NaN if that depends on the cell too.
    """

    column: int
    pivot: float = 0.0
    below: float = np.nan
    above: float = np.nan


def _uncentred(controls: Controls) -> Controls:
    return replace(controls, origin=np.zeros(len(controls)))


def settled(
    separations: Sequence[Separation], controls: Controls, values: Mapping[int, Floats]
) -> tuple[Flags, Floats]:
    """Return the rows that are separated, and their means. Some variables may be left out."""
    rows, raw = len(next(iter(values.values()))), _uncentred(controls)
    first, means = np.full(rows, len(separations)), np.full(rows, np.nan)
    for term in controls.given(values):
        span = controls.spans[term]
        own = [(n, s) for n, s in enumerate(separations) if span.start <= s.column < span.stop]
        if not own:
            continue
        (index,), (value,) = raw.written_entries(values, [term])
        for number, each in own:
            offset = value * (index == each.column) - each.pivot
            # A later separation holds only among the rows that the earlier ones left.
            found = np.flatnonzero((offset != 0) & (first > number))
            first[found], means[found] = number, np.where(offset[found] < 0, each.below, each.above)
    return first < len(separations), means


def _separating(controls: Controls, values: Floats, kind: Floats) -> list[Separation]:
    """Find the columns that separate, given whether each y is 0, between the bounds, or 1."""
    found, raw = [], _uncentred(controls)
    totals = np.bincount(kind.astype(np.intp), None, 3)
    for term, span in enumerate(controls.spans):
        (index,), (value,) = raw.written_entries(values, [term])
        group = (3 * (index - span.start) + kind).astype(np.int32)
        moments = cell_moments(group, 3 * (span.stop - span.start), [value])
        count, low, high = (a.reshape(-1, 3) for a in (moments.count, moments.low, moments.high))
        # A column is 0 in the rows of the term's other levels.
        low = np.where(count < totals, np.minimum(low, 0), low)
        high = np.where(count < totals, np.maximum(high, 0), high)
        varies = low.min(axis=1) < high.max(axis=1)
        for sign, least, most in ((1, low, high), (-1, -high, -low)):
            floor, ceiling = most[:, :2].max(axis=1), least[:, 1:].min(axis=1)
            for column in np.flatnonzero(varies & (floor <= ceiling)).tolist():
                pivot = sign * np.clip(0.0, floor[column], ceiling[column]) or 0.0
                sides = (0.0, 1.0 if totals[2] else np.nan)[::sign]
                found.append(Separation(span.start + column, float(pivot), *sides))
    # Of two columns that say the same, such as a factor's two levels, the one at 0 names the rows.
    return [each for each in found if not each.pivot] or found


def find_separations(
    controls: Controls, sample: Sample, on_bound: Flags
) -> tuple[list[Separation], Flags]:
    """Return the columns that separate on their own, and the rows that they leave.

    Setting some rows aside can leave another column separating, so the search is repeated.
    """
    assert sample.controls is not None
    kind = np.where(on_bound, 2 * sample.y, 1.0)
    found: list[Separation] = []
    keep, values = np.ones(sample.n, dtype=bool), sample.controls
    while (kind != 1).any() and (more := _separating(controls, values, kind)):
        found += more
        left = ~settled(more, controls, dict(enumerate(values)))[0]
        keep[keep], kind, values = left, kind[left], values.compress(left, axis=1)
        if not len(kind) or kind.min() == kind.max() != 1:
            raise ValueError(
                f"the control {controls.names[found[0].column]} predicts the response perfectly "
                "(separation), and no rows are left to estimate the curve. Drop it or merge its "
                "levels"
            )
    return found, keep


def describe_separations(separations: Sequence[Separation], controls: Controls) -> list[str]:
    """Return a name for the rows of each separation."""
    names, numeric = controls.names, {s.start for s in controls.spans if s.stop - s.start == 1}
    return [
        f"{names[each.column]} != {each.pivot:g}"
        if each.pivot or each.column in numeric
        else names[each.column].replace("[T.", "[")
        for each in separations
    ]
