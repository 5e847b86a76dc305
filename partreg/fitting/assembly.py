"""From a finished solve to the fitted value, with a record of how it came about."""

from dataclasses import replace
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.data.reading import Dataset
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema
from partreg.core.inference.error_types import NO_ERRORS, ErrorType
from partreg.core.inference.estimate import Curve
from partreg.core.inference.units import Clustering
from partreg.core.moments.cells import cell_moments
from partreg.core.moments.missing import filled
from partreg.core.partitions.base import Partition
from partreg.core.solvers.base import Fit
from partreg.core.solvers.clipping import clip_limits
from partreg.core.solvers.design import Design
from partreg.core.solvers.held_values import describe_at, held_values
from partreg.core.solvers.identification import Confounding
from partreg.core.solvers.response_range import ResponseRange
from partreg.core.solvers.shared_values import GroupFit
from partreg.core.support.arrays import Floats
from partreg.core.support.parallel import serial_blas
from partreg.fitting.choosing import Cells
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted, Provenance, Task
from partreg.fitting.options import Settings
from partreg.fitting.plan import Plan
from partreg.fitting.rows import InputRows
from partreg.fitting.solving import (
    choose_and_solve,
    noting_separated_levels,
    without_separated_levels,
    without_singletons,
)


@serial_blas
def estimate_all(plan: Plan, dataset: Dataset[Backend], errors: ErrorType) -> Estimation:
    """Fit all of a dataset."""
    dataset = without_singletons(dataset)
    plan = noting_separated_levels(plan, dataset)
    dataset = without_separated_levels(dataset, plan.loss)
    return assemble(plan, *choose_and_solve(plan, dataset, errors), errors)


def assemble(
    plan: Plan,
    dataset: Dataset[Backend],
    choice: Cells,
    rows: InputRows,
    solved: Fit,
    errors: ErrorType,
    held: GroupFit | None = None,
    where: str = "",
) -> Estimation:
    """Return a finished solve as results read it.

    For one group of ``by``, ``held`` is its fit at the controls and effects that all groups share,
    and ``where`` says, for the summary, over which rows those were averaged.
    """
    schema, design, partition = dataset.schema, solved.design, choice.partition
    confounding = Confounding.of(solved if held is None else held.fit, _own_axes(schema))
    if held is None:
        controls = confounding.linked_controls(design)
        held = GroupFit(solved, held_values(plan.at, controls, design.data))
        where = " in the cells that have an estimate" * (controls is not design.controls)
    fit, design = confounding.marked(held.fit, held.at), held.fit.design
    # Rows that were not fitted either chose the cells, or were then alone in an absorbed level.
    spent = choosing = rows.data.n - design.n
    if choice.estimating is not None and design.absorber is not None:
        choosing = int((~choice.estimating).kept(rows.data.in_memory()).sum())
    automatic = plan.rule.traits().automatic
    held_at = describe_at(plan.at, design.controls, design.data.has("exposure"))
    clusters = [way.count for way in Clustering.ways_of(design.data)]
    provenance = Provenance(
        str(plan.rule),
        choice.theorem.guarantee(partition, schema.predictors.variables, automatic),
        (*confounding_remarks(confounding, design), *choice.remarks),
        tuple(sorted(choice.size_curve.items())),
        dataset.missing,
        dataset.weightless,
        choosing,
        plan.weights,
        held_at + where * (plan.at in ("mean", "median")),
        tuple(zip(dataset.cluster_names, clusters, strict=True)),
        dataset.separated,
        dataset.singletons + spent - choosing,
        held.incomparable,
        **dataset.names,  # type: ignore[arg-type]
    )
    if schema.within is not None:
        errors = errors.over(design.sample)
    if plan.rule.follows_y and not plan.rule.honest:
        errors = replace(NO_ERRORS, withheld=errors)
    extent = None if rows.estimating is None else _extent(partition, rows.data)
    described = schema, partition, plan.settings, errors, provenance
    fitted = fitted_value(plan.task, *described, fit, held.at, extent)
    return Estimation(fitted, rows, fit)


def _own_axes(schema: Schema) -> list[int]:
    """Return the predictors that the model does not also write among its controls or effects."""
    terms, written = schema.predictors, {*schema.controls.columns, *schema.effects.columns}
    own = [written.isdisjoint(terms.expressions[source].columns) for source in terms.sources]
    # A sort's cells are no function of x.
    return np.flatnonzero(own).tolist() if schema.within is None else []


def confounding_remarks(confounding: Confounding, design: Design) -> tuple[str, ...]:
    """Say what keeps the curve from being identified, if anything does."""
    if not confounding.changes:
        return ()
    names = " and ".join(confounding.names(design))
    curve = "the curve" if design.n_terms == 1 else "the baseline curve"
    if confounding.trend is None:
        return (f"Some of {curve} is not identified, as its cells are collinear with {names}.",)
    return (
        f"The trend is not identified, as {names} can take it up, so {curve} has no estimates. "
        "Control for less.",
    )


def fitted_value(
    task: Task,
    schema: Schema,
    partition: Partition,
    settings: Settings,
    errors: ErrorType,
    provenance: Provenance,
    fit: Fit,
    at: Floats,
    extent: Floats | None = None,
) -> Fitted:
    """Return a fit without its rows, with the controls held at ``at``."""
    design, absorber = fit.design, fit.design.absorber
    fitted = Fitted(
        *(schema, partition, settings, errors, provenance, fit.loss, design.controls),
        has_exposure=design.data.has("exposure"),
        moments=design.moments,
        curve=Curve.of(fit, at, 0),
        at=at,
        rank=fit.rank,
        clip=clip_limits(fit, at, settings.truncate),
        effects=None if absorber is None else absorber.effects,
        effect_values=fit.effects,
        effect_shares=None if absorber is None else absorber.shares,
        response=fit.loss.response_range(design) if schema.treatment is None else ResponseRange(),
        lacking=None if design.missing is None else design.missing.cells,
        extent=extent,
        task=task,
    )
    return task.finished(fitted, fit)


def _extent(partition: Partition, data: Backend) -> Floats | None:
    """Return each cell's least and greatest x, unless the rows are too many to read for that."""
    if data.n > 2 * data.capacity:
        return None

    def measure(rows: Sample) -> tuple[Any, ...]:
        cell, cells = partition.assign_finite(rows.x), partition.n_cells
        x = filled(rows.x, cell, cells, None)[0] if partition.keeps_missing else rows.x
        return (cell_moments(cell, cells, list(x)),)

    (moments,) = data.total(measure)
    return np.array([moments.low, moments.high])
