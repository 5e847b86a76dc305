"""Every covariance, from a fit's scores, bread and leverage."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.backends.sorted_rows import SortedRows
from partreg.core.data.sample import Sample
from partreg.core.inference.cluster_leverage import SATURATED
from partreg.core.inference.error_types import LEVERAGE_POWER, cluster_factor
from partreg.core.inference.freedom import Freedom, FreedomBuilder, spare_events
from partreg.core.inference.outer_products import (
    lagged_products,
    net_of_effects,
    outer_products,
)
from partreg.core.inference.strata import stratified_freedom, stratified_ways
from partreg.core.inference.units import Batch, Clustering, Units, total_over_units
from partreg.core.solvers.absorber import is_nested
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Chunk
from partreg.core.solvers.matrices import Blocks, Symmetric, plus_transpose
from partreg.core.solvers.projection import Partialling
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import add_up, in_order, shared_out

# With fewer rows than this past a quantile, the data do not bound it on that side.
_FEWEST_BEYOND = 2 - 1e-9


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The sampling distribution of a fit's coefficients.

    Attributes
    ----------
    covariance : Symmetric
    freedom : Freedom
    supported : ndarray of bool, shape (K,)
        The cells whose data can give a standard error.
    skewness : ndarray, shape (K,), optional
        That of each cell's level, if any is far from normal. Only a fit's own cells have it.
    """

    covariance: Symmetric
    freedom: Freedom
    supported: Flags
    skewness: Floats | None = None

    def skewness_of(self, cells: Integers) -> Floats:
        """Return the skewness of some cells' levels."""
        return np.zeros(len(cells)) if self.skewness is None else self.skewness[cells]


def uncertainties(fit: Fit, names: list[str], lags: int) -> list[Uncertainty]:
    """Return a covariance of each given type. Only HC2 and HC3 come together, and share a pass."""
    design, name = fit.design, names[0]
    residual = design.n - fit.rank
    supported = design.moments.count > 0
    if fit.separated is not None:
        supported &= ~fit.separated
    supported &= fit.loss.rows_beyond(design.moments.count) >= _FEWEST_BEYOND
    if name == "none" or residual <= 0:
        return [Uncertainty(fit.inverse.symmetric(0.0), Freedom(1.0), np.zeros_like(supported))]
    if name == "nonrobust":
        if fit.loss.known_dispersion:
            dispersion = _known_dispersion(design.sample)
            return [Uncertainty(fit.inverse.symmetric(dispersion), Freedom(np.inf), supported)]
        dispersion = design.total(lambda chunk: (_pearson(fit, chunk),))[0] / residual
        return [Uncertainty(fit.inverse.symmetric(dispersion), Freedom(residual), supported)]

    supported &= spare_events(fit) > 0
    clusters = Clustering.ways_of(design.data)
    alone, nested = stands_alone(fit), _nested_levels(fit, clusters)
    builder = FreedomBuilder(fit, clustered=bool(clusters))
    if clusters or name == "stratified":
        *meats, freedom, units = _clustered(builder, name, clusters, nested)
        supported &= ~alone | (units > 1)
    elif name == "HAC":
        pooled = _period_means(fit)
        *meats, units, most = _serial(pooled, lags)
        freedom = FreedomBuilder(pooled, clustered=False).from_rows(min(most, residual))
        supported &= ~alone | (units > 1)
    elif (projection := fit.robust_inverse.projection) is not None:
        squares = design.per_row(lambda chunk: chunk.each(fit.derivatives(chunk)[0] ** 2))
        meats = [projection.gram(squares)]
        freedom = builder.from_rows(residual)
    else:
        saturated, sums, *meats = _independent(fit, names, builder)
        freedom = builder.from_rows(residual, sums)
        # A level with one row has leverage 1 too, but tells nothing about the cell's errors.
        supported &= (saturated == 0) | (design.controls.count == 1).any()
    supported &= ~(alone & _no_residuals(fit))
    found = []
    for meat in meats:
        meat *= design.n / residual if name == "HC1" else 1.0
        covariance = fit.robust_inverse.sandwich(meat)
        if nested:
            covariance = _with_level_noise(fit, covariance, residual)
        found.append(Uncertainty(covariance, freedom, supported))
    return found


def stands_alone(fit: Fit) -> Flags:
    """Find the cells that can borrow nothing from their neighbours."""
    moments = fit.design.moments
    return (moments.low[:-1] == moments.high[:-1]).all(axis=0) | (not fit.design.basis.is_spline)


def _no_residuals(fit: Fit) -> Flags:
    design = fit.design
    exhausted = design.moments.count <= (1 if design.basis.is_spline else fit.inverse.cell_rank)
    constant = design.moments.low[-1] == design.moments.high[-1]
    return exhausted | (constant & (not design.is_adjusted and not design.data.has("exposure")))


def _known_dispersion(sample: Sample) -> float:
    """Return 1, or with trials, undo their scaling to weights of mean 1."""
    return 1.0 if sample.trials is None else 1 / np.average(sample.trials, weights=sample.counts)


def _pearson(fit: Fit, chunk: Chunk) -> float:
    score, curvature = fit.derivatives(chunk)
    return float((score * score / np.where(curvature > 0, curvature, np.inf)).sum())


def _independent(fit: Fit, names: list[str], builder: FreedomBuilder) -> tuple[Any, ...]:
    """Return each cell's rows that have leverage 1, the builder's sums, and then each meat."""
    design, powers = fit.design, [LEVERAGE_POWER.get(name, 0) for name in names]
    cells = design.basis.cells
    if fit.is_plain_means:
        count = np.maximum(design.moments.count, 2)
        meats = (design.moments.squares[-1] * (count / (count - 1)) ** power for power in powers)
        return np.zeros(cells, dtype=np.int64), 0, *map(Blocks.diagonal, meats)

    def products(chunk: Chunk) -> tuple[Any, ...]:
        score, curvature = fit.derivatives(chunk)
        squares = chunk.each(np.square(score, out=score))
        saturated = np.zeros(cells, dtype=np.int64)
        sums = builder.row_sums(chunk, curvature)
        if names == ["density"] and (level := fit.loss.kink):
            squares = chunk.each(chunk.weights**2) * (level * (1 - level))
        if not powers[0]:
            return saturated, sums, chunk.rows.gram(squares)
        spare = 1 - fit.leverage(chunk, curvature)
        if spare.min() < 1 - SATURATED:
            exact = spare < 1 - SATURATED
            spare[exact], saturated = np.inf, np.bincount(chunk.rows.cell[exact], None, cells)
        return saturated, sums, *(chunk.rows.gram(squares / spare**power) for power in powers)

    return design.total(products)


def _units_under(fit: Fit, sums: sparse.csr_array) -> Integers:
    """Count the units that have rows under each function of the basis."""
    # An untreated unit has entries of exactly 0 under the effect's functions.
    columns = sums.indices if fit.design.n_terms == 1 else sums.indices[sums.data != 0]
    return np.bincount(columns, None, sums.shape[1])[: fit.design.basis.size]


def _period_means(fit: Fit) -> Fit:
    """Return a plain sort with one row for each cell in each period, which has the same scores."""
    design, data = fit.design, fit.design.data
    if not (isinstance(data, SortedRows) and design.is_cell_means and fit.loss.is_quadratic):
        return fit
    if not np.array_equal(np.asarray(data.sample.periods), np.asarray(data.sample.within)):
        return fit
    return replace(fit, design=design.on_rows(*data.period_means()))


def _serial(fit: Fit, lags: int) -> tuple[Any, Integers, float]:
    """Return Newey and West's meat, the periods in each cell, and its degrees of freedom."""
    design, periods = fit.design, Units(fit.design.sample.periods)
    rows, partialling = design.sample.n, fit.partialling()
    # A run must outweigh the earlier periods that it reads.
    earlier = lags * (1 if periods.codes is None else rows // periods.count)
    runs = periods.runs(rows, max(design.slices[0].stop, 4 * earlier))

    def collect(some: list[slice]) -> tuple[Any, Any, int]:
        half, under, present = 0, np.zeros(design.basis.size, dtype=np.int64), 0
        for run in some:
            lead = min(lags, run.start)
            scores = periods.batch(fit, slice(run.start - lead, run.stop)).scores()
            half = lagged_products(fit, partialling, scores, lead, lags, len(runs), half)
            under += _units_under(fit, own := scores[lead:])
            present += int(np.count_nonzero(np.diff(own.indptr)))
        return half, under, present

    half, under, present = add_up(in_order(collect, shared_out(runs, rows, design.size**2)))
    meat = plus_transpose(net_of_effects(partialling, half))
    # Each lag's squared Bartlett weight adds to the meat's variance.
    span = 1 + lags * (2 * lags + 1) / (3 * (lags + 1))
    return meat, under[design.basis.columns].min(axis=1), max((present - 1) / span, 1.0)


def _clustered(
    builder: FreedomBuilder, name: str, ways: list[Clustering], nested: int
) -> tuple[Any, Freedom, Integers]:
    """Return the meat, the degrees of freedom, and the fewest clusters of any way in each cell."""
    fit, stratified = builder.fit, name == "stratified"
    # The products of the parts after ``ways`` are subtracted.
    if stratified:
        ways = (parts := stratified_ways(fit.design.sample))[:1]
    else:
        parts = ways if len(ways) == 1 else [*ways, ways[0].intersect(ways[1], fit.design.data)]
    fewest = min(ways, key=lambda way: way.count)
    meat: Any = 0
    in_cells, moments = [], np.empty(0)
    for way in parts:
        codes = None if fit.effects is None else way.units(fit.design.sample).codes
        partialling = fit.partialling(codes)

        def collect(
            batch: Batch, way: Clustering = way, partialling: Partialling | None = partialling
        ) -> tuple[Any, Integers, Any]:
            scores = batch.scores(corrected=name == "CR2", scale=way.scale)
            powers = builder.cluster_sums(batch) if way is fewest else 0
            return outer_products(fit, partialling, scores), _units_under(fit, scores), powers

        products, units, powers = total_over_units(fit, way, collect)
        factor = cluster_factor(name, way.count)
        meat = meat + net_of_effects(partialling, products) * (factor if way in ways else -factor)
        in_cells.append(units[fit.design.basis.columns].min(axis=1))
        moments = powers if way is fewest else moments
    if name == "CR1":
        # As in fixest, an effect that is nested within clusters costs no parameters.
        rows, rank = fit.design.n, max(fit.rank - nested, int(fit.inverse.kept.sum()))
        meat = meat * ((rows - 1) / (rows - rank))
    if stratified:
        return meat, stratified_freedom(builder, parts, moments), in_cells[0]
    freedom = builder.from_clusters(max(fewest.count - 1, 1), moments)
    return meat, freedom, np.min(in_cells, axis=0)


def _nested_levels(fit: Fit, ways: list[Clustering]) -> int:
    """Count the parameters of the absorbed effects whose every level lies within one cluster."""
    absorber = fit.design.absorber
    if absorber is None:
        return 0
    sizes = np.diff(absorber.effects.starts)
    clusters = [np.asarray(way.units(fit.design.sample).codes) for way in ways]
    return sum(
        int(sizes[term]) - 1
        for term in absorber.distinct_terms
        if any(is_nested(absorber.levels[term], codes) for codes in clusters)
    )


def _with_level_noise(fit: Fit, covariance: Symmetric, residual: int) -> Symmetric:
    """Add the variance of the average effect, taking rows as independent.

    Effects nested in clusters make each cluster's residuals sum to 0, so the sandwich alone gives
    the curve's overall level no error at all.
    """
    design, projection = fit.design, fit.robust_inverse.projection
    assert projection is not None
    share = projection.absorber.by_row(projection.absorber.averaging)

    def squares(chunk: Chunk) -> tuple[float]:
        return (chunk.each((fit.derivatives(chunk)[0] * share[chunk.where]) ** 2).sum(),)

    variance = design.total(squares)[0] * design.n / residual
    level = np.append(design.basis.constant, np.zeros(len(design.controls)))
    return covariance.plus(level * variance / 2, level)
