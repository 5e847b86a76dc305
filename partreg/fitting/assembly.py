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
from partreg.core.inference.limits import Response
from partreg.core.moments.cells import cell_moments
from partreg.core.moments.grouping import group_sizes
from partreg.core.moments.missing import filled
from partreg.core.partitions.base import Partition
from partreg.core.solvers.base import Fit
from partreg.core.solvers.clipping import clip_limits
from partreg.core.solvers.design import Design
from partreg.core.solvers.held_values import describe_at, held_values
from partreg.core.solvers.identification import Confounding
from partreg.core.solvers.shared_values import HeldFit
from partreg.core.support.arrays import Floats, Integers
from partreg.fitting.choosing import Cells
from partreg.fitting.fitted import PENDING, Fitted, InputRows, Provenance, Solved
from partreg.fitting.options import Plan, Settings

Estimated = tuple[Fitted, InputRows, Solved]
NOT_IDENTIFIED = "there is no band, interval or test of a curve that is not identified"


def conclude(
    plan: Plan,
    dataset: Dataset[Backend],
    choice: Cells,
    rows: InputRows,
    solved: Solved,
    errors: ErrorType,
    held: HeldFit | None = None,
    where: str = "",
) -> Estimated:
    """Return what results are made from.

    For one group of ``by``, ``held`` is its fit at the controls and effects that all groups share,
    and ``where`` says, for the summary, over which rows those were averaged.
    """
    schema, design, partition = dataset.schema, solved.fit.design, choice.partition
    confounding = Confounding.of(solved.fit if held is None else held.fit, _own_axes(schema))
    if held is None:
        controls = confounding.linked_controls(design)
        held = HeldFit(solved.fit, held_values(plan.at, controls, design.data))
        where = " in the cells that have an estimate" * (controls is not design.controls)
    fit, design = confounding.marked(held.fit, held.at), held.fit.design
    # Rows that were not fitted either chose the cells, or were then alone in an absorbed level.
    spent = choosing = rows.data.n - design.n
    if choice.estimating is not None and design.absorber is not None:
        choosing = int((~choice.estimating).kept(rows.data.in_memory()).sum())
    automatic = plan.rule.traits().automatic
    held_at = describe_at(plan.at, design.controls, design.data.has("exposure"))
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
        tuple(zip(dataset.cluster_names, (way.count for way in solved.clusters), strict=True)),
        dataset.separated,
        dataset.singletons + spent - choosing,
        held.incomparable,
        **dataset.names,
    )
    if schema.within is not None:
        errors = errors.over(design.sample)
    if plan.rule.follows_y and not plan.rule.honest:
        errors = replace(NO_ERRORS, withheld=errors)
    extent = None if rows.estimating is None else _extent(partition, rows.data)
    parts = {"extent": extent, "has_copies": PENDING}
    fitted = fitted_value(
        schema, partition, plan.settings, errors, provenance, fit, held.at, **parts
    )
    return fitted, rows, replace(solved, fit=fit)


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
    curve = "the curve" if len(design.terms) == 1 else "the baseline curve"
    if confounding.trend is None:
        return (f"Some of {curve} is not identified, as its cells are collinear with {names}.",)
    return (
        f"The trend is not identified, as {names} can take it up, so {curve} has no estimates. "
        "Control for less.",
    )


def fitted_value(
    schema: Schema,
    partition: Partition,
    settings: Settings,
    errors: ErrorType,
    provenance: Provenance,
    fit: Fit,
    at: Floats,
    **parts: Any,
) -> Fitted:
    """Return a fit without its rows, with the controls held at ``at``, and any further parts."""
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
        response=Response.of(fit) if schema.treatment is None else Response(),
        lacking=None if design.gaps is None else design.gaps.cells,
        trials=_trials(fit) if design.data.has("trials") else None,
        events=_events(design) if provenance.weights else None,
        **parts,
    )
    if schema.treatment is None:
        return _without_band(fitted)
    effect = _effect(fitted, fit, schema.treatment.name)
    return _without_band(effect).having(baseline=_without_band(effect.baseline or fitted))


def _without_band(fitted: Fitted) -> Fitted:
    """Rule out a band if no cell is identified, or if controls keep some from being so.

    The band's own spline would otherwise settle by smoothness alone what the data leave open.
    """
    curve = fitted.curve
    if not curve.null.size:
        return fitted
    cells = np.flatnonzero(fitted.located.count).astype(np.int32)
    known = curve.identifies(curve.rows(fitted.moments.mean[:-1, cells], cells))
    if known.all() or (known.any() and not curve.null[curve.basis.size :].any()):
        return fitted
    return fitted.having(correction=f"{NOT_IDENTIFIED}. summary() says what it is collinear with")


def _events(design: Design) -> Integers | None:
    """Count each cell's ones without their weights, if y lies between 0 and 1."""
    if design.moments.low[-1].min() < 0 or design.moments.high[-1].max() > 1:
        return None

    def count(rows: Sample) -> tuple[Floats]:
        ones = rows.y * (1.0 if rows.outcomes is None else rows.outcomes)
        return (np.bincount(design.part(rows).cell, ones, design.basis.cells),)

    return np.rint(design.data.total(count)[0]).astype(int)


def _trials(fit: Fit) -> Integers:
    return group_sizes(fit.design.cell, fit.design.basis.cells, fit.design.sample.outcomes)


def _effect(baseline: Fitted, fit: Fit, name: str) -> Fitted:
    """Return the fitted value of a treatment's effect, which holds that of the baseline."""
    design, baseline = fit.design, baseline.having(treated=fit.design.arms[1])
    curve = Curve.of(fit, baseline.at, 1)
    cells = baseline.occupied
    if not curve.identifies(curve.rows(curve.basis.center[:, cells], cells)).any():
        raise ValueError(
            f"no cell has an effect of {name!r}, as it does not vary within any"
            + " once the effects are absorbed" * (design.absorber is not None)
        )
    # Where the controls are held does not bear on an effect, so groups can always be compared.
    provenance = replace(baseline.provenance, incomparable="")
    return replace(baseline, curve=curve, provenance=provenance, baseline=baseline)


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
