"""Choosing the cells: the default rule, honest splitting, and the response that rules see."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from partreg.arrays import Flags, Floats
from partreg.checks import within_cell_limit
from partreg.data.sample import Sample
from partreg.data.schema import Schema
from partreg.data.variables import Variable, is_line
from partreg.fits.base import Fit, Loss
from partreg.fits.basis import MAX_TERMS
from partreg.fits.design import Chunk, build_design
from partreg.fitted import Settings
from partreg.interrupts import plain_interrupts
from partreg.partitions.base import Partition
from partreg.rules.base import Rule
from partreg.rules.equal_count import EqualCount
from partreg.rules.gessaman import Gessaman
from partreg.rules.levels import Levels
from partreg.rules.training import Training, TrainingSet, most_drawn
from partreg.rules.tree import Tree

_PILOT_CELLS = 200


def default_rule(variables: tuple[Variable, ...]) -> Rule:
    """Return the rule that suits the number and types of the predictors."""
    categorical = sum(variable.categorical for variable in variables)
    if categorical == len(variables):
        return Levels()
    if categorical or len(variables) > 2:
        return Tree()
    return EqualCount() if len(variables) == 1 else Gessaman()


@dataclass(frozen=True)
class Choice:
    """A partition, and how it was chosen.

    Attributes
    ----------
    partition : Partition
    remarks, size_curve
        What the rule recorded in its training set.
    estimating : ndarray of bool, optional
        After an honest split, the rows that are left for estimation.
    """

    partition: Partition
    remarks: list[str]
    size_curve: dict[float, float]
    estimating: Flags | None = None


def _honest_split(sample: Sample, seed: int) -> Flags:
    """Return a seeded half of the rows, or of the clusters where there are any."""
    # A stream of its own keeps the split independent of the rule's random steps.
    generator = np.random.default_rng([seed, 1])
    units, unit = sample.n, None
    if sample.clusters is not None:
        counts = [np.unique(way, return_inverse=True) for way in sample.clusters]
        found, unit = min(counts, key=lambda way: len(way[0]))
        units = len(found)
    if units < 2:
        kind = "rows" if unit is None else "clusters"
        raise ValueError(f"an honest split needs two {kind} or more. Pass honest=False to the rule")
    chosen = np.arange(units) % 2 == 0
    generator.shuffle(chosen)
    return chosen if unit is None else chosen[unit]


def pilot_cells(training: Training, loss: Loss) -> tuple[Partition, int]:
    """Return the cells and the degree of a pilot fit."""
    n, axes = training.n, len(training.variables)
    cells = min(n / 20, n ** (axes / (axes + 2)), _PILOT_CELLS, training.most_cells)
    size = max(int(cells ** (1 / axes)), 1)
    if is_line(training.variables):
        return training.quantile_intervals(size), 0
    numeric = tuple(Variable(variable.name) for variable in training.variables)
    boxes = Gessaman(size).build(replace(training.thinned(most_drawn() / n), variables=numeric))
    # Many predictors leave few pilot cells, so lines in them keep x's effect off the controls.
    return boxes, int(2 < axes < MAX_TERMS and loss.is_quadratic)


def without_adjustments(fit: Fit) -> Floats:
    """Return y less a least-squares fit's controls and effects."""
    return fit.design.per_row(lambda chunk: chunk.y - fit.adjustment(chunk))


def _adjusted_response(schema: Schema, sample: Sample, loss: Loss, training: TrainingSet) -> Floats:
    """Return a pilot fit's curve plus its working residuals.

    Least squares on that response behaves as the real fit does, without controls, so rules need
    to know nothing about controls, effects or other losses.
    """
    design = build_design(schema, sample, *pilot_cells(training, loss), 0)
    fit = loss.fit(design)
    if loss.is_quadratic:
        return without_adjustments(fit)

    def level(chunk: Chunk) -> Floats:
        return chunk.rows.curve_only().times(fit.coefficients)

    if loss.has_link:
        exposure = 1.0 if sample.exposure is None else sample.exposure.mean()
        return design.per_row(
            lambda chunk: loss.response(level(chunk)) + (chunk.y - fit.fitted(chunk)) / exposure
        )
    density = design.cell_moments(lambda chunk: [fit.curvature(chunk) / chunk.weights]).mean[0]

    def working(chunk: Chunk) -> Floats:
        signs = fit.derivatives(chunk)[0] / chunk.weights
        return level(chunk) + signs / density[chunk.rows.cell]

    return design.per_row(working)


def training_set(schema: Schema, sample: Sample, settings: Settings, deriv: int) -> TrainingSet:
    """Return a sample as rules see it."""
    clusters = None if sample.clusters is None else min(sample.clusters, key=np.max)
    rows = sample.x, sample.y, schema.predictors.variables, sample.weights, clusters
    return TrainingSet(*rows, settings.degree, settings.smoothness, deriv, settings.seed)


def run_rule(
    rule: Rule, schema: Schema, sample: Sample, loss: Loss, training: TrainingSet
) -> Partition:
    """Return the partition that a rule makes of a sample, which ``training`` shows unadjusted."""
    adjusted = any(part is not None for part in (sample.controls, sample.effects, sample.exposure))
    if adjusted or not (loss.is_quadratic or loss.has_link):
        training = replace(
            training, adjust=partial(_adjusted_response, schema, sample, loss, training)
        )
    with plain_interrupts():
        partition = rule.build(training)
    if not isinstance(partition, Partition):
        raise TypeError(f"{rule}.build must return a Partition, not {type(partition).__name__}")
    if partition.n_predictors != len(sample.x):
        raise ValueError(
            f"{rule} cut {partition.n_predictors} predictors, but the model has {len(sample.x)}"
        )
    within_cell_limit(partition.n_cells - 1, str(rule))
    return partition


def choose_cells(
    rule: Rule,
    schema: Schema,
    sample: Sample,
    loss: Loss,
    settings: Settings,
    deriv: int,
    most_cells: int,
) -> Choice:
    """Run a rule, on half of the rows if it follows y and is honest."""
    estimating, seen = None, sample
    if rule.follows_y and rule.honest:
        estimating = _honest_split(sample, settings.seed)
        seen = sample.take(~estimating).with_unit_weights()
    training = replace(training_set(schema, seen, settings, deriv), most_cells=most_cells)
    partition = run_rule(rule, schema, seen, loss, training)
    if estimating is not None:
        partition = partition.covering(sample.x)
        cell = partition.assign_finite(sample.x)[estimating]
        partition = partition.without_empty(np.bincount(cell, None, partition.n_cells) > 0)
    return Choice(partition, training.remarks, training.size_curve, estimating)
