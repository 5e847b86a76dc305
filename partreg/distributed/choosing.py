"""Choosing cells on Dask: exactly where the rule allows it, and otherwise from a sample."""

from dataclasses import fields, replace

import numpy as np

from partreg.arrays import Flags, Integers
from partreg.choosing import Choice, run_rule, training_set
from partreg.data.sample import Sample
from partreg.distributed.shards import Shards
from partreg.distributed.training import ShardedTraining
from partreg.partitions.grid import GridPartition
from partreg.partitions.levels import LevelPartition
from partreg.rules.cubic import Cubic
from partreg.rules.dyadic import Dyadic
from partreg.rules.edges import Edges
from partreg.rules.equal_count import EqualCount
from partreg.rules.k_spacing import KSpacing
from partreg.rules.levels import Levels
from partreg.rules.training import is_drawn, most_drawn

# These read only a ``Training``. A subclass of one might read more.
_EXACT = (EqualCount, KSpacing, Edges, Cubic, Dyadic, Levels)
_FEWEST_CLUSTERS = 50


def choose_on_dask(training: ShardedTraining) -> tuple[Choice, Shards]:
    """Return the cells that the plan's rule makes, and the rows that are left for estimation."""
    rule = training.plan.rule
    if not isinstance(rule, _EXACT) or type(rule) not in _EXACT or rule.follows_y:
        return _choose_from_sample(training)
    return Choice(rule.build(training), training.remarks, training.size_curve), training.shards


def _join(first: Sample, second: Sample) -> Sample:
    pairs = {f.name: (getattr(first, f.name), getattr(second, f.name)) for f in fields(Sample)}
    return Sample(**{k: np.concatenate(v, axis=-1) for k, v in pairs.items() if v[0] is not None})


def _choose_from_sample(everything: ShardedTraining) -> tuple[Choice, Shards]:
    plan, shards, seed = everything.plan, everything.shards, everything.seed
    rule, way, drawn = plan.rule, shards.coarsest_way, None
    honest = rule.follows_y and rule.honest
    share = min(most_drawn() / shards.n, 0.5 if honest else 1.0)
    if clusters := everything.cluster_count:
        wanted = min(max(share * clusters, _FEWEST_CLUSTERS), clusters // 2 if honest else clusters)
        drawn = np.random.default_rng([seed, 3]).permutation(clusters) < wanted
        share = most_drawn() / shards.n / max(drawn.mean(), 1e-300)

    def seen(sample: Sample, start: int) -> Flags:
        return is_drawn(seed, start, sample.n, share) & (drawn is None or reserved(sample, start))

    def reserved(sample: Sample, start: int) -> Flags:
        if drawn is None or sample.clusters is None:
            return seen(sample, start)
        return drawn[sample.clusters[way]]

    sample = shards.keeping(seen).total(lambda rows: rows, _join)
    if sample is None:
        raise ValueError("there are too few rows or clusters for an honest split")
    sample = replace(sample.with_unit_weights(), positions=None)
    training = training_set(shards.schema, sample, plan.settings, plan.deriv)
    training = replace(training, portion=sample.n / shards.n, most_cells=everything.most_cells)
    partition = run_rule(rule, shards.schema, sample, plan.loss, training)
    if sample.n < shards.n:
        training.remarks.append(f"The cells were learnt from a seeded sample of {sample.n:,} rows.")
    if isinstance(partition, GridPartition | LevelPartition):
        partition = everything.covering(partition)
    if honest:
        shards, cells = shards.keeping(lambda rows, start: ~reserved(rows, start)), partition

        def counts(rows: Sample) -> tuple[Integers]:
            return (np.bincount(cells.assign_finite(rows.x), None, cells.n_cells),)

        partition = partition.without_empty(shards.total(counts)[0] > 0)
    return Choice(partition, training.remarks, training.size_curve), shards
