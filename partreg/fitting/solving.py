"""From a dataset to its fit: choose the cells and solve in them, less rows that say nothing."""

from dataclasses import replace
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.backends.memory import InMemory
from partreg.core.backends.selection import Selection
from partreg.core.data.reading import Dataset
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema
from partreg.core.inference.error_types import ErrorType
from partreg.core.partitions.base import Partition
from partreg.core.solvers.absorber import is_nested
from partreg.core.solvers.base import Fit, Loss
from partreg.core.solvers.budget import most_cells
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.design import Design, build_design
from partreg.core.solvers.fixed_effects import SeparatedLevels, fitted_exactly
from partreg.core.solvers.identification import Confounding
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.solvers.ordering import edges_in_order
from partreg.core.support.arrays import Flags
from partreg.core.support.checks import MAX_CELLS
from partreg.core.support.parallel import serial_blas
from partreg.fitting.choosing import Cells, choose_cells
from partreg.fitting.fitted import Fitted, Task
from partreg.fitting.options import Settings
from partreg.fitting.plan import Plan
from partreg.fitting.rows import InputRows

_SMALLER_SIZES = 6
# With fewer rows beyond a quantile, a cell gives only their extreme.
_LEAST_BEYOND = 3
_MERGED = "Neighbouring cells whose estimates fell out of order were merged."

_Solution = tuple[Dataset[Backend], Cells, InputRows, Fit]


def without_singletons(dataset: Dataset[Backend]) -> Dataset[Backend]:
    """Drop the rows that are alone in an absorbed level."""
    return _without_exact_fits(dataset, LeastSquares())


def without_separated_levels(dataset: Dataset[Backend], loss: Loss) -> Dataset[Backend]:
    """Drop the absorbed levels in which a GLM's y stays on one bound."""
    return _without_exact_fits(dataset, loss) if loss.exact_levels else dataset


def noting_separated_levels(
    plan: Plan, dataset: Dataset[Backend], group: float | None = None
) -> Plan:
    """Record in the plan's loss the separated levels that will be dropped, or a group's."""
    loss = plan.loss
    if not (loss.exact_levels and dataset.sample.has("effects")):
        return plan
    sample = dataset.sample.in_memory()
    sample = sample if group is None else sample.take(np.asarray(sample.groups) == group)
    found = SeparatedLevels.of(dataset.schema.effects, sample, np.asarray(loss.on_bound(sample.y)))
    return replace(plan, loss=loss.with_separated_levels(found))


def _without_exact_fits(dataset: Dataset[Backend], loss: Loss) -> Dataset[Backend]:
    if not dataset.sample.has("effects"):
        return dataset
    sample = dataset.sample.in_memory()
    if not (exact := _fitted_exactly(dataset, sample, loss)).any():
        return dataset
    rest = sample.take(require_rows(~exact, dataset, loss)).with_unit_weights()
    dropped = dataset.singletons + sample.nobs - rest.nobs
    return replace(dataset, sample=InMemory(rest.with_dense_clusters()), singletons=dropped)


def _fitted_exactly(dataset: Dataset[Backend], sample: Sample, loss: Loss) -> Flags:
    return fitted_exactly(dataset.schema.effects, sample, loss.on_bound(sample.y))


def require_rows(kept: Any, dataset: Dataset[Backend], loss: Loss) -> Any:
    """Return the flags of the rows that no effect fits exactly, unless there are none."""
    if not kept.any():
        names = [variable.name for variable in dataset.schema.effects.variables]
        raise ValueError(
            f"no rows are left to fit, as each is alone in a level of {names}{loss.exact_levels}"
        )
    return kept


def restrict(choice: Cells, sample: Sample, members: Flags) -> Cells:
    """Return a choice of cells for some of a sample's rows."""
    if choice.estimating is None:
        return choice
    if not (flags := choice.estimating.kept(sample)[members]).any():
        raise ValueError("the honest split left no rows for estimation")
    return replace(choice, estimating=Selection(flags))


def choose(
    plan: Plan, dataset: Dataset[Backend], errors: ErrorType, most: int = MAX_CELLS
) -> Cells:
    """Run the rule. An automatic size keeps to the limits, and to ``most`` cells."""
    schema, data, settings = dataset.schema, dataset.sample, plan.settings
    sizes = settings.degree, settings.smoothness
    most = int(np.clip(plan.loss.rows_beyond(data.n) / _LEAST_BEYOND, min(2, most), most))
    most = min(most_cells(schema, data, *sizes, dependent=errors.dependent), most)
    return choose_cells(plan, schema, data, most)


def choose_and_solve(plan: Plan, dataset: Dataset[Backend], errors: ErrorType) -> _Solution:
    """Choose the cells and fit. An automatic size shrinks if effects or controls hide cells."""
    fitting = plan
    if plan.loss.exact_levels:
        sample = dataset.sample.in_memory()
        loss, aside = plan.loss.screen(Controls.of(dataset.schema.controls, sample), sample)
        fitting = replace(plan, loss=loss)
        dataset = dataset if aside is None else _without_separated(dataset, aside, loss)[0]
    first = solve(fitting, dataset, choose(plan, dataset, errors))
    fit = first[-1]
    if plan.rule.traits().automatic and _hides_cells(fit):
        cells = np.count_nonzero(fit.design.moments.count)
        for budget in np.geomspace(cells, 2, _SMALLER_SIZES + 1).round().astype(int).tolist():
            if 2 <= budget < cells:
                smaller = solve(fitting, dataset, choose(plan, dataset, errors, budget))
                fit = smaller[-1]
                cells = min(np.count_nonzero(fit.design.moments.count), budget)
                if cells > 1 and not _hides_cells(fit):
                    return smaller
    return first


def _hides_cells(fit: Fit) -> bool:
    return bool(fit.confounded.any() or Confounding.of(fit).exact)


def solve(plan: Plan, dataset: Dataset[Backend], choice: Cells) -> _Solution:
    """Fit in the chosen cells, less any rows that say nothing."""
    schema, everything, estimating = dataset.schema, dataset.sample, choice.estimating
    if estimating is not None and everything.has("effects"):
        # Halving the rows leaves more of them alone in their levels.
        flags = estimating.kept(sample := everything.in_memory())
        flags[flags.nonzero()] *= ~_fitted_exactly(dataset, sample.take(flags), plan.loss)
        estimating = Selection(require_rows(flags, dataset, plan.loss))
    rows = InputRows(everything, estimating, dataset.index)
    design = _design(plan.task, schema, rows, choice.partition, plan.settings)
    if (paired := plan.task.usable_rows(design)) is not None:
        rest = _without_exact_fits(replace(dataset, sample=paired[0]), plan.loss)
        return solve(plan, rest, replace(choice, remarks=(*choice.remarks, paired[1])))
    fit = plan.loss.fit(design)
    if fit.set_aside is not None:
        aside = (estimating or Selection()).kept(sample := everything.in_memory()) > 0
        aside[aside.nonzero()] = fit.set_aside
        rest, kept = _without_separated(dataset, aside, plan.loss)
        return solve(replace(plan, loss=fit.loss), rest, restrict(choice, sample, kept))
    if fit.confounded.any():
        _require_variation(fit.design)
    if choice.trend:
        kept = edges_in_order(fit, choice.trend, choice.partition.present.n_cells)
        if not kept.all():
            merged = choice.partition.keeping_edges(kept)
            remarks = tuple(dict.fromkeys([*choice.remarks, _MERGED]))
            return solve(plan, dataset, replace(choice, partition=merged, remarks=remarks))
    return dataset, choice, rows, fit


def _design(
    task: Task, schema: Schema, rows: InputRows, partition: Partition, settings: Settings
) -> Design:
    data = rows.data if rows.estimating is None else rows.data.where(rows.estimating)
    data = task.rows_to_fit(schema, data, partition)
    return build_design(schema, data, partition, settings.degree, settings.smoothness)


@serial_blas
def solve_again(fitted: Fitted, rows: InputRows) -> Fit:
    """Fit a loaded model's rows in its stored cells."""
    design = _design(fitted.task, fitted.schema, rows, fitted.partition, fitted.settings)
    if design.absorber is not None and fitted.effect_shares is not None:
        absorber = design.absorber.averaged_over(fitted.effect_shares, fitted.effect_values)
        design = replace(design, absorber=absorber)
    return fitted.loss.fit(design)


def _without_separated(
    dataset: Dataset[Backend], aside: Flags, loss: Loss
) -> tuple[Dataset[Backend], Flags]:
    """Drop separated rows, and those that effects then fit exactly. Flag the rows that stay."""
    kept, separated = ~aside, dataset.sample.in_memory().tally(aside)
    if dataset.sample.has("effects"):
        kept[~aside] = ~_fitted_exactly(dataset, dataset.sample.in_memory().take(kept), loss)
    rest = dataset.sample.where(Selection(require_rows(kept, dataset, loss)))
    exact = dataset.singletons + dataset.sample.n - rest.n - separated
    separated += dataset.separated
    return replace(dataset, sample=rest, separated=separated, singletons=exact), kept


def _require_variation(design: Design) -> None:
    assert design.absorber is not None
    for name, levels in zip(design.absorber.effects.names, design.absorber.levels, strict=True):
        if design.sample.treatment is not None and is_nested(levels, design.sample.treatment):
            raise ValueError(
                f"the effects of {name} absorb the treatment, which does not vary within their "
                f"levels. Leave {name} out of absorb=, and cluster by it"
            )
        if all(is_nested(levels, values) for values in design.sample.x):
            raise ValueError(
                f"the curve cannot be told apart from the effects of {name}, as no predictor "
                "varies within its levels. Absorb less"
            )
