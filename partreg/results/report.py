"""What a fit's summary says."""

import numpy as np
import pandas as pd

from partreg.core.data.expression import count_rows
from partreg.core.data.schema import Schema
from partreg.core.solvers.separation import describe_separations
from partreg.fitting.cell_tables import cell_flags, cell_table
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted, Provenance
from partreg.fitting.parameters import Parameters
from partreg.fitting.parts import estimate, has_copies
from partreg.results.coefficients import CoefficientResults
from partreg.results.conditions import conditions_note
from partreg.results.summary import Summary

_NAMES_SHOWN = 8
# With fewer rows a level than this, absorbed effects bias a 0/1 fit by over 2%.
_FEW_ROWS = 50


def listed(names: list[str]) -> str:
    """Return the first few of some names."""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _local_fit(fitted: Fitted) -> str:
    degree, smoothness = fitted.settings.degree, fitted.settings.smoothness
    if smoothness:
        return f"Spline, degree {degree}, smoothness {smoothness}"
    return f"Polynomial, degree {degree}" if degree else "Constant"


def _facts(results: CoefficientResults, fitted: Fitted) -> list[tuple[str, str]]:
    errors = fitted.errors
    lags = f" ({errors.lags} lags)" if errors.name == "HAC" else ""
    return [
        ("Dep. Variable", fitted.schema.response),
        ("Predictors", listed([variable.name for variable in fitted.variables])),
        ("Partition", fitted.provenance.rule),
        ("Fit in cells", _local_fit(fitted)),
        ("Method", fitted.loss.name),
        ("Covariance Type", errors.name + lags),
        ("No. Observations", f"{results.nobs:,}"),
        ("Dropped (missing)", f"{fitted.provenance.missing:,}"),
        ("Cells", f"{len(fitted.occupied):,}"),
        ("Df Model", f"{results.df_model:,}"),
        ("Df Residuals", f"{results.df_resid:,}"),
        (
            "R-squared" if fitted.loss.is_quadratic else "Pseudo R-squared",
            f"{results.rsquared:.3f}",
        ),
    ]


def data_notes(provenance: Provenance, schema: Schema) -> list[str]:
    """Say how the rows were weighted and counted, and point out levels that look alike."""
    notes = []
    if provenance.weights:
        dropped = f"; {count_rows(provenance.weightless)} with weight 0 dropped"
        notes.append(f"Weighted by {provenance.weights}{dropped * bool(provenance.weightless)}.")
    if provenance.freq_weights:
        notes.append(f"Each row of the data counts {provenance.freq_weights} times.")
    for variable in (*schema.predictors.variables, *schema.controls.variables):
        if pair := variable.lookalikes():
            notes.append(
                f"{variable.name} has both {pair[0]!r} and {pair[1]!r}, as separate levels."
            )
    return notes


def _sample_notes(fitted: Fitted) -> list[str]:
    notes = data_notes(provenance := fitted.provenance, fitted.schema)
    if provenance.trials:
        advice = " If trials are independent, cov_type='nonrobust' gives binomial errors."
        notes.append(
            f"Estimates are shares of successes in {provenance.trials} trials. n counts rows"
            + (f", as do the errors.{advice}" if fitted.errors.name.startswith("HC") else ".")
        )
    if provenance.singletons:
        notes.append(
            f"Dropped as alone in an absorbed level{fitted.loss.exact_levels}: "
            f"{count_rows(provenance.singletons)}."
        )
    if provenance.choosing:
        notes.append(
            f"Honest fit: another {count_rows(provenance.choosing)} chose the cells, and the "
            "estimates do not use them."
        )
    if provenance.separated:
        names = describe_separations(fitted.loss.separations, fitted.controls)
        cause = "the controls" if fitted.effects is None else "the effects and other terms"
        notes.append(
            f"Set aside {count_rows(provenance.separated)} whose response {cause} predict "
            f"perfectly (separation){': ' * bool(names)}{listed(names)}."
        )
    if provenance.clusters:
        ways = " and ".join(
            f"{name} ({count:,} cluster{'s' * (count > 1)})" for name, count in provenance.clusters
        )
        notes.append(f"Errors are clustered by {ways}.")
    if fitted.part("has_copies"):
        notes.append(
            "Rows with equal predictors look like copies of each other. The errors count them as "
            "independent, so if they are not separate cases, pass what they share as cluster=."
        )
    if provenance.strata:
        notes.append(f"Errors allow for sampling within the strata of {provenance.strata}.")
    return notes


def _effects_under_a_link(fitted: Fitted) -> list[str]:
    """Say where a GLM holds its absorbed effects, and whether they bias it."""
    notes = [
        "The curve holds the effects at the value that keeps the overall mean of y, counting "
        "levels without variation, and not at their average on the scale of the link."
    ]
    rows = fitted.moments.count.sum() / (fitted.rank - fitted.curve.kept.sum() + 1)
    if fitted.response.two_valued and rows < _FEW_ROWS:
        notes.append(
            f"Biased: with only {rows:.1f} rows a level, differences on the scale of the link are "
            f"too large by roughly {1 / max(rows - 1, 1):.0%}, which intervals do not allow for. "
            "Least squares and family='poisson' have no such bias."
        )
    return notes


def _adjustment_notes(fitted: Fitted) -> list[str]:
    controls, curve, notes = fitted.controls, fitted.curve, []
    if len(controls):
        notes += [f"The curve holds the controls at {fitted.provenance.at}."] * (not fitted.term)
        if both := [c for c in fitted.schema.predictors.columns if c in controls.terms.columns]:
            notes.append(f"The controls use {listed(both)} too, and the cells leave that part out.")
        dropped = ~curve.kept[curve.basis.size :] & ~controls.baseline & (controls.count > 0)
        if dropped.any():
            names = controls.names
            dropped_names = listed([names[column] for column in np.flatnonzero(dropped)])
            notes.append(f"Dropped as collinear: {dropped_names}.")
    if fitted.effects is not None:
        terms = zip(fitted.effects.names, np.diff(fitted.effects.starts), strict=True)
        named = ", ".join(f"{name} ({levels:,} levels)" for name, levels in terms)
        averaged = not fitted.term and not fitted.loss.has_link
        notes.append(f"Absorbed effects{', held at their average' * averaged}: {named}.")
        notes += _effects_under_a_link(fitted) if fitted.loss.has_link else []
        is_explained = any("not identified" in remark for remark in fitted.provenance.remarks)
        if not is_explained and cell_flags(fitted)["not identified"].any():
            notes.append(
                "The cells flagged as not identified cannot be compared with the rest within the "
                "absorbed levels. They have no estimate, and averages leave their rows out."
            )
    if fitted.provenance.incomparable:
        notes.append(f"Not comparable with other groups: {fitted.provenance.incomparable}.")
    if fitted.loss.has_link:
        unit = " per unit of exposure" * fitted.has_exposure
        notes.append(f"Cell estimates are means of y{unit}; params are on the scale of the link.")
    return notes


def _notes(fitted: Fitted) -> list[str]:
    if fitted.errors.name == "none":
        covers = (
            "No standard errors: with honest=False the same rows chose the cells and estimate "
            "them, so intervals would not cover."
        )
    elif fitted.schema.within is not None:
        covers = "Intervals cover the long-run average of each cell's mean."
    elif fitted.provenance.is_polynomial:
        covers = "Intervals cover the coefficients of the population's best-fitting polynomial."
    else:
        where = ", at its mean of x" * bool(fitted.settings.degree)
        covers = (
            f"Intervals cover each cell's population fit{where}. For the regression function "
            "itself, use get_prediction() or conf_band()."
        )
    flagged = [
        f"{name} ({count:,})"
        for name, cells in cell_flags(fitted).items()
        if (count := int(cells.sum()))
    ]
    trouble = [f"Flagged cells: {', '.join(flagged)}. See diagnostics()."] if flagged else []
    remarks = [*fitted.provenance.remarks, *fitted.partition.remarks()]
    setting = [*_sample_notes(fitted), *_adjustment_notes(fitted)]
    if fitted.provenance.is_polynomial:
        return [covers, *remarks, *setting, *trouble]
    if fitted.settings.degree and not fitted.curve.basis.is_spline:
        remarks.insert(0, "Slopes are those of each cell's polynomial about its mean of x.")
    return [covers, *remarks, *setting, *trouble, conditions_note(fitted)]


def summarise(
    results: CoefficientResults, estimation: Estimation, alpha: float, max_rows: int | None
) -> Summary:
    """Return the summary of a fit."""
    fitted = estimation.measured(estimate, has_copies)
    limits = f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"
    cells = cell_table(fitted, alpha).iloc[:, :6]
    tables = [cells.set_axis(["cell", "n", "estimate", "std err", *limits], axis=1)]
    parameters = Parameters(fitted)
    # A spline's coefficients mean little one by one, and a cell's first is its estimate.
    slopes = np.flatnonzero(parameters.term * (not fitted.curve.basis.is_spline))
    controls = np.arange(len(parameters.term), len(parameters.columns))
    shown = {"slope": slopes, "control": controls}
    if fitted.provenance.is_polynomial:
        tables, shown = [], {"term": np.arange(len(parameters.columns))}
    for name, rows in shown.items():
        if len(rows):
            columns = [results.params, results.bse, results.tvalues, results.pvalues]
            table = pd.concat([*columns, results.conf_int(alpha)], axis=1).iloc[rows].reset_index()
            tables.append(table.set_axis([name, "coef", "std err", "t", "P>|t|", *limits], axis=1))
    notes = [*fitted.task.notes(estimation, alpha), *_notes(fitted)]
    title = f"{'Polynomial' if fitted.provenance.is_polynomial else 'Partition'} Regression Results"
    return Summary(title, _facts(results, fitted), tables, notes, max_rows)
