"""Finite-sample readings of the three conditions for consistency."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.backends.memory import InMemory
from partreg.core.data.variables import Variable
from partreg.core.moments.cells import cell_moments
from partreg.core.moments.sorting import median, order_statistics
from partreg.core.solvers.base import Fit
from partreg.core.support.arrays import Floats
from partreg.core.support.checks import positive_number
from partreg.fitting.estimation import Estimation, Part
from partreg.fitting.fitted import Fitted
from partreg.fitting.neighbours import standard_deviations
from partreg.results.summary import Summary
from partreg.rules.guarantees import OPTIMAL_TREES
from partreg.theory import Family, ShiftedCubes

DELTA = 0.05


@dataclass(frozen=True, repr=False)
class Conditions:
    """Readings, at one sample size, of three quantities that must tend to 0 as n grows.

    Small values are what a consistent rule gives in the end. They prove nothing about this fit.

    Attributes
    ----------
    rule : str
    n : int
        The rows that the estimates use.
    cells : int
        The cell count m. For cubes, those that can meet a box around all but ``delta`` of the rows.
    cells_per_row : float
        Condition (a): m / n.
    complexity_per_row : float
        Condition (b): the bound on the log of the partitioning number, over n. NaN if there is no
        known family.
    wide_share : float
        Condition (c): the share of rows in cells whose rows span more than ``gamma``, once the
        outermost ``delta`` of all rows are set aside.
    gamma : tuple of float
        That length, in the units of each predictor.
    delta : float
    family : partreg.theory.Family or None
    theorem : str or None
        The result of Nobel's that covers the rule, if one does.
    notes : tuple of str
        What it assumes, and where this fit departs from that.
    """

    rule: str
    n: int
    cells: int
    cells_per_row: float
    complexity_per_row: float
    wide_share: float
    gamma: tuple[float, ...]
    delta: float
    family: Family | None
    theorem: str | None
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each condition, with its ``quantity`` and ``value``."""
        columns = {
            "quantity": ["m / n", "log(Delta) / n", "share of rows in wide cells"],
            "value": [self.cells_per_row, self.complexity_per_row, self.wide_share],
        }
        return pd.DataFrame(columns, index=pd.Index(["a", "b", "c"], name="condition"))

    def summary(self) -> Summary:
        """Return the readings and the notes as a report."""
        facts = [
            ("Partition", self.rule),
            ("Family", str(self.family or "none known")),
            ("Covered by", self.theorem or "no theorem"),
            ("Rows (n)", f"{self.n:,}"),
            ("Cells (m)", f"{self.cells:,}"),
            ("Trimmed (delta)", f"{self.delta:g}"),
        ]
        frame = self.to_frame()
        names = [f"({letter}) {quantity}" for letter, quantity in frame["quantity"].items()]
        table = pd.DataFrame({"condition": names, "value": frame["value"].to_numpy()})
        return Summary("Conditions for Consistency", facts, [table], self.notes)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def conditions(fitted: Fitted, inner: Floats | None, gamma: Any, delta: float) -> Conditions:
    """Evaluate the three conditions, given the ``inner_extent`` of the cells if it is known."""
    variables, guarantee = fitted.variables, fitted.provenance.guarantee
    spread = standard_deviations(fitted.moments)
    lengths = spread if gamma is None else _read_gamma(gamma, len(variables))
    n, cells, cells_per_row, complexity = _counts(fitted, delta)
    notes = [*_theorem_notes(fitted), _gamma_note(variables, lengths)]
    if inner is None:
        inner = np.array([fitted.moments.low[:-1], fitted.moments.high[:-1]])
        notes.append("The rows are on Dask or not saved, so (c) trims none and may read high.")
    notes.append("These are readings at one n of quantities that must tend to 0, and not a test.")
    return Conditions(
        fitted.provenance.rule,
        n,
        cells,
        cells_per_row,
        complexity,
        _wide_share(fitted, inner, lengths),
        tuple(lengths.tolist()),
        float(delta),
        guarantee.family,
        guarantee.theorem or None,
        tuple(notes),
    )


def conditions_note(fitted: Fitted) -> str:
    """Return the summary's line about the conditions, without reading the rows."""
    theorem, cells_per_row = fitted.provenance.guarantee.theorem, _counts(fitted, DELTA)[2]
    source = f"Nobel, {theorem}" if theorem else "no theorem applies"
    return f"Rule's consistency ({source}): {cells_per_row:.2g} cells per row; see conditions()."


def _read_gamma(gamma: Any, predictors: int) -> Floats:
    given = list(gamma) if pd.api.types.is_list_like(gamma) else [gamma] * predictors
    if len(given) != predictors:
        raise ValueError(f"gamma must be one length or {predictors}, not {len(given)}")
    durations, day = (timedelta, np.timedelta64), pd.Timedelta(days=1)
    days = [length / day if isinstance(length, durations) else length for length in given]
    return np.array([positive_number("gamma", length) for length in days])


def _counts(fitted: Fitted, delta: float) -> tuple[int, int, float, float]:
    """Return n, m, and the readings of (a) and (b)."""
    moments, guarantee = fitted.moments, fitted.provenance.guarantee
    n, cells, family = int(moments.count.sum()), guarantee.cells, guarantee.family
    if isinstance(family, ShiftedCubes):
        occupied, tail = fitted.occupied, delta / (2 * guarantee.dimension)
        low, high = (
            np.quantile(
                ends[:-1, occupied], q, 1, weights=moments.count[occupied], method="inverted_cdf"
            )
            for ends, q in ((moments.low, tail), (moments.high, 1 - tail))
        )
        cells = family.restricted_cell_count(np.maximum(high / 2 - low / 2, math.ulp(0)))
    # A fine grid on many axes has more cubes than a float can count.
    cells_per_row = cells / n if cells < 1e300 else math.inf
    return n, cells, cells_per_row, family.log_partitioning_bound(n) / n if family else math.nan


def extent_within(fitted: Fitted, fit: Fit, delta: float) -> Floats | None:
    """Return the cells' extents within a box about the medians that leaves out at most delta."""
    design, spread = fit.design, standard_deviations(fitted.moments)
    if not isinstance(design.data, InMemory):
        return None
    x, n, counts = design.sample.x, design.sample.n, design.sample.counts
    distance = np.zeros(n)
    for variable, values, unit in zip(fitted.variables, x, spread, strict=True):
        if not variable.categorical:
            np.maximum(distance, np.abs(values - median(values, counts)) / unit, out=distance)
    inside = distance <= order_statistics(distance, [design.n - 1 - int(delta * design.n)], counts)
    columns = [values[inside] for values in x]
    kept = cell_moments(design.cell[inside], len(design.moments.count), columns)
    return np.array([kept.low, kept.high])


@Part
def inner_extent(estimation: Estimation) -> Floats | None:
    """Return each cell's least and greatest x, without the outer rows of the default delta."""
    return extent_within(estimation.fitted, estimation.fit, DELTA)


def _wide_share(fitted: Fitted, inner: Floats, lengths: Floats) -> float:
    variables, count = fitted.variables, fitted.moments.count
    categorical = np.array([variable.categorical for variable in variables])
    sides = np.maximum(inner[1] - inner[0], 0.0)
    with np.errstate(over="ignore"):
        diameter = np.linalg.norm((sides / lengths[:, np.newaxis])[~categorical], axis=0)
    return float(count[(diameter > 1) | sides[categorical].any(axis=0)].sum() / count.sum())


def _gamma_note(variables: tuple[Variable, ...], lengths: Floats) -> str:
    spans = [
        f"one level of {variable.name}"
        if variable.categorical
        else f"{length:.3g}{' days' * (variable.kind != 'number')} in {variable.name}"
        for variable, length in zip(variables, lengths, strict=True)
    ]
    return f"A cell is wide if its rows span more than gamma: {', '.join(spans)}."


def _departures(fitted: Fitted) -> list[str]:
    """Return the features of a fit that the theorems do not allow for."""
    settings, provenance = fitted.settings, fitted.provenance
    quantile, polynomial = fitted.loss.kink is not None, settings.degree > 0
    found = {
        "weights": bool(provenance.weights),
        "controls, effects or exposure": fitted.is_adjusted,
        "dependent rows": bool(provenance.clusters) or fitted.errors.name == "HAC",
        "loss": not (fitted.loss.is_mean or quantile),
        "splines": settings.smoothness > 0,
        "unclipped polynomials": polynomial and settings.truncate is None,
        "polynomials under a link": polynomial and fitted.loss.has_link,
        "polynomial quantiles": polynomial and quantile,
        "quantiles in an optimal tree": quantile and provenance.guarantee.theorem == OPTIMAL_TREES,
    }
    return [feature for feature, present in found.items() if present]


def _theorem_notes(fitted: Fitted) -> list[str]:
    guarantee = fitted.provenance.guarantee
    if not guarantee.theorem:
        return [f"No theorem covers this rule: {guarantee.reason}."]
    notes = [
        f"By {guarantee.theorem} (Nobel), cell means are consistent for independent, identically "
        f"distributed rows with bounded y if {guarantee.reason}."
    ]
    if guarantee.theorem == OPTIMAL_TREES:
        notes.append("An optimal tree need not satisfy (c).")
        if guarantee.automatic:
            notes.append("The automatic size is capped at that rate, but not forced to grow.")
    elif guarantee.automatic:
        notes.append("The automatic size is kept between limits that grow at such rates.")
    if departures := _departures(fitted):
        notes.append(f"The theory does not allow for this fit's {'; '.join(departures)}.")
    elif fitted.settings.degree:
        notes.append("Lemma 4 carries that over to clipped polynomials, as in Theorem 2.")
    elif fitted.loss.kink:
        notes.append("Theorem 3 carries that over to a quantile if the CDF rises just past it.")
    return notes
