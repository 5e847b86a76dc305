"""From a dataset to its analysis: choose the cells, fit in them, and note how it went."""

from dataclasses import replace
from typing import Any

import numpy as np

from partreg.arrays import Flags, Floats
from partreg.backends.base import Backend
from partreg.backends.memory import InMemory
from partreg.backends.selection import Selection
from partreg.checks import MAX_CELLS
from partreg.choosing import Cells, choose_cells
from partreg.data.reading import Dataset
from partreg.data.sample import Sample
from partreg.fits.absorber import is_nested
from partreg.fits.basis import TooLargeError
from partreg.fits.budget import most_cells
from partreg.fits.clipping import clip_limits
from partreg.fits.common_ground import HeldFit, hold_alike
from partreg.fits.controls import Controls
from partreg.fits.design import Design, build_design
from partreg.fits.effects import singletons
from partreg.fits.glm import Glm
from partreg.fits.holding import describe_at, held_values
from partreg.fitted import Fitted, InputRows, Provenance, Solved
from partreg.inference.error_types import NO_ERRORS, ErrorType
from partreg.inference.estimate import Curve
from partreg.moments.cells import cell_moments
from partreg.options import Plan
from partreg.parallel import serial_blas
from partreg.partitions.base import Partition

MAX_GROUPS = 1_000
_SMALLER_SIZES = 6

Analysis = tuple[Fitted, InputRows, Solved]
_Solved = tuple[Dataset[Backend], Cells, InputRows, Solved]


@serial_blas
def analyse(plan: Plan, dataset: Dataset[Backend], errors: ErrorType) -> Analysis:
    """Fit all of a dataset."""
    dataset = without_singletons(dataset)
    return conclude(plan, *_choose_and_solve(plan, dataset, errors), errors)


def without_singletons(dataset: Dataset[Backend]) -> Dataset[Backend]:
    """Drop the rows that absorbed effects would fit exactly."""
    if not dataset.sample.has("effects"):
        return dataset
    sample = dataset.sample.in_memory()
    if not (alone := singletons(dataset.schema.effects, sample)).any():
        return dataset
    rest = sample.take(_require_rows(~alone, dataset)).with_unit_weights().with_dense_clusters()
    return replace(dataset, sample=InMemory(rest), singletons=sample.n - rest.n)


def _require_rows(kept: Flags, dataset: Dataset[Backend]) -> Flags:
    if not kept.any():
        names = [variable.name for variable in dataset.schema.effects.variables]
        raise ValueError(f"no rows are left to fit, as each is alone in a level of {names}")
    return kept


@serial_blas
def analyse_groups(
    plan: Plan, dataset: Dataset[Backend], errors: ErrorType
) -> tuple[dict[Any, Analysis], dict[Any, str]]:
    """Fit each group, held at the same controls and effects. Say why any could not be fitted."""
    group, groups = dataset.group, dataset.sample.in_memory().groups
    assert group is not None and groups is not None
    codes = np.unique(groups)
    if len(codes) > MAX_GROUPS:
        raise ValueError(
            f"by={group.name!r} has {len(codes):,} groups; the limit is {MAX_GROUPS:,}"
        )
    sample = (dataset := without_singletons(dataset)).sample.in_memory()
    shared = _choose(plan, dataset, errors) if plan.shared_cells else None
    fitted, failed = {}, {}
    for code, level in zip(codes, group.decode(codes), strict=True):
        members = sample.groups == code
        try:
            own = replace(
                dataset, sample=dataset.sample.where(Selection(_require_rows(members, dataset)))
            )
            if shared is None:
                fitted[level] = _choose_and_solve(plan, own, errors)
            else:
                fitted[level] = _solve(plan, own, _restrict(shared, sample, members))
        except ValueError as error:
            if isinstance(error, TooLargeError):
                raise type(error)(f"in the group {group.name} = {level!r}: {error}") from None
            failed[level] = str(error)
    if not fitted:
        level, reason = next(iter(failed.items()))
        raise ValueError(f"in the group {group.name} = {level!r}: {reason}")
    fits = {level: solved.fit for level, (*_, solved) in fitted.items()}
    held, rows = hold_alike(fits, sample, plan.at)
    where = (
        " over all groups" if rows == sample.n else f" over the {rows:,} rows that suit them all"
    )
    analyses = {g: conclude(plan, *found, errors, held[g], where) for g, found in fitted.items()}
    return analyses, failed


def _restrict(choice: Cells, sample: Sample, members: Flags) -> Cells:
    if choice.estimating is None:
        return choice
    if not (flags := choice.estimating.flags(sample)[members]).any():
        raise ValueError("the honest split left no rows for estimation")
    return replace(choice, estimating=Selection(flags))


def _choose(
    plan: Plan, dataset: Dataset[Backend], errors: ErrorType, most: int = MAX_CELLS
) -> Cells:
    """Run the rule. An automatic size keeps to the limits, and to ``most`` cells."""
    schema, data, settings = dataset.schema, dataset.sample, plan.settings
    sizes = settings.degree, settings.smoothness
    most = min(most_cells(schema, data, *sizes, dependent=errors.dependent), most)
    return choose_cells(plan, schema, data, most)


def _choose_and_solve(plan: Plan, dataset: Dataset[Backend], errors: ErrorType) -> _Solved:
    """Choose the cells and fit. An automatic size shrinks if absorbed effects hide some cells."""
    fitting = plan
    if isinstance(plan.loss, Glm):
        sample = dataset.sample.in_memory()
        loss, aside = plan.loss.screen(Controls.of(dataset.schema.controls, sample), sample)
        fitting = replace(plan, loss=loss)
        dataset = dataset if aside is None else _without_separated(dataset, aside)
    first = _solve(fitting, dataset, _choose(plan, dataset, errors))
    fit = first[-1].fit
    if plan.rule.traits().automatic and fit.confounded.any():
        cells = np.count_nonzero(fit.design.moments.count)
        for budget in np.geomspace(cells, 2, _SMALLER_SIZES + 1).round().astype(int).tolist():
            if 2 <= budget < cells:
                smaller = _solve(fitting, dataset, _choose(plan, dataset, errors, budget))
                fit = smaller[-1].fit
                cells = min(np.count_nonzero(fit.design.moments.count), budget)
                if cells > 1 and not fit.confounded.any():
                    return smaller
    return first


def _solve(plan: Plan, dataset: Dataset[Backend], choice: Cells) -> _Solved:
    """Fit in the chosen cells, less any rows that say nothing."""
    schema, everything, estimating = dataset.schema, dataset.sample, choice.estimating
    if estimating is not None and everything.has("effects"):
        # Halving the rows leaves more of them alone in their levels.
        flags = estimating.flags(sample := everything.in_memory())
        flags[flags.nonzero()] = ~singletons(schema.effects, sample.take(flags))
        estimating = Selection(_require_rows(flags, dataset))
    data = everything if estimating is None else everything.where(estimating)
    sizes = plan.settings.degree, plan.settings.smoothness
    fit = plan.loss.fit(build_design(schema, data, choice.partition, *sizes))
    if fit.set_aside is not None:
        aside = (estimating or Selection()).flags(sample := everything.in_memory())
        aside[aside.nonzero()] = fit.set_aside
        rest = _without_separated(dataset, aside), _restrict(choice, sample, ~aside)
        return _solve(replace(plan, loss=fit.loss), *rest)
    if fit.confounded.any():
        _require_variation(fit.design)
    return dataset, choice, InputRows(everything, estimating, dataset.index), Solved.of(fit)


@serial_blas
def solve_again(fitted: Fitted, rows: InputRows) -> Solved:
    """Fit a loaded model's rows in its stored cells."""
    data = rows.data if rows.estimating is None else rows.data.where(rows.estimating)
    sizes = fitted.settings.degree, fitted.settings.smoothness
    design = build_design(fitted.schema, data, fitted.partition, *sizes)
    if design.absorber is not None and fitted.effect_shares is not None:
        design = replace(design, absorber=design.absorber.averaged_over(fitted.effect_shares))
    return Solved.of(fitted.loss.fit(design))


def _without_separated(dataset: Dataset[Backend], aside: Flags) -> Dataset[Backend]:
    rest = dataset.sample.where(Selection(~aside))
    return replace(dataset, sample=rest, separated=dataset.separated + int(aside.sum()))


def _require_variation(design: Design) -> None:
    assert design.absorber is not None
    for name, levels in zip(design.absorber.effects.names, design.absorber.levels, strict=True):
        if all(is_nested(levels, values) for values in design.sample.x):
            raise ValueError(
                f"the curve cannot be told apart from the effects of {name}, as no predictor "
                "varies within its levels. Absorb less"
            )


def conclude(
    plan: Plan,
    dataset: Dataset[Backend],
    choice: Cells,
    rows: InputRows,
    solved: Solved,
    errors: ErrorType,
    held: HeldFit | None = None,
    where: str = "",
) -> Analysis:
    """Return the analysis of a finished fit. A group's is ``held`` at averages taken ``where``."""
    schema, design, partition = dataset.schema, solved.fit.design, choice.partition
    held = held or HeldFit(solved.fit, held_values(plan.at, design.controls, design.data))
    fit, design = held.fit, held.fit.design
    spent = choosing = rows.data.n - design.n
    if choice.estimating is not None and design.absorber is not None:
        choosing = int((~choice.estimating).flags(rows.data.in_memory()).sum())
    automatic = plan.rule.traits().automatic
    provenance = Provenance(
        str(plan.rule),
        choice.theorem.guarantee(partition, schema.predictors.variables, automatic),
        choice.remarks,
        tuple(sorted(choice.size_curve.items())),
        dataset.missing,
        dataset.weightless,
        choosing,
        plan.weights,
        describe_at(plan.at, design.controls) + where * (plan.at in ("mean", "median")),
        tuple(zip(dataset.cluster_names, (way.count for way in solved.clusters), strict=True)),
        dataset.separated,
        dataset.singletons + spent - choosing,
        held.incomparable,
    )
    if plan.rule.follows_y and not plan.rule.honest:
        errors = NO_ERRORS
    absorber = design.absorber
    fitted = Fitted(
        *(schema, partition, plan.settings, errors, provenance, fit.loss, design.controls),
        has_exposure=design.data.has("exposure"),
        moments=design.moments,
        curve=Curve.of(fit, held.at),
        at=held.at,
        rank=fit.rank,
        clip=clip_limits(fit, held.at, plan.settings.truncate),
        extent=None if rows.estimating is None else _extent(partition, rows.data),
        effects=None if absorber is None else absorber.effects,
        effect_values=fit.effects,
        effect_shares=None if absorber is None else absorber.shares,
    )
    return fitted, rows, replace(solved, fit=fit)


def _extent(partition: Partition, data: Backend) -> Floats | None:
    """Return each cell's least and greatest x, unless the rows are too many to read for that."""
    if data.n > 2 * data.capacity:
        return None

    def measure(rows: Sample) -> tuple[Any, ...]:
        return (cell_moments(partition.assign_finite(rows.x), partition.n_cells, list(rows.x)),)

    (moments,) = data.total(measure)
    return np.array([moments.low, moments.high])
