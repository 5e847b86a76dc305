"""Choosing the cells: the default rule, honest splitting, and the response that rules see."""

from dataclasses import dataclass, replace

import numpy as np

from partreg.arrays import Flags, Floats
from partreg.checks import within_cell_limit
from partreg.data.sample import Sample
from partreg.data.schema import Schema
from partreg.data.variables import Variable
from partreg.fits.base import Loss
from partreg.fits.design import Chunk, build_design
from partreg.moments.cells import cell_moments
from partreg.partitions.base import Partition
from partreg.results.analysis import Settings
from partreg.rules.base import Rule, TrainingSet
from partreg.rules.equal_count import EqualCount
from partreg.rules.gessaman import Gessaman
from partreg.rules.levels import Levels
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
    training : TrainingSet
        What the rule saw, with its remarks.
    estimating : ndarray of bool, optional
        After an honest split, the rows that are left for estimation.
    """

    partition: Partition
    training: TrainingSet
    estimating: Flags | None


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


def _pilot_cells(training: TrainingSet) -> Partition:
    axes = len(training.variables)
    cells = min(training.n / 20, training.n ** (axes / (axes + 2)), _PILOT_CELLS)
    if axes == 1:
        rule: Rule = EqualCount(max(int(cells), 1))
        if not training.variables[0].categorical:
            return rule.build(training)
    numeric = tuple(Variable(variable.name) for variable in training.variables)
    return Gessaman(max(int(cells ** (1 / axes)), 1)).build(replace(training, variables=numeric))


def _adjusted_response(schema: Schema, sample: Sample, loss: Loss, training: TrainingSet) -> Floats:
    """Return a pilot fit's curve plus its working residuals.

    Least squares on that response behaves as the real fit does, without controls, so rules need
    to know nothing about controls, effects or other losses.
    """
    # Many predictors leave few pilot cells, so lines in them keep x's effect off the controls.
    degree = int(len(sample.x) > 2 and loss.is_quadratic)
    design = build_design(schema, sample, _pilot_cells(training), degree, 0)
    fit = loss.fit(design)

    def level(chunk: Chunk) -> Floats:
        return chunk.rows.curve_only().times(fit.coefficients)

    if loss.is_quadratic:
        return design.per_row(lambda chunk: chunk.y - fit.linear(chunk) + level(chunk))
    if loss.has_link:
        exposure = 1.0 if sample.exposure is None else sample.exposure.mean()
        residuals = design.per_row(lambda chunk: chunk.y - fit.fitted(chunk))
        return loss.response(design.per_row(level)) + residuals / exposure
    curvature = design.per_row(lambda chunk: fit.curvature(chunk) / chunk.weights)
    density = cell_moments(design.cell, design.basis.cells, [curvature], sample.weights).mean[0]
    signs = design.per_row(lambda chunk: fit.derivatives(chunk)[0] / chunk.weights)
    return design.per_row(level) + signs / density[design.cell]


def choose_cells(
    rule: Rule, schema: Schema, sample: Sample, loss: Loss, settings: Settings, deriv: int
) -> Choice:
    """Run a rule, on half of the rows if it follows y and is honest."""
    estimating, seen = None, sample
    if rule.follows_y and rule.honest:
        estimating = _honest_split(sample, settings.seed)
        seen = sample.take(~estimating).with_unit_weights()
    adjusted = any(part is not None for part in (seen.controls, seen.effects, seen.exposure))
    plain = not adjusted and (loss.is_quadratic or loss.has_link)
    training: TrainingSet = TrainingSet(
        seen.x,
        seen.y,
        schema.predictors.variables,
        seen.weights,
        None if seen.clusters is None else min(seen.clusters, key=np.max),
        settings.degree,
        settings.smoothness,
        deriv,
        settings.seed,
        None if plain else lambda: _adjusted_response(schema, seen, loss, training),
    )
    partition = rule.build(training)
    if not isinstance(partition, Partition):
        raise TypeError(f"{rule}.build must return a Partition, not {type(partition).__name__}")
    if partition.n_predictors != len(sample.x):
        raise ValueError(
            f"{rule} cut {partition.n_predictors} predictors, but the model has {len(sample.x)}"
        )
    if estimating is not None:
        partition = partition.covering(sample.x)
        cell = partition.assign_columns(sample.x)[estimating]
        partition = partition.without_empty(np.bincount(cell, None, partition.n_cells) > 0)
    within_cell_limit(partition.n_cells - 1, str(rule))
    return Choice(partition, training, estimating)
