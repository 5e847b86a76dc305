"""Finite-sample readings of the three conditions for consistency."""

import math
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Floats
from partreg.checks import positive_number
from partreg.data.variables import Variable
from partreg.fits.design import Design
from partreg.fits.quantile import Quantile
from partreg.moments.cells import CellMoments, cell_moments
from partreg.results.analysis import Analysis
from partreg.results.neighbours import standard_deviations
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


def conditions(analysis: Analysis, gamma: Any = None, delta: float = DELTA) -> Conditions:
    """Evaluate the three conditions for a fit. See ``PartitionResults.conditions``."""
    if isinstance(delta, bool) or not isinstance(delta, Real) or not 0 <= float(delta) < 1:
        raise ValueError(f"delta must be at least 0 and below 1, not {delta!r}")
    variables, guarantee = analysis.variables, analysis.record.guarantee
    spread = standard_deviations(analysis.moments)
    lengths = spread if gamma is None else _read_gamma(gamma, len(variables))
    n, cells, cells_per_row, complexity = _counts(analysis, delta)
    notes = [*_theorem_notes(analysis), _gamma_note(variables, lengths)]
    try:
        kept = _trimmed(analysis.fit.design, variables, spread, delta)
    except ValueError:
        kept = analysis.moments
        notes.append("The rows are on Dask or not saved, so (c) trims none and may read high.")
    notes.append("These are readings at one n of quantities that must tend to 0, and not a test.")
    return Conditions(
        analysis.record.rule,
        n,
        cells,
        cells_per_row,
        complexity,
        _wide_share(analysis, kept, lengths),
        tuple(lengths.tolist()),
        float(delta),
        guarantee.family,
        guarantee.theorem or None,
        tuple(notes),
    )


def conditions_note(analysis: Analysis) -> str:
    """Return the summary's line about the conditions, without reading the rows."""
    theorem, cells_per_row = analysis.record.guarantee.theorem, _counts(analysis, DELTA)[2]
    source = f"Nobel, {theorem}" if theorem else "no theorem applies"
    return f"Rule's consistency ({source}): {cells_per_row:.2g} cells per row; see conditions()."


def _read_gamma(gamma: Any, predictors: int) -> Floats:
    given = list(gamma) if pd.api.types.is_list_like(gamma) else [gamma] * predictors
    if len(given) != predictors:
        raise ValueError(f"gamma must be one length or {predictors}, not {len(given)}")
    durations, day = (timedelta, np.timedelta64), pd.Timedelta(days=1)
    days = [length / day if isinstance(length, durations) else length for length in given]
    return np.array([positive_number("gamma", length) for length in days])


def _counts(analysis: Analysis, delta: float) -> tuple[int, int, float, float]:
    """Return n, m, and the readings of (a) and (b)."""
    moments, guarantee = analysis.moments, analysis.record.guarantee
    n, cells, family = int(moments.count.sum()), guarantee.cells, guarantee.family
    if isinstance(family, ShiftedCubes):
        occupied, tail = analysis.occupied, delta / (2 * guarantee.dimension)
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


def _trimmed(
    design: Design, variables: tuple[Variable, ...], spread: Floats, delta: float
) -> CellMoments:
    """Return the cells' moments within a box about the medians that leaves out at most delta."""
    x, n = design.sample.x, design.sample.n
    distance = np.zeros(n)
    for variable, values, unit in zip(variables, x, spread, strict=True):
        if not variable.categorical:
            np.maximum(distance, np.abs(values - np.median(values)) / unit, out=distance)
    last = n - 1 - int(delta * n)
    inside = distance <= np.partition(distance, last)[last]
    columns = [values[inside] for values in x]
    return cell_moments(design.cell[inside], len(design.moments.count), columns)


def _wide_share(analysis: Analysis, kept: CellMoments, lengths: Floats) -> float:
    variables, count = analysis.variables, analysis.moments.count
    categorical = np.array([variable.categorical for variable in variables])
    sides = np.maximum(kept.high - kept.low, 0.0)[: len(variables)]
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


def _departures(analysis: Analysis) -> list[str]:
    """Return the features of a fit that the theorems do not allow for."""
    settings, record = analysis.settings, analysis.record
    quantile, polynomial = isinstance(analysis.loss, Quantile), settings.degree > 0
    found = {
        "weights": bool(record.weights),
        "controls, effects or exposure": analysis.is_adjusted,
        "dependent rows": bool(record.clusters) or analysis.errors.name == "HAC",
        "splines": settings.smoothness > 0,
        "unclipped polynomials": polynomial and settings.truncate is None,
        "polynomials under a link": polynomial and analysis.loss.has_link,
        "polynomial quantiles": polynomial and quantile,
        "quantiles in an optimal tree": quantile and record.guarantee.theorem == OPTIMAL_TREES,
    }
    return [feature for feature, present in found.items() if present]


def _theorem_notes(analysis: Analysis) -> list[str]:
    guarantee = analysis.record.guarantee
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
    if departures := _departures(analysis):
        notes.append(f"The theory does not allow for this fit's {'; '.join(departures)}.")
    elif analysis.settings.degree:
        notes.append("Lemma 4 carries that over to clipped polynomials, as in Theorem 2.")
    elif isinstance(analysis.loss, Quantile):
        notes.append("Theorem 3 carries that over to a quantile if the CDF rises just past it.")
    return notes
