"""New data placed in a fit's cells, with whatever controls and effects it brings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.new_rows import NewRows
from partreg.core.inference.estimate import Curve
from partreg.core.partitions.sorts import SortPartition
from partreg.core.partitions.tree import TreePartition
from partreg.core.solvers.aliases import MOVED
from partreg.core.solvers.rows import Rows
from partreg.core.solvers.separation import settled
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.fitting.fitted import Fitted
from partreg.fitting.neighbours import nearest_occupied
from partreg.fitting.rows import InputRows


@dataclass(frozen=True, eq=False)
class Points:
    """m points at which to read a fit.

    Attributes
    ----------
    x : sequence of ndarray
        Each predictor's values.
    cell : ndarray of int32
        Each point's cell, or -1 if a predictor is missing.
    source : ndarray of int32
        The occupied cell that it is read from.
    unknown, borrowed : ndarray of int
        The points that lack a value, and those in an empty cell.
    missing, pooled : ndarray of int
        The points whose missing predictor is kept, and those of them for which that leaves no
        occupied cell. These count as borrowed, and get the average of the cells.
    controls : tuple of ndarray, optional
        The columns and values of the controls that the points bring.
    at_change : ndarray
        The change in ``at`` that takes those controls out of the curve.
    effects, levels : ndarray, optional
        The sum of the absorbed effects that the points bring, and their levels.
    settled : tuple of ndarray, optional
        The points whose controls separate, which count as unknown, and their means.
    beyond : ndarray of bool, optional
        The points with a new level, or whose controls lie outside the range of a basis.
    """

    x: Sequence[Floats]
    cell: Integers
    source: Integers
    unknown: Integers
    borrowed: Integers
    missing: Integers
    pooled: Integers
    at_change: Floats
    controls: tuple[Integers, Floats] | None = None
    effects: Floats | None = None
    levels: Integers | None = None
    exposure: Floats | None = None
    index: pd.Index | None = None
    settled: tuple[Integers, Floats] | None = None
    beyond: Flags | np.bool = np.False_

    def coordinates(self, fitted: Fitted, rows: slice) -> Floats:
        """Return the points to evaluate. One in an empty cell moves to its source's data."""
        x = np.array([column[rows] for column in self.x])
        if len(self.missing):
            x = np.where(np.isnan(x), fitted.moments.mean[:-1, self.source[rows]], x)
        if len(self.borrowed):
            source, moments = self.source[rows], fitted.moments
            inside = np.clip(x, moments.low[:-1, source], moments.high[:-1, source])
            x = np.where(source == self.cell[rows], x, inside)
        return np.nan_to_num(x) if len(self.unknown) else x

    def with_controls(self, rows: Rows) -> Rows:
        """Return design rows that include the points' own controls."""
        if self.controls is None:
            return rows
        return replace(rows, index=self.controls[0], value=self.controls[1])

    def shift(self, curve: Curve) -> Floats | None:
        """Return what the points' own controls and effects add to the linear predictor."""
        if self.controls is None:
            return self.effects
        coefficients = curve.coefficients[curve.basis.size :]
        index, value = self.controls
        shift = (value * coefficients[index]).sum(axis=0) + self.at_change @ coefficients
        return shift if self.effects is None else shift + self.effects

    def extrapolated(self, fitted: Fitted) -> Flags:
        """Tell which points lie in an empty cell or beyond the range of the data."""
        flags, moments = np.zeros(len(self.cell), dtype=bool), fitted.moments
        for column, low, high in zip(self.x, moments.low, moments.high, strict=False):
            flags |= (column < low.min()) | (column > high.max())
        flags[self.borrowed] = True
        return flags | self.beyond


def place(fitted: Fitted, x: Sequence[Floats], cell: Integers | None = None) -> Points:
    """Find the cell of each point, and the occupied cell that it is read from."""
    cell = fitted.partition.assign_columns(x) if cell is None else cell
    source = cell
    unknown = borrowed = missing = pooled = np.empty(0, dtype=np.intp)
    if cell.min(initial=0) < 0:
        unknown = np.flatnonzero(cell < 0)
        source = np.where(cell < 0, fitted.occupied[0], cell)
    if len(fitted.occupied) < fitted.partition.n_cells:
        borrowed = np.flatnonzero(fitted.moments.count[source] == 0)
    if fitted.settings.keep_missing:
        missing = np.flatnonzero(np.isnan(x).any(axis=0))
        pooled = missing[(cell[missing] < 0) | (fitted.moments.count[cell[missing]] == 0)]
        unknown, borrowed = np.setdiff1d(unknown, pooled), np.union1d(borrowed, pooled)
    if len(borrowed):
        stranded, moments = np.array([column[borrowed] for column in x]), fitted.located
        middle = np.average(moments.mean[:-1], axis=1, weights=moments.weight, keepdims=True)
        stranded = np.where(np.isnan(stranded), middle, stranded)
        variables, source = fitted.variables, source.copy()
        source[borrowed] = nearest_occupied(moments, variables, stranded)
    return Points(
        x, cell, source, unknown, borrowed, missing, pooled, np.zeros(len(fitted.controls))
    )


def _present(values: Mapping[int, Floats]) -> tuple[dict[int, Floats], Any]:
    """Return the values with 0 for any that is missing, and the rows that had one."""
    missing = np.logical_or.reduce([np.isnan(column) for column in values.values()])
    if not missing.any():
        return dict(values), missing
    return {row: np.nan_to_num(column) for row, column in values.items()}, missing


def _without(points: Points, missing: Flags, unseen: Flags) -> Points:
    """Mark as unknown the points with missing values, and those with unseen levels, flagged."""
    unknown = np.union1d(points.unknown, np.flatnonzero(missing | unseen))
    beyond = unseen & ~missing
    return replace(points, unknown=unknown, beyond=beyond | points.beyond)


def _with_controls(fitted: Fitted, points: Points, values: Mapping[int, Floats]) -> Points:
    controls = fitted.controls
    terms = controls.given(values)
    filled, missing = _present(values)
    index, value = controls.entries(filled, terms)
    if separations := fitted.loss.separations:
        separated, means = settled(separations, controls, filled)
        known = np.setdiff1d(np.flatnonzero(separated & ~missing), points.unknown)
        points, missing = replace(points, settled=(known, means[known])), missing | separated
    points = _without(points, missing, (controls.count[index] == 0).any(axis=0))
    at_change = np.zeros(len(controls))
    for term in terms:
        at_change[controls.spans[term]] = -fitted.at[controls.spans[term]]
    return replace(points, controls=(index, value), at_change=controls.mixed(at_change))


def _with_effects(fitted: Fitted, points: Points, values: Mapping[int, Floats]) -> Points:
    effects, estimates = fitted.effects, fitted.effect_values
    assert effects is not None and estimates is not None
    variables = effects.terms.variables
    if absent := [variable.name for row, variable in enumerate(variables) if row not in values]:
        raise ValueError(f"give all the absorbed effects or none: the data lacks {absent[0]!r}")
    filled, missing = _present(values)
    levels = effects.levels(filled)
    points = _without(points, missing, (levels < 0).any(axis=0))
    return replace(points, effects=estimates[levels].sum(axis=0), levels=levels)


def _without_unidentified(fitted: Fitted, points: Points, given: list[int]) -> Points:
    """Mark as unknown the points that an alias moves, of those whose every term is given."""
    curve, controls, aliases = fitted.curve, fitted.controls, fitted.part("aliases")
    if not aliases.size:
        return points
    absent = np.ones(len(aliases), dtype=bool)
    absent[: curve.basis.size] = False
    absent[len(curve.kept) :] = points.levels is None
    absent[curve.basis.size : len(curve.kept)] = controls.depend_on_others(given)
    rows = points.with_controls(curve.rows(points.coordinates(fitted, slice(None)), points.source))
    moved = np.zeros(len(points.cell), dtype=bool)
    for alias in aliases[:, ~aliases[absent].any(axis=0)].T:
        coefficients, effects = np.split(alias, [len(curve.kept)])
        change = rows.times(coefficients)
        change += 0.0 if points.levels is None else effects[points.levels].sum(axis=0)
        moved |= np.abs(change) > MOVED
    moved[points.borrowed] = False
    return replace(points, unknown=np.union1d(points.unknown, np.flatnonzero(moved)))


def _place_new(fitted: Fitted, rows: NewRows) -> Points:
    """Place new rows, in the cells of their own period if the fit is a sort."""
    partition, x = fitted.partition, rows.x
    if isinstance(partition, SortPartition) and rows.period is not None:
        formed = np.isin(rows.period, np.flatnonzero(partition.formed))
        cell = partition.assign_within(x[0], np.where(formed, rows.period, 0).astype(np.int32))
        points = place(fitted, x, np.where(formed & np.isfinite(x[0]), cell, np.int32(-1)))
        return replace(points, beyond=rows.beyond | (~formed & np.isfinite(rows.period)))
    if isinstance(partition, TreePartition) and rows.unseen and not fitted.settings.keep_missing:
        # A tree can always place a new level, though it was not asked to keep missing values.
        given = rows.lacks_only_new_levels(fitted.schema.predictors)
        cell = partition.with_larger_sides(fitted.moments.count).assign_columns(x)
        points = place(fitted, x, np.where(given, cell, np.int32(-1)))
        missing = np.flatnonzero(given & np.isnan(x).any(axis=0))
        return replace(points, beyond=rows.beyond, missing=missing)
    return replace(place(fitted, x), beyond=rows.beyond)


def read_points(fitted: Fitted, new: Any, *, predictors_only: bool = False) -> Points:
    """Read new data, or the model's own ``InputRows``."""
    # Controls and absorbed effects move y alike in both arms.
    predictors_only |= fitted.term > 0
    if own := isinstance(new, InputRows):
        sample = new.data.in_memory()
        cell = None if fitted.schema.within is None else fitted.partition.assign_rows(sample)
        points = place(fitted, list(sample.x), cell)
        points = replace(points, index=new.labels, exposure=sample.exposure)
        controls, effects = (
            {} if part is None or predictors_only else dict(enumerate(part))
            for part in (sample.controls, sample.effects)
        )
    else:
        rows = NewRows.read(fitted.schema, new, predictors_only=predictors_only)
        points = replace(_place_new(fitted, rows), index=rows.table.index, exposure=rows.exposure)
        controls, effects = rows.controls, rows.effects
    if controls:
        points = _with_controls(fitted, points, controls)
    if effects:
        points = _with_effects(fitted, points, effects)
    if (controls or effects) and (not own or fitted.provenance.choosing):
        points = _without_unidentified(fitted, points, fitted.controls.given(controls))
    if not own:
        rows.warn_of_new_levels(points.beyond)
    return points
