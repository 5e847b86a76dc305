"""The response that rules see when the fit is of a treatment's effect."""

from dataclasses import replace

import numpy as np

from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema
from partreg.core.partitions.base import Partition
from partreg.core.solvers.design import build_design
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.support.arrays import Floats

# A pilot cell's variance of the treatment is shrunk by this many rows of the overall one.
_PRIOR_ROWS = 20


def effect_response(schema: Schema, sample: Sample, partition: Partition, degree: int) -> Floats:
    """Return a value for each row whose conditional mean is the effect there.

    y and the treatment are each centred on a pilot fit, and their product is scaled as in the
    R-learner (Nie and Wager 2021). A split that lowers its squared error separates effects, and
    not levels of y. If the treatment depends on x, y is added: a cell over which both vary would
    confound them, so the cells must then follow the baseline too.
    """
    assert sample.treatment is not None
    residuals, adjusted = [], []
    for column in (sample.y, sample.treatment):
        data = InMemory(replace(sample, y=column, treatment=None))
        fit = LeastSquares().fit(design := build_design(schema, data, partition, degree, 0))
        residuals.append(column - design.per_row(fit.linear))
        adjusted.append(column - design.per_row(fit.adjustment))
    (y, dose), weights = residuals, np.ones(sample.n) if sample.weights is None else sample.weights
    if (variance := weights @ dose**2 / sample.nobs) <= 1e-12 * np.var(sample.treatment):
        return adjusted[0]
    overall = weights @ (dose * y) / (sample.nobs * variance)
    squares = np.bincount(design.cell, weights * dose**2, design.basis.cells)
    by_cell = (squares + _PRIOR_ROWS * variance) / (design.moments.weight + _PRIOR_ROWS)
    response = overall + dose * (y - overall * dose) / by_cell[design.cell]

    chances, columns = adjusted[1] - dose, fit.inverse.kept[: design.basis.size].sum() - 1
    explained = weights @ (chances - np.average(chances, weights=weights)) ** 2 / variance
    depends_on_x = explained > columns + 3 * np.sqrt(2 * columns)
    return response + depends_on_x * (adjusted[0] - overall * adjusted[1])
