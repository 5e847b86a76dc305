"""Choosing cells on Dask: exactly where the rule allows it, and otherwise from a sample."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.arrays import Flags, Floats
from partreg.choosing import Choice, pilot_size, run_rule, training_set, without_adjustments
from partreg.data.sample import Sample
from partreg.distributed.design import ShardedDesign
from partreg.distributed.histogram import CoarseAtoms, Histogram
from partreg.distributed.shards import Shards, Surveyed
from partreg.estimation import Plan
from partreg.fits.base import Fit
from partreg.partitions.base import Partition
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.base import TrainingSet
from partreg.rules.cubic import Cubic
from partreg.rules.dyadic import Dyadic
from partreg.rules.edges import Edges
from partreg.rules.equal_count import EqualCount
from partreg.rules.k_spacing import KSpacing, threshold_intervals
from partreg.rules.levels import Levels
from partreg.rules.plug_in import interval_count

SAMPLE_ROWS = 250_000
_FEWEST_CLUSTERS = 50


@dataclass
class ShardedTraining:
    """What the plug-in size reads of a ``TrainingSet``, and interval rules made exact."""

    plan: Plan
    shards: Shards
    histogram: Histogram
    size_curve: dict[float, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shards, settings = self.shards, self.plan.settings
        self.n, self.is_weighted = shards.n, shards.scale is not None
        self.degree, self.smoothness, self.deriv = (
            settings.degree,
            settings.smoothness,
            self.plan.deriv,
        )
        self.cluster_count = min(map(len, shards.labels), default=0)

    def on(self, x: Floats) -> TrainingSet:
        """Return a training set of stand-in rows, for a rule that needs only their x."""
        return training_set(self.shards.schema, Sample(x[0], x), self.plan.settings, self.deriv)

    @cached_property
    def atoms(self) -> CoarseAtoms:
        """The predictor's distribution, as far as it has been resolved."""
        return self.histogram.atoms(self.is_weighted)

    def _resolve(self, wanted: Flags) -> bool:
        starts = self.atoms.least[wanted & self.atoms.mixed]
        if len(starts):
            self.histogram = self.histogram.refined(starts, self.shards.total)
            del self.atoms
        return bool(len(starts))

    def equal_count(self, rule: EqualCount) -> IntervalPartition:
        """Run the rule on the histogram, and refine that until no coarse bucket sways a cut."""
        while True:
            atoms = self.atoms
            # Weights, even empty ones, make the rule read the atoms instead of the rows.
            training = replace(self.on(atoms.values[np.newaxis]), weights=np.empty(0))
            vars(training)["atoms"] = atoms
            partition = rule.build(training)
            ends = np.searchsorted(atoms.least, partition.edges, side="right")
            mass = np.diff(atoms.cumulative[np.unique([0, *ends, len(atoms)])])
            # Ties are set aside by their mass, so a bucket as heavy as a cell must be opened.
            wanted = 2 * np.diff(atoms.cumulative) >= mass.min()
            wanted[np.maximum(ends - 1, 0)] = True
            if rule.cells == 1 or not self._resolve(wanted):
                return partition

    def quantile_intervals(self, cells: int) -> IntervalPartition:
        """Return intervals of the first predictor with equal weight."""
        return self.equal_count(EqualCount(cells))

    def k_spacing(self, k: int) -> IntervalPartition:
        """Refine the buckets in which the scan closes a cell, until each is a single value."""
        reach = 0
        while True:
            atoms, mixed = self.atoms, self.atoms.mixed
            wanted, closed = np.zeros(len(atoms), dtype=bool), 0
            while (end := np.searchsorted(atoms.cumulative, closed + k - atoms.slack)) <= len(
                atoms
            ):
                # A mixed bucket may hide a tie, which would move every later cut to the right.
                wanted[end - 1 : end + reach * wanted[: end - 1].any()] |= mixed[end - 1]
                closed = closed + k if mixed[end - 1] else atoms.cumulative[end]
            if not self._resolve(wanted):
                return threshold_intervals(atoms, k)
            reach = 2 * reach + 1

    @cached_property
    def _pilot(self) -> Fit | None:
        if self.shards.controls is None:
            return None
        cells = self.quantile_intervals(pilot_size(self.n, 1))
        return self.plan.loss.fit(ShardedDesign.build(self.shards, cells, 0, 0))

    def total(self, function: Callable[[TrainingSet], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up statistics of each partition's rows, with y net of the controls."""
        schema, settings, deriv, pilot = (
            self.shards.schema,
            self.plan.settings,
            self.deriv,
            self._pilot,
        )
        sizes = [len(labels) for labels in self.shards.labels]

        def of_sample(sample: Sample) -> tuple[Any, ...]:
            training = training_set(schema, sample, settings, deriv)
            if sample.clusters is not None:
                training = replace(training, clusters=sample.clusters[np.argmin(sizes)])
            if pilot is not None and isinstance(pilot.design, ShardedDesign):
                own = replace(pilot, design=pilot.design.local(sample))
                training = replace(training, adjust=lambda: without_adjustments(own))
            return function(training)

        return self.shards.total(of_sample)


def _representatives(shards: Shards, build: Callable[[Floats], Partition]) -> Partition:
    """Build a partition whose cells depend only on which of them are occupied."""

    def one_a_cell(x: Floats) -> Floats:
        first = np.unique(build(x).assign_columns(x), return_index=True)[1]
        return x.take(first, axis=1)

    return build(
        shards.total(lambda s: one_a_cell(s.x), lambda a, b: one_a_cell(np.hstack([a, b])))
    )


def choose_on_dask(plan: Plan, found: Surveyed) -> tuple[Choice, Shards, Histogram]:
    """Return the cells that the rule makes from all the rows, or else from a seeded sample.

    The rows left for estimation come with them, and the histogram as far as it was refined.
    """
    rule, shards = plan.rule, found.shards
    training = ShardedTraining(plan, shards, found.histogram)
    corners: Any = training.on(np.ascontiguousarray(found.corners))
    partition: Partition
    if type(rule) in (EqualCount, KSpacing):
        corners.require_numeric(rule, single=True)
    if type(rule) is EqualCount:
        cells = rule.cells or max(interval_count(training), len(rule.breaks) + 1)  # type: ignore[arg-type]
        partition = training.equal_count(replace(rule, cells=cells))
    elif type(rule) is KSpacing:
        partition = training.k_spacing(rule.k or -(-shards.n // interval_count(training)))  # type: ignore[arg-type]
    elif type(rule) is Edges:
        partition = rule.build(corners)
    elif type(rule) is Cubic and rule.width is not None and not rule.follows_y:
        grid = rule.build(corners)
        partition = _representatives(
            shards, grid.without_empty(np.zeros(grid.n_cells, bool)).covering
        )
    elif type(rule) is Levels or (type(rule) is Dyadic and rule.level is not None):
        partition = _representatives(shards, lambda x: rule.build(replace(corners, x=x)))
    else:
        return *_choose_from_sample(plan, shards), found.histogram
    return Choice(partition, [], training.size_curve), shards, training.histogram


def _draws(seed: int, stream: int, number: int, count: int) -> Floats:
    return np.random.default_rng([seed, stream, number]).random(count)


def _join(first: Sample, second: Sample) -> Sample:
    pairs = {f.name: (getattr(first, f.name), getattr(second, f.name)) for f in fields(Sample)}
    return Sample(**{k: np.concatenate(v, axis=-1) for k, v in pairs.items() if v[0] is not None})


def _choose_from_sample(plan: Plan, shards: Shards) -> tuple[Choice, Shards]:
    rule, seed = plan.rule, plan.settings.seed
    honest = rule.follows_y and rule.honest
    share = min(SAMPLE_ROWS / shards.n, 0.5 if honest else 1.0)
    way = int(np.argmin([len(labels) for labels in shards.labels])) if shards.labels else None
    drawn = None
    if way is not None:
        clusters = len(shards.labels[way])
        wanted = min(max(share * clusters, _FEWEST_CLUSTERS), clusters // 2 if honest else clusters)
        drawn = _draws(seed, 3, 0, clusters).argsort() < wanted
        share = SAMPLE_ROWS / shards.n / max(drawn.mean(), 1e-300)

    def reserved(sample: Sample, number: int) -> Flags:
        if drawn is None or sample.clusters is None:
            return _draws(seed, 4, number, sample.n) < share
        return drawn[sample.clusters[way]]

    def seen(sample: Sample, number: int) -> Flags:
        return reserved(sample, number) & (_draws(seed, 4, number, sample.n) < share)

    sample = shards.keeping(seen).total(lambda rows: rows, _join)
    if sample is None:
        raise ValueError("there are too few rows or clusters for an honest split")
    sample = replace(sample.with_unit_weights(), positions=None)
    partition, training = run_rule(
        rule, shards.schema, sample, plan.loss, plan.settings, plan.deriv
    )
    remarks = list(training.remarks)
    if sample.n < shards.n:
        remarks.append(f"The cells were learnt from a seeded sample of {sample.n:,} rows.")
    if type(rule) is Cubic:
        bare = partition.without_empty(np.zeros(partition.n_cells, bool))
        partition = _representatives(shards, bare.covering)
    if honest:
        shards = shards.keeping(lambda rows, number: ~reserved(rows, number))
        cells = partition

        def counts(rows: Sample) -> tuple[Any]:
            return (np.bincount(cells.assign_columns(rows.x), None, cells.n_cells),)

        partition = partition.without_empty(shards.total(counts)[0] > 0)
    return Choice(partition, remarks, training.size_curve), shards
