"""A treatment's effect, averaged over the rows."""

from dataclasses import replace

import numpy as np

from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema, Terms
from partreg.core.data.variables import Variable
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.estimate import pointwise
from partreg.core.inference.freedom import combination_freedom
from partreg.core.inference.one_term import columns_of
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.solvers.design import Chunk, build_design
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.support.arrays import Floats
from partreg.fitting.estimation import Estimation, Part
from partreg.fitting.parts import estimate


@Part
def average(estimation: Estimation) -> tuple[float, float, float] | None:
    """Return the mean effect over the rows that have one, its error and its degrees of freedom."""
    if not estimation.fitted.term:
        return None
    fit, effect, errors = estimation.fit, estimate(estimation), estimation.fitted.errors
    design, curve, uncertainty = fit.design, effect.curve, effect.uncertainty

    def at_rows(chunk: Chunk) -> Floats:
        rows = curve.rows(chunk.x, chunk.rows.cell)
        return np.where(curve.identifies(rows), rows.times(curve.coefficients), np.nan)

    effects = design.per_row(at_rows)
    known = np.isfinite(effects)

    def sums(chunk: Chunk) -> tuple[Floats, float]:
        weights = chunk.weights * known[chunk.where]
        return curve.rows(chunk.x, chunk.rows.cell).project(weights), weights.sum()

    total, weight = design.total(sums)
    shares, whole = total / weight, np.zeros(design.size)
    whole[columns_of(design, -1)] = shares
    given_x = shares @ (uncertainty.covariance @ shares)
    freedom = uncertainty.freedom.most
    if uncertainty.freedom.sums is not None:
        freedom = combination_freedom(fit, freedom, (fit.inverse @ whole)[np.newaxis])[0]
    variance = given_x + _variance_of_mean(design.sample.take(known), effects[known], errors)
    usable = given_x > 0 and uncertainty.supported[design.cell[known]].any()
    return float(shares @ curve.coefficients), np.sqrt(variance) if usable else np.nan, freedom


def _variance_of_mean(rows: Sample, values: Floats, errors: ErrorType) -> float:
    """Return what the sampling of x adds: the variance of the mean of the rows' own effects."""
    data = InMemory(
        replace(rows, y=values, x=rows.x[:1], controls=None, effects=None, treatment=None)
    )
    line = Schema("", Terms(variables=(Variable(""),)))
    fit = LeastSquares().fit(build_design(line, data, IntervalPartition([]), 0, 0))
    found = pointwise(fit, np.empty(0), errors).uncertainty
    return max(float(found.covariance.diagonal()[0]), 0.0)
