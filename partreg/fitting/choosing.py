"""Choosing the cells: the default rule, honest splitting, and the response that rules see."""

import math
from dataclasses import dataclass, replace

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.backends.selection import Selection
from partreg.core.backends.splitting import split
from partreg.core.data.sample import MOST_EXPANDED, Sample
from partreg.core.data.schema import Schema, Terms
from partreg.core.data.variables import Variable, is_line
from partreg.core.moments.copies import one_row_a_pattern
from partreg.core.moments.grouping import group_sizes
from partreg.core.partitions.base import Partition
from partreg.core.solvers.base import Fit, Loss
from partreg.core.solvers.basis import MAX_TERMS
from partreg.core.solvers.design import Chunk, arm_sizes, build_design
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import within_cell_limit
from partreg.core.support.interrupts import plain_interrupts
from partreg.fitting.plan import Plan
from partreg.rules.base import Choice, Rule
from partreg.rules.categories import Levels
from partreg.rules.equal_count import EqualCount
from partreg.rules.gessaman import Gessaman
from partreg.rules.size_search.skewness import most_filled
from partreg.rules.training import AdjustedSample, Training
from partreg.trees.missing import without_missing
from partreg.trees.search.deviance_cost import FAMILIES
from partreg.trees.tree import Tree

_PILOT_CELLS = 200
_COARSE_CELLS = 10


def default_rule(variables: tuple[Variable, ...], keep_missing: bool = False) -> Rule:
    """Return the rule that suits the number and types of the predictors."""
    if keep_missing and len(variables) > 1:
        return Tree()
    categorical = sum(variable.categorical for variable in variables)
    if categorical == len(variables):
        return Levels()
    if categorical or len(variables) > 2:
        return Tree()
    return EqualCount() if len(variables) == 1 else Gessaman()


@dataclass(frozen=True)
class Cells(Choice):
    """A rule's choice, and after an honest split, the rows that are left for estimation."""

    estimating: Selection | None = None


def choose_cells(plan: Plan, schema: Schema, data: Backend, most_cells: int) -> Cells:
    """Run the rule: on half of the rows if it follows y, and on a sample if they are too many."""
    rule, traits, settings = plan.rule, plan.rule.traits(), plan.settings
    options = settings.degree, settings.smoothness, plan.deriv, settings.seed, most_cells
    training, estimating = Training(data, schema.predictors.variables, *options), None
    traits.check(rule, training)
    honest = rule.follows_y and rule.honest
    # A rule that cannot use counts gets the copies written out. ``capacity`` is the most rows,
    # copies included, that it may see.
    expands, capacity = data.has("counts") and not traits.counts, data.capacity
    if expands:
        capacity = min(capacity, max(MOST_EXPANDED, data.stored))
    elif data.stored <= capacity:
        capacity = math.inf
    merges = traits.automatic and data.has_copies(training.variables)
    if honest or expands or merges or not traits.from_sums:
        seen, estimating = split(data, training.variables, capacity, settings.seed, honest=honest)
        training = training.holding(data.draw(seen) if expands else data.collect(seen))
    is_sample = training.n < data.n and data.n > capacity * (2 if honest else 1)
    training = replace(
        training,
        portion=training.n / data.n if is_sample else 1.0,
        way=int(np.argmin(training.data.cluster_codes or [0])),
        smaller_arm=_smaller_arm(data),
        family=_family(plan.loss, data),
    )
    with_missing = None
    if settings.keep_missing:
        any_missing = bool(np.isnan(data.in_memory().x).any())
        training, with_missing = without_missing(rule, training, any_missing)
        schema = replace(schema, predictors=Terms(variables=training.variables))
    if traits.reads_y or traits.automatic:
        training = replace(training, data=_adjusted(schema, plan, training))
    sampled = training.n
    if merges:
        training = training.holding(one_row_a_pattern(training.data.in_memory()))
    if traits.automatic:
        coarse = replace(training, most_cells=_COARSE_CELLS)
        filled = most_filled(training, lambda: _pilot_cells(coarse, plan.loss)[0])
        training = replace(training, most_filled=filled)
    with plain_interrupts():
        choice = rule.choose(training)
    partition, remarks = _checked(rule, choice.partition, training), tuple(choice.remarks)
    if choice.trend and data.has("treatment"):
        raise ValueError(f"{rule} orders the means of y, and not a treatment's effects. Use Tree")
    partition = partition if with_missing is None else with_missing(partition)
    if is_sample:
        remarks += (f"The cells were learnt from a seeded sample of {sampled:,} rows.",)
    if sampled < data.n:
        partition = data.covering(partition)
    if estimating is not None:
        partition = _without_empty(partition, data.where(estimating))
    return Cells(partition, choice.theorem, choice.size_curve, remarks, choice.trend, estimating)


def _family(loss: Loss, data: Backend) -> str:
    """Return the family whose deviance a rule can minimise directly, if there is one."""
    adjusted = data.has("controls") or data.has("effects")
    return loss.distribution if loss.distribution in FAMILIES and not adjusted else ""


def _smaller_arm(data: Backend) -> float:
    if not data.has("treatment"):
        return 1.0
    return int(arm_sizes(data.in_memory(), np.zeros(data.stored, np.int32), 1).min()) / data.n


def _checked(rule: Rule, partition: Partition, training: Training) -> Partition:
    if not isinstance(partition, Partition):
        raise TypeError(f"{rule}.build must return a Partition, not {type(partition).__name__}")
    if partition.n_predictors != (axes := len(training.variables)):
        raise ValueError(
            f"{rule} cut {partition.n_predictors} predictors, but the model has {axes}"
        )
    within_cell_limit(partition.n_cells - 1, str(rule))
    return partition


def _without_empty(partition: Partition, data: Backend) -> Partition:
    """Merge cells that have no rows, or too few of an arm to give an effect and its error."""

    def count(rows: Sample) -> tuple[Integers, ...]:
        cells = partition.assign_finite(rows.x), partition.n_cells
        if rows.treatment is None:
            return (group_sizes(*cells, rows.counts),)
        return tuple(arm_sizes(rows, *cells))

    counts = np.array(data.total(count))
    enough = counts.min(axis=0) >= len(counts)
    return partition.without_empty(enough if enough.any() else counts.any(axis=0))


def _pilot_cells(training: Training, loss: Loss) -> tuple[Partition, int]:
    """Return the cells and the degree of a pilot fit."""
    n, axes = training.n, len(training.variables)
    cells = min(n / 20, n ** (axes / (axes + 2)), _PILOT_CELLS, training.most_cells)
    size = max(int(cells ** (1 / axes)), 1)
    if is_line(training.variables):
        return training.data.quantile_intervals(size), 0
    numeric = tuple(Variable(variable.name) for variable in training.variables)
    boxes = Gessaman(size).build(replace(training.thinned(), variables=numeric))
    # Many predictors leave few pilot cells, so lines in them keep x's effect off the controls.
    return boxes, int(2 < axes < MAX_TERMS and loss.is_quadratic)


def _adjusted(schema: Schema, plan: Plan, training: Training) -> Backend:
    """Return the rows with the response that a rule should fit, from a pilot fit if need be."""
    data, loss = training.data, plan.loss
    response = plan.task.response_for_rule(schema, data, lambda: _pilot_cells(training, loss))
    if response is not None:
        return data.mapped(lambda sample: _with_response(sample, response))
    plain = not any(map(data.has, ("controls", "effects", "exposure")))
    if plain and loss.is_mean:
        return data
    pilot = loss.fit(build_design(schema, data, *_pilot_cells(training, loss), 0))

    def adjust(sample: Sample) -> Sample:
        part = replace(pilot, design=pilot.design.part(sample))
        return _with_response(sample, _working_response(part, loss))

    return data.mapped(adjust)


def _with_response(sample: Sample, response: Floats) -> Sample:
    columns = sample.y, sample.x, sample.weights
    return AdjustedSample(
        *columns,
        exposure=sample.exposure,
        clusters=sample.clusters,
        reference=sample.reference,
        counts=sample.counts,
        adjusted_y=response,
    )


def _working_response(fit: Fit, loss: Loss) -> Floats:
    """Return a pilot fit's curve plus its working residuals.

    Least squares on that response behaves as the real fit does, without controls, so rules need
    to know nothing about controls, effects or other losses.
    """
    design, sample = fit.design, fit.design.sample
    if loss.is_quadratic:
        return design.per_row(lambda chunk: chunk.y - fit.adjustment(chunk))

    def level(chunk: Chunk) -> Floats:
        return chunk.rows.curve_only().times(fit.coefficients)

    if loss.has_link:
        exposure = sample.mean_exposure
        return design.per_row(
            lambda chunk: loss.response(level(chunk)) + (chunk.y - fit.fitted(chunk)) / exposure
        )
    density = design.cell_moments(lambda chunk: [fit.curvature(chunk) / chunk.weights]).mean[0]

    def working(chunk: Chunk) -> Floats:
        signs = fit.derivatives(chunk)[0] / chunk.weights
        return level(chunk) + signs / density[chunk.rows.cell]

    return design.per_row(working)
