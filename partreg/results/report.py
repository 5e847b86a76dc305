"""What a fit's summary says."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from partreg.data.expression import count_rows
from partreg.fits.separation import describe_separations
from partreg.results.analysis import Analysis
from partreg.results.cell_tables import cell_flags, cell_table
from partreg.results.conditions import conditions_note
from partreg.results.summary import Summary

if TYPE_CHECKING:
    from partreg.results.results import PartitionResults

_NAMES_SHOWN = 8


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _local_fit(analysis: Analysis) -> str:
    degree, smoothness = analysis.settings.degree, analysis.settings.smoothness
    if smoothness:
        return f"Spline, degree {degree}, smoothness {smoothness}"
    return f"Polynomial, degree {degree}" if degree else "Constant"


def _facts(results: "PartitionResults", analysis: Analysis) -> list[tuple[str, str]]:
    errors = analysis.errors
    lags = f" ({errors.lags} lags)" if errors.name == "HAC" else ""
    return [
        ("Dep. Variable", analysis.schema.response),
        (
            "Predictors",
            _listed([variable.name for variable in analysis.variables]),
        ),
        ("Partition", analysis.record.rule),
        ("Fit in cells", _local_fit(analysis)),
        ("Method", analysis.loss.name),
        ("Covariance Type", errors.name + lags),
        ("No. Observations", f"{results.nobs:,}"),
        ("Dropped (missing)", f"{analysis.record.missing:,}"),
        ("Cells", f"{len(analysis.occupied):,}"),
        ("Df Model", f"{results.df_model:,}"),
        ("Df Residuals", f"{results.df_resid:,}"),
        (
            "R-squared" if analysis.loss.is_quadratic else "Pseudo R-squared",
            f"{results.rsquared:.3f}",
        ),
    ]


def _sample_notes(analysis: Analysis) -> list[str]:
    record, notes = analysis.record, []
    if record.weights:
        dropped = f"; {count_rows(record.weightless)} with weight 0 dropped"
        notes.append(f"Weighted by {record.weights}{dropped * bool(record.weightless)}.")
    if record.singletons:
        notes.append(f"Dropped as alone in an absorbed level: {count_rows(record.singletons)}.")
    if record.choosing:
        notes.append(
            f"Honest fit: another {count_rows(record.choosing)} chose the cells, and the estimates "
            "do not use them."
        )
    if record.separated:
        names = describe_separations(analysis.loss.separations, analysis.controls)
        notes.append(
            f"Set aside {count_rows(record.separated)} whose response the controls predict "
            f"perfectly (separation){': ' * bool(names)}{_listed(names)}."
        )
    schema = analysis.schema
    for variable in (*schema.predictors.variables, *schema.controls.variables):
        if pair := variable.lookalikes():
            notes.append(
                f"{variable.name} has both {pair[0]!r} and {pair[1]!r}, as separate levels."
            )
    if record.clusters:
        ways = " and ".join(
            f"{name} ({count:,} cluster{'s' * (count > 1)})" for name, count in record.clusters
        )
        notes.append(f"Errors are clustered by {ways}.")
    return notes


def _adjustment_notes(analysis: Analysis) -> list[str]:
    controls, curve, notes = analysis.controls, analysis.main.curve, []
    if len(controls):
        notes.append(f"The curve holds the controls at {analysis.record.at}.")
        if both := [c for c in analysis.schema.predictors.columns if c in controls.terms.columns]:
            notes.append(
                f"The controls use {_listed(both)} too, and the cells leave that part out."
            )
        dropped = ~curve.kept[curve.basis.size :] & ~controls.baseline & (controls.count > 0)
        if dropped.any():
            names = controls.names
            listed = _listed([names[column] for column in np.flatnonzero(dropped)])
            notes.append(f"Dropped as collinear: {listed}.")
    if analysis.effects is not None:
        terms = zip(analysis.effects.names, np.diff(analysis.effects.starts), strict=True)
        listed = ", ".join(f"{name} ({levels:,} levels)" for name, levels in terms)
        notes.append(f"Absorbed effects, held at their average: {listed}.")
        if cell_flags(analysis)["not identified"].any():
            notes.append(
                "No absorbed level links the cells flagged as not identified to the rest. They "
                "have no estimate, and the average effect leaves their rows out."
            )
    if analysis.record.incomparable:
        notes.append(f"Not comparable with other groups: {analysis.record.incomparable}.")
    if analysis.loss.has_link:
        unit = " per unit of exposure" * analysis.has_exposure
        notes.append(f"Cell estimates are means of y{unit}; params are on the scale of the link.")
    return notes


def _notes(analysis: Analysis) -> list[str]:
    if analysis.errors.name == "none":
        covers = (
            "No standard errors: with honest=False the same rows chose the cells and estimate "
            "them, so intervals would not cover."
        )
    else:
        where = ", at its mean of x" * bool(analysis.settings.degree)
        covers = (
            f"Intervals cover each cell's population fit{where}. For the regression function "
            "itself, use get_prediction() or conf_band()."
        )
    flagged = [
        f"{name} ({count:,})"
        for name, cells in cell_flags(analysis).items()
        if (count := int(cells.sum()))
    ]
    trouble = [f"Flagged cells: {', '.join(flagged)}. See diagnostics()."] if flagged else []
    remarks = [*analysis.record.remarks, *analysis.partition.remarks()]
    setting = [*_sample_notes(analysis), *_adjustment_notes(analysis)]
    return [covers, *remarks, *setting, *trouble, conditions_note(analysis)]


def summarise(
    results: "PartitionResults", analysis: Analysis, alpha: float, max_rows: int | None
) -> Summary:
    """Return the summary of a fit."""
    limits = f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"
    cells = cell_table(analysis, alpha).iloc[:, :6]
    tables = [cells.set_axis(["cell", "n", "estimate", "std err", *limits], axis=1)]
    if controls := int(analysis.main.curve.kept[analysis.main.curve.basis.size :].sum()):
        columns = [results.params, results.bse, results.tvalues, results.pvalues]
        table = pd.concat([*columns, results.conf_int(alpha)], axis=1).tail(controls).reset_index()
        tables.append(table.set_axis(["control", "coef", "std err", "t", "P>|t|", *limits], axis=1))
    title = "Partition Regression Results"
    return Summary(title, _facts(results, analysis), tables, _notes(analysis), max_rows)
