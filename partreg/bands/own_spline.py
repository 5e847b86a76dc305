"""The default correction: a spline on pieces of its own, sized for inference."""

from dataclasses import replace
from functools import partial
from math import prod

import numpy as np
import pandas as pd

from partreg.bands.compact import compacted, interpolated, shortened
from partreg.bands.correction import Correction, OwnSpline, in_box
from partreg.bands.grid import supported_points, without_wide_ends
from partreg.bands.knots import KnotAxis
from partreg.bands.sizing import Layout, choose_mesh
from partreg.bands.smoothing import Smoother
from partreg.bands.ties import jittered, tie_width
from partreg.bands.variance import ResidualSums
from partreg.core.backends.memory import InMemory
from partreg.core.backends.selection import Selection
from partreg.core.data.sample import Sample
from partreg.core.inference.covariance import stands_alone
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.estimate import Curve, Estimate, pointwise
from partreg.core.inference.freedom import AMPLE_ROWS
from partreg.core.moments.copies import pattern_numbers
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.product import ProductPartition
from partreg.core.solvers.base import Fit
from partreg.core.solvers.budget import most_coefficients, most_spline_coefficients
from partreg.core.solvers.design import design_on
from partreg.core.support.arrays import Flags, Floats
from partreg.fitting.fitted import Fitted

_SAMPLED_ROWS = 20_000
_MOST_NUMERIC = 3
_MOST_COEFFICIENTS = 1_500
# The rows, events or rows beyond a quantile that a piece needs. Tuned on the tuning designs of
# validation/calibration.
_LEAST = 12
# Towards that, the rows of a cluster that share their x count as this many at most. With fewer, 15
# such clusters would get a single piece. Tuned on the calibration table.
_A_CLUSTER = 3
# Degrees of freedom come from the pass that the choice needs, so they take the resolution to be
# this many times the least.
_USUAL_RESOLUTION = 1.4
# An interval is given this share of the end piece beyond the data.
_OVERHANG = 0.5


def spline_correction(fitted: Fitted, main: Fit) -> Correction | None:
    """Return the correction, or None if the predictors need too many coefficients."""
    rows, seed = main.design.n, fitted.settings.seed
    if sum(not variable.categorical for variable in fitted.variables) > _MOST_NUMERIC:
        return None
    sample = main.design.data.draw(Selection(share=min(_SAMPLED_ROWS / rows, 1.0), seed=seed))
    if sample.clusters is None and InMemory(sample).has_copies(fitted.variables):
        sample = replace(sample, clusters=pattern_numbers(sample)[np.newaxis])
    layout = _layout(fitted, sample, rows)
    terms = main.design.n_terms * prod(degree + 1 for degree in layout.degrees)
    most = (
        min(
            _MOST_COEFFICIENTS,
            most_coefficients(main.design, dependent=fitted.errors.dependent),
            most_spline_coefficients(main.design, terms),
        )
        // main.design.n_terms
    )
    # Levels alone can be fitted exactly, but a spline needs rows to spare.
    room = (rows - 1) // main.design.n_terms if layout.dimension else most
    if main.loss.has_link and layout.dimension:
        room = min(room, *map(main.design.sample.tally, _events(fitted, main.design.sample)))
    if layout.coefficients(1) > min(most, room):
        return None
    mesh = choose_mesh(layout, _for_sizing(fitted, main, sample), rows, most)
    step = tie_width(sample, mesh, main.loss.kink, rows) if main.loss.kink else 0.0
    fit = fit_spline(main, mesh, layout.degrees, step, seed)

    support, reach = _boxes(layout, mesh)
    estimate, cautious, slope, smoothing = _estimates(fitted, fit, layout, mesh, reach)
    grid = supported_points(layout, mesh, fit, fitted.term, sample)
    if axis := layout.line:
        grid = without_wide_ends(grid, axis, mesh, estimate, fitted.loss)
        support = np.array([grid[:, 0], grid[:, -1]])
    elif grid.size and not fitted.loss.has_link:
        known = estimate.curve.identifies(estimate.curve.rows(grid, mesh.assign_finite(grid)))
        grid = grid[:, known] if known.any() else grid
    moments, curve = fit.design.moments, estimate.curve
    count = moments.count * ~interpolated(curve.basis, curve.kept, fit.design.smaller_arm)
    if (has_rows := count[mesh.assign_finite(grid)] > 0).any():
        grid = grid[:, has_rows]
    corners = np.clip(reach[0, :, np.newaxis], moments.low[:-1], moments.high[:-1])
    shown = (count > 0) & in_box(corners, reach)
    estimate, covariance = compacted(estimate, shown), cautious.uncertainty.covariance.compacted()
    cautious = replace(estimate, uncertainty=replace(estimate.uncertainty, covariance=covariance))
    parts = support, reach, shortened(slope), cautious, step, smoothing
    spline = OwnSpline(mesh, count * shown, grid, *parts)
    return Correction(estimate, estimate, spline)


def _estimates(
    fitted: Fitted,
    fit: Fit,
    layout: Layout,
    mesh: ProductPartition,
    reach: Floats,
) -> tuple[Estimate, Estimate, Floats, Floats | None]:
    """Return the estimates for intervals and for tests, the variance's slope and the smoothing."""
    errors, usual, term = _error_type(fitted, fit, reach), fitted.controls.mean, fitted.term
    own, loadings = fit.design.coefficients_of(term), fit.inverse.curve_only
    least, smoother, smoothing = layout.least_resolution, None, None
    if layout.line:
        curve = Curve.of(fit, usual, term)
        inverse, count = loadings[np.ix_(own, own)], fit.design.moments.count
        smoother = Smoother.of(curve, inverse, layout.line, mesh.axes[0], count)
    if smoother:
        loadings = loadings.copy()
        loadings[own] = smoother.at(_USUAL_RESOLUTION * least) @ loadings[own]
    for_freedom = replace(fit, inverse=replace(fit.inverse, curve_only=loadings))
    found = _with_support(pointwise(for_freedom, usual, errors, term), fit, reach)
    residuals = ResidualSums.of(fit, mesh, fitted.response, term)
    estimate, ratio = residuals.pooled(found, dependent=errors.dependent)
    if smoother:
        resolution = smoother.resolution(estimate, least)
        estimate, smoothing = smoother.applied(estimate, resolution, least), smoother.at(resolution)
        residuals = replace(residuals, smooth=partial(smoother.at, resolution))
    cautious, slope = residuals.skewed(estimate, ratio)
    change = fitted.controls.mixed(fitted.at - usual) * (not term)
    return estimate.moved(change), cautious.moved(change), slope, smoothing


def _error_type(fitted: Fitted, fit: Fit, reach: Floats) -> ErrorType:
    """Return the kind of covariance that the spline starts from."""
    errors, moments = fitted.errors, fit.design.moments
    if errors.dependent:
        return replace(errors, name=errors.band)
    # For independent rows, pooling the variances does what HC3 is for. Where every coefficient has
    # ample rows, leverages are not worth their cost at all.
    counts = np.append(
        fit.design.smaller_arm[in_box(moments.mean[:-1], reach)], fitted.controls.count
    )
    is_ample = counts.min() >= AMPLE_ROWS and not fit.design.data.is_weighted
    return replace(errors, name="HC1") if is_ample and errors.name != errors.band else errors


def fit_spline(
    main: Fit, mesh: ProductPartition, degrees: list[int], step: float, seed: int
) -> Fit:
    """Fit a spline with the loss, controls and effects of another fit."""
    data = jittered(main.design.data, step, seed) if step else main.design.data
    controls, absorber = main.design.controls, main.design.absorber
    design = replace(design_on(data, mesh, degrees), controls=controls, absorber=absorber)
    loss, pieces = main.loss, design.basis.pieces
    if loss.has_link and mesh.n_predictors == 1 and pieces is not None:
        # A few rows on a piece apart could separate a polynomial, so they get a level alone.
        breaks = np.pad(mesh.axes[0].breaks, 1, constant_values=True)
        few = breaks[:-1] & breaks[1:] & (design.moments.count < _LEAST) & (mesh.n_cells > 1)
        pieces[few], pieces[few, 0, 0] = 0.0, 1.0
    return loss.fit_roughly(design, seed)


def _events(fitted: Fitted, sample: Sample) -> Flags:
    """Flag the two kinds of rows that keep a GLM's fit finite: those off each bound."""
    return np.array([sample.y > fitted.response.low, sample.y < fitted.response.high])


def _layout(fitted: Fitted, sample: Sample, rows: int) -> Layout:
    loss, partition, shares = fitted.loss, fitted.partition.present, _unit_shares(sample)
    units, information = shares.sum() * rows / sample.n, np.minimum(_A_CLUSTER * shares, 1)
    information = np.minimum(information, loss.rows_beyond(1))
    if loss.has_link:
        information = information * _events(fitted, sample)
    elif sample.treatment is not None:
        information = information * (sample.treatment != [[0], [1]])
    breaks = []
    if isinstance(partition, IntervalPartition):
        declared = partition.breaks
        breaks = list(zip(partition.edges[declared], partition.goes_right[declared], strict=True))
    limits = np.array([fitted.moments.low.min(axis=1), fitted.moments.high.max(axis=1)]).T
    axes = [
        None if variable.categorical else KnotAxis.of(x, np.atleast_2d(information), ends, breaks)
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


def _for_sizing(fitted: Fitted, main: Fit, sample: Sample) -> Sample:
    """Return the sample with a response whose mean is as rough as the curve."""
    y, weights = sample.rates
    if fitted.is_adjusted and not fitted.loss.has_link:
        if sample.controls is not None:
            index, value = fitted.controls.entries(sample.controls)
            y = y - (value * main.coefficients[main.design.basis.size :][index]).sum(axis=0)
        if fitted.effects is not None and sample.effects is not None and main.effects is not None:
            y = y - main.effects[fitted.effects.levels(sample.effects)].sum(axis=0)
    if fitted.loss.kink:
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
    # An arm's few rows may be fitted exactly.
    borrows &= fit.design.n_terms == 1 or fit.design.smaller_arm > fit.design.basis.terms
    supported = (uncertainty.supported | borrows) & in_box(moments.mean[:-1], reach)
    return replace(estimate, uncertainty=replace(uncertainty, supported=supported))
