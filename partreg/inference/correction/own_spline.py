"""The default correction: a spline on pieces of its own, sized for inference."""

from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from partreg.backends.selection import Selection
from partreg.data.sample import Sample
from partreg.inference.correction.grid import supported_points, without_wide_ends
from partreg.inference.correction.knots import Axis
from partreg.inference.correction.sizing import Layout, choose_mesh
from partreg.inference.correction.ties import jittered, tie_width
from partreg.inference.correction.value import Correction, OwnSpline, in_box
from partreg.inference.correction.variance import stabilise
from partreg.inference.covariance import stands_alone
from partreg.inference.estimate import Estimate, pointwise
from partreg.inference.units import Clustering
from partreg.partitions.intervals import IntervalPartition
from partreg.partitions.product import ProductPartition
from partreg.solvers.base import Fit
from partreg.solvers.budget import most_coefficients, most_spline_coefficients
from partreg.solvers.design import design_on
from partreg.solvers.glm import Glm
from partreg.solvers.quantile import Quantile
from partreg.support.arrays import Flags, Floats

if TYPE_CHECKING:
    from partreg.estimation.fitted import Fitted, Solved

_SAMPLED_ROWS = 20_000
_MOST_NUMERIC = 3
_MOST_COEFFICIENTS = 1_500
# The rows, events or rows beyond a quantile that a piece needs. Tuned on the tuning designs of
# validation/coverage.py.
_LEAST = 12
_AMPLE_ROWS = 800
# An interval is given this share of the end piece beyond the data.
_OVERHANG = 0.25


def spline_correction(fitted: "Fitted", solved: "Solved") -> Correction | None:
    """Return the correction, or None if the predictors need too many coefficients."""
    main, seed = solved.fit, fitted.settings.seed
    rows = main.design.n
    if sum(not variable.categorical for variable in fitted.variables) > _MOST_NUMERIC:
        return None
    sample = main.design.data.draw(Selection(share=min(_SAMPLED_ROWS / rows, 1.0), seed=seed))
    layout = _layout(fitted, sample, rows)
    terms = len(main.design.terms) * prod(degree + 1 for degree in layout.degrees)
    most = min(
        _MOST_COEFFICIENTS,
        most_coefficients(main.design, dependent=fitted.errors.dependent),
        most_spline_coefficients(main.design, terms),
    ) // len(main.design.terms)
    # Levels alone can be fitted exactly, but a spline needs rows to spare.
    room = (rows - 1) // len(main.design.terms) if layout.dimension else most
    if isinstance(main.loss, Glm) and layout.dimension:
        room = min(room, main.design.sample.tally(_events(fitted, main.design.sample)))
    if layout.coefficients(1) > min(most, room):
        return None
    mesh = choose_mesh(layout, _for_sizing(fitted, main, sample), rows, most)
    step = 0.0
    if isinstance(main.loss, Quantile):
        step = tie_width(sample, mesh, main.loss.level, rows)
    fit = fit_spline(main, mesh, layout.degrees, step, seed)

    support, reach = _boxes(layout, mesh)
    clusters = Clustering.ways_of(fit.design.data) if step else solved.clusters
    estimate, cautious, slope = _estimates(fitted, fit, clusters, mesh, reach)
    grid = supported_points(layout, mesh, fit, fitted.term, sample)
    if len(layout.axes) == 1 and (axis := layout.axes[0]) is not None:
        grid = without_wide_ends(grid, axis, mesh, estimate, fitted.loss)
        support = np.array([grid[:, 0], grid[:, -1]])
    elif grid.size and not fitted.loss.has_link:
        known = estimate.curve.identifies(estimate.curve.rows(grid, mesh.assign_finite(grid)))
        grid = grid[:, known] if known.any() else grid
    count = fit.design.moments.count
    spline = OwnSpline(mesh, count, grid, support, reach, slope, cautious, step)
    return Correction(estimate, estimate, spline)


def _estimates(
    fitted: "Fitted", fit: Fit, clusters: list[Clustering], mesh: ProductPartition, reach: Floats
) -> tuple[Estimate, Estimate, Floats]:
    """Return the estimate for intervals and bands, that for tests, and the variance's slope."""
    errors, usual = fitted.errors, fitted.controls.mean
    cautious = replace(errors, name=errors.band)
    if fitted.schema.treatment is not None:
        # The arms' variances may differ, so they are not pooled.
        found = _with_support(
            pointwise(fit, fitted.at, cautious, clusters, fitted.term), fit, reach
        )
        return found, found, np.zeros_like(found.blocks.within)
    # For independent rows, pooling the variances does what HC3 is for. Where every coefficient has
    # ample rows, leverages are not worth their cost at all.
    moments, is_default = fit.design.moments, errors.name != errors.band
    counts = np.append(moments.count[in_box(moments.mean[:-1], reach)], fitted.controls.count)
    if errors.dependent:
        errors = cautious
    elif is_default and counts.min() >= _AMPLE_ROWS and not fit.design.data.is_weighted:
        errors = replace(errors, name="HC1")
    found = pointwise(fit, usual, errors, clusters)
    found = _with_support(found, fit, reach)
    first, second, slope = stabilise(fit, found, mesh, fitted.response, dependent=errors.dependent)
    change = fitted.controls.mixed(fitted.at - usual)
    return first.moved(change), second.moved(change), slope


def fit_spline(
    main: Fit, mesh: ProductPartition, degrees: list[int], step: float, seed: int
) -> Fit:
    """Fit a spline with the loss, controls and effects of another fit."""
    data = jittered(main.design.data, step, seed) if step else main.design.data
    controls, absorber = main.design.controls, main.design.absorber
    design = replace(design_on(data, mesh, degrees), controls=controls, absorber=absorber)
    loss = main.loss
    return loss.fit_roughly(design, seed) if isinstance(loss, Quantile) else loss.fit(design)


def _events(fitted: "Fitted", sample: Sample) -> Flags:
    """Flag the rows that keep a GLM's fit finite: those above 0, or the rarer of two values."""
    events = sample.y > fitted.response.low
    return (
        ~events if fitted.response.two_valued and 2 * sample.tally(events) > sample.nobs else events
    )


def _layout(fitted: "Fitted", sample: Sample, rows: int) -> Layout:
    loss, partition, information = fitted.loss, fitted.partition.present, _unit_shares(sample)
    units = information.sum()
    if isinstance(loss, Quantile):
        information *= min(loss.level, 1 - loss.level)
    elif isinstance(loss, Glm):
        information *= _events(fitted, sample)
    elif sample.treatment is not None:
        information *= min(sample.treatment != 0, sample.treatment != 1, key=np.count_nonzero)
    breaks = []
    if isinstance(partition, IntervalPartition):
        declared = partition.breaks
        breaks = list(zip(partition.edges[declared], partition.goes_right[declared], strict=True))
    limits = np.array([fitted.moments.low.min(axis=1), fitted.moments.high.max(axis=1)]).T
    axes = [
        None if variable.categorical else Axis.of(x, information, ends, breaks)
        for variable, x, ends in zip(fitted.variables, sample.x, limits, strict=False)
    ]
    # The spline must have every derivative that the fit offers.
    degree = 2 if fitted.settings.degree < 2 else max(fitted.settings.degree, 3)
    return Layout(fitted.variables, axes, degree, max(_LEAST * sample.n / rows, 3), units)


def _unit_shares(sample: Sample) -> Floats:
    """Count as one the rows of a cluster that share their x, as pupils share a teacher."""
    if sample.clusters is None:
        return np.ones(sample.n)
    units = pd.DataFrame({0: sample.clusters[0], **dict(enumerate(sample.x, 1))})
    return 1 / units.groupby(list(units)).transform("size").to_numpy()


def _for_sizing(fitted: "Fitted", main: Fit, sample: Sample) -> Sample:
    """Return the sample with a response whose mean is as rough as the curve."""
    y, weights = sample.y, sample.weights
    if sample.exposure is not None:
        y, weights = y / sample.exposure, sample.exposure * (1 if weights is None else weights)
    elif fitted.is_adjusted and not fitted.loss.has_link:
        if sample.controls is not None:
            index, value = fitted.controls.entries(sample.controls)
            y = y - (value * main.coefficients[main.design.basis.size :][index]).sum(axis=0)
        if fitted.effects is not None and sample.effects is not None and main.effects is not None:
            y = y - main.effects[fitted.effects.levels(sample.effects)].sum(axis=0)
    if isinstance(fitted.loss, Quantile):
        y = pd.Series(y).rank().to_numpy(copy=True)
    clusters = sample.clusters
    if clusters is not None:
        clusters = min((pd.factorize(way)[0] for way in clusters), key=np.max)[np.newaxis]
    return Sample(y, sample.x, weights, clusters=clusters, treatment=sample.treatment)


def _boxes(layout: Layout, mesh: ProductPartition) -> tuple[Floats, Floats]:
    """Return the box that bands span, and that in which a point can have an interval."""
    boxes = np.tile([[-np.inf], [np.inf]], (2, 1, mesh.n_predictors))
    for row, (axis, intervals) in enumerate(zip(layout.axes, mesh.axes, strict=True)):
        if axis is not None:
            boxes[:, :, row] = axis.support, axis.reach(intervals, _OVERHANG)
    return boxes[0], boxes[1]


def _with_support(estimate: Estimate, fit: Fit, reach: Floats) -> Estimate:
    """Let the pieces within reach borrow from their neighbours, and give the others no errors."""
    moments, uncertainty = fit.design.moments, estimate.uncertainty
    borrows = ~stands_alone(fit) & (moments.count > 0) & (fit.design.n > fit.rank)
    # With a treatment, variances are not pooled, and an arm's few rows may be fitted exactly.
    borrows &= len(fit.design.terms) == 1 or fit.design.arms.min(axis=0) > fit.design.basis.terms
    supported = (uncertainty.supported | borrows) & in_box(moments.mean[:-1], reach)
    return replace(estimate, uncertainty=replace(uncertainty, supported=supported))
