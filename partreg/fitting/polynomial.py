"""One polynomial for all of a fit's rows, or one on each side of its breaks."""

from dataclasses import replace

import numpy as np

from partreg.core.backends.selection import Selection
from partreg.core.inference.units import Clustering
from partreg.core.partitions.base import Partition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.product import ProductPartition
from partreg.core.solvers.identification import Confounding
from partreg.core.support.parallel import serial_blas
from partreg.fitting.assembly import confounding_remarks, fitted_value
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted
from partreg.fitting.solving import solve_again
from partreg.rules.guarantees import Theorem

_NO_THEOREM = Theorem("", "a polynomial's cells do not shrink as n grows", "fixed")


def _whole_space(fitted: Fitted) -> Partition:
    for variable in fitted.variables:
        if variable.categorical:
            raise ValueError(
                f"a polynomial needs numbers or dates, but {variable.name!r} is categorical. Move "
                "it to controls= or by="
            )
    if (axes := len(fitted.variables)) > 1:
        return ProductPartition(np.empty(0), np.ones(axes, dtype=np.int64))
    return IntervalPartition(fitted.breaks, goes_right=True, breaks=True)


@serial_blas
def fit_polynomial(estimation: Estimation, degree: int) -> Estimation:
    """Fit with the same controls, effects, loss and errors. A file without rows holds a line."""
    fitted = estimation.fitted
    if degree == 1 and "line" in fitted.parts:
        return Estimation(fitted.part("line"))
    rows = estimation.rows
    partition, was_split = _whole_space(fitted), rows.estimating is not None
    settings = replace(
        fitted.settings, degree=degree, smoothness=0, truncate=None, keep_missing=False
    )
    given, rows = rows.data.n, replace(rows, estimating=None)
    if fitted.partition.keeps_missing:
        complete = ~np.isnan(rows.data.in_memory().x).any(axis=0)
        rows = replace(rows, data=rows.data.where(Selection(complete)))
    shares = None if was_split or rows.data.n < given else fitted.effect_shares
    schema = replace(fitted.schema, within=None)
    outline = fitted.having(
        schema=schema, partition=partition, settings=settings, effect_shares=shares
    )
    fit = solve_again(outline, rows)
    before, confounding = fitted.provenance, Confounding.of(fit)
    # Rows that only the honest split left alone in an absorbed level are fitted again here.
    alone_in_half = given - before.choosing - int(fitted.moments.count.sum())
    counts = (way.count for way in Clustering.ways_of(fit.design.data))
    provenance = replace(
        before,
        rule="None" if partition.n_cells == 1 else "Breaks",
        guarantee=_NO_THEOREM.guarantee(partition, fitted.variables, automatic=False),
        remarks=confounding_remarks(confounding, fit.design),
        size_curve=(),
        missing=before.missing + given - rows.data.n,
        choosing=0,
        is_polynomial=True,
        singletons=before.singletons - alone_in_half,
        clusters=tuple((way[0], n) for way, n in zip(before.clusters, counts, strict=True)),
    )
    # Controls are measured from their means, which differ if an honest split kept rows out.
    at = fitted.at + (fitted.controls.origin - fit.design.controls.origin)
    fit = confounding.marked(fit, at)
    errors = fitted.errors.withheld or fitted.errors
    found = fitted_value(fitted.task, schema, partition, settings, errors, provenance, fit, at)
    return Estimation(found if found.term == fitted.term else found.part("baseline"), rows, fit)
