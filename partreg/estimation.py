"""From a dataset to its analysis: choose the cells, fit in them, and note how it went."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partreg.arrays import Flags
from partreg.checks import MAX_CELLS
from partreg.choosing import Choice, choose_cells
from partreg.data.reading import Dataset
from partreg.data.sample import Sample
from partreg.fits.absorber import is_nested
from partreg.fits.base import Loss
from partreg.fits.basis import TooLargeError
from partreg.fits.budget import most_cells
from partreg.fits.clipping import clip_limits
from partreg.fits.common_ground import HeldFit, hold_alike
from partreg.fits.controls import Controls
from partreg.fits.design import Design, build_design
from partreg.fits.effects import singletons
from partreg.fits.glm import Glm
from partreg.fits.holding import describe_at, held_values
from partreg.fitted import Fitted, InputRows, Provenance, Settings, Solved
from partreg.inference.error_types import NO_ERRORS, ErrorType
from partreg.inference.estimate import Curve
from partreg.inference.units import Units
from partreg.moments.cells import cell_moments
from partreg.parallel import serial_blas
from partreg.rules.base import Rule
from partreg.rules.guarantees import guarantee_of

MAX_GROUPS = 1_000
_SMALLER_SIZES = 6

Analysis = tuple[Fitted, InputRows, Solved]


@dataclass(frozen=True)
class Plan:
    """A model's validated options. See ``PartitionRegression``."""

    rule: Rule
    loss: Loss
    settings: Settings
    deriv: int
    at: str | dict[str, Any]
    weights: str
    shared_cells: bool

    def choose(self, dataset: Dataset, errors: ErrorType, at_most: int = MAX_CELLS) -> Choice:
        """Run the rule. An automatic size keeps to the limits, and to ``at_most`` cells."""
        schema, sample, settings = dataset.schema, dataset.sample, self.settings
        sizes = settings.degree, settings.smoothness
        budget = min(most_cells(schema, sample, *sizes, dependent=errors.dependent), at_most)
        return choose_cells(self.rule, schema, sample, self.loss, settings, self.deriv, budget)


@serial_blas
def analyse(plan: Plan, dataset: Dataset, errors: ErrorType) -> Analysis:
    """Fit all of a dataset."""
    dataset = without_singletons(dataset)
    return conclude(plan, *_choose_and_solve(plan, dataset, errors), errors)


def without_singletons(dataset: Dataset) -> Dataset:
    """Drop the rows that absorbed effects would fit exactly."""
    sample = dataset.sample
    if sample.effects is None or not (alone := singletons(dataset.schema.effects, sample)).any():
        return dataset
    rest = _apart_from(alone, dataset, sample).with_dense_clusters()
    return replace(dataset, sample=rest, singletons=sample.n - rest.n)


def _apart_from(alone: Flags, dataset: Dataset, sample: Sample) -> Sample:
    if alone.all():
        names = [variable.name for variable in dataset.schema.effects.variables]
        raise ValueError(f"no rows are left to fit, as each is alone in a level of {names}")
    return sample.take(~alone).with_unit_weights()


@serial_blas
def analyse_groups(
    plan: Plan, dataset: Dataset, errors: ErrorType
) -> tuple[dict[Any, Analysis], dict[Any, str]]:
    """Fit each group, held at the same controls and effects. Say why any could not be fitted."""
    group = dataset.group
    assert group is not None and dataset.sample.groups is not None
    codes = np.unique(dataset.sample.groups)
    if len(codes) > MAX_GROUPS:
        raise ValueError(
            f"by={group.name!r} has {len(codes):,} groups; the limit is {MAX_GROUPS:,}"
        )
    sample = (dataset := without_singletons(dataset)).sample
    shared = plan.choose(dataset, errors) if plan.shared_cells else None
    fitted, failed = {}, {}
    for code, level in zip(codes, group.decode(codes), strict=True):
        members = sample.groups == code
        try:
            own = replace(dataset, sample=_apart_from(~members, dataset, sample))
            if shared is None:
                fitted[level] = _choose_and_solve(plan, own, errors)
            else:
                fitted[level] = _solve(plan, own, _restrict(shared, members))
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


def _restrict(choice: Choice, members: Flags) -> Choice:
    if choice.estimating is None:
        return choice
    if not choice.estimating[members].any():
        raise ValueError("the honest split left no rows for estimation")
    return replace(choice, estimating=choice.estimating[members])


def _choose_and_solve(
    plan: Plan, dataset: Dataset, errors: ErrorType
) -> tuple[Dataset, Choice, InputRows, Solved]:
    """Choose the cells and fit. An automatic size shrinks if absorbed effects hide some cells."""
    fitting, sample = plan, dataset.sample
    if isinstance(plan.loss, Glm):
        loss, aside = plan.loss.screen(Controls.of(dataset.schema.controls, sample), sample)
        fitting = replace(plan, loss=loss)
        dataset = dataset if aside is None else _without_separated(dataset, aside)
    first = _solve(fitting, dataset, plan.choose(dataset, errors))
    fit = first[-1].fit
    if plan.rule.automatic and fit.confounded.any():
        cells = np.count_nonzero(fit.design.moments.count)
        for budget in np.geomspace(cells, 2, _SMALLER_SIZES + 1).round().astype(int).tolist():
            if 2 <= budget < cells:
                smaller = _solve(fitting, dataset, plan.choose(dataset, errors, budget))
                fit = smaller[-1].fit
                cells = min(np.count_nonzero(fit.design.moments.count), budget)
                if cells > 1 and not fit.confounded.any():
                    return smaller
    return first


def _solve(
    plan: Plan, dataset: Dataset, choice: Choice
) -> tuple[Dataset, Choice, InputRows, Solved]:
    """Fit in the chosen cells, less any rows that say nothing."""
    schema, loss = dataset.schema, plan.loss
    sizes = plan.settings.degree, plan.settings.smoothness
    while True:
        sample, estimating = dataset.sample, choice.estimating
        if estimating is not None:
            sample = sample.take(estimating).with_unit_weights()
            if sample.effects is not None:
                # Halving the rows leaves more of them alone in their levels.
                alone, estimating = singletons(schema.effects, sample), estimating.copy()
                sample, estimating[choice.estimating] = _apart_from(alone, dataset, sample), ~alone
        fit = loss.fit(build_design(schema, sample, choice.partition, *sizes))
        if fit.set_aside is None:
            break
        aside = np.zeros(dataset.sample.n, dtype=bool)
        aside[slice(None) if estimating is None else estimating] = fit.set_aside
        dataset, choice, loss = (
            _without_separated(dataset, aside),
            _restrict(choice, ~aside),
            fit.loss,
        )
    if fit.confounded.any():
        _require_variation(fit.design)
    rows = InputRows(dataset.sample, estimating, dataset.index)
    return dataset, choice, rows, Solved(fit, Units.clusters_of(sample))


@serial_blas
def solve_again(fitted: Fitted, rows: InputRows) -> Solved:
    """Fit a loaded model's rows in its stored cells."""
    sample, sizes = rows.sample, (fitted.settings.degree, fitted.settings.smoothness)
    sample = sample if rows.estimating is None else sample.take(rows.estimating).with_unit_weights()
    design = build_design(fitted.schema, sample, fitted.partition, *sizes)
    if design.absorber is not None and fitted.effect_shares is not None:
        design = replace(design, absorber=design.absorber.averaged_over(fitted.effect_shares))
    return Solved(fitted.loss.fit(design), Units.clusters_of(sample))


def _without_separated(dataset: Dataset, aside: Flags) -> Dataset:
    rest = dataset.sample.take(~aside).with_unit_weights()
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
    dataset: Dataset,
    choice: Choice,
    rows: InputRows,
    solved: Solved,
    errors: ErrorType,
    held: HeldFit | None = None,
    where: str = "",
) -> Analysis:
    """Return the analysis of a finished fit. A group's is ``held`` at averages taken ``where``."""
    schema, design = dataset.schema, solved.fit.design
    held = held or HeldFit(solved.fit, held_values(plan.at, design.controls, design.sample))
    fit, design = held.fit, held.fit.design
    spent = rows.sample.n - design.sample.n
    choosing = spent if choice.estimating is None else int((~choice.estimating).sum())
    provenance = Provenance(
        str(plan.rule),
        guarantee_of(plan.rule, choice.partition, schema.predictors.variables),
        tuple(choice.remarks),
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
    extent, absorber, partition = None, design.absorber, choice.partition
    if rows.estimating is not None:
        x = rows.sample.x
        both_halves = cell_moments(partition.assign_finite(x), partition.n_cells, list(x))
        extent = np.array([both_halves.low, both_halves.high])
    fitted = Fitted(
        *(schema, partition, plan.settings, errors, provenance, fit.loss, design.controls),
        has_exposure=design.sample.exposure is not None,
        moments=design.moments,
        curve=Curve.of(fit, held.at),
        at=held.at,
        rank=fit.rank,
        clip=clip_limits(fit, held.at, plan.settings.truncate),
        extent=extent,
        effects=None if absorber is None else absorber.effects,
        effect_values=fit.effects,
        effect_shares=None if absorber is None else absorber.shares,
    )
    return fitted, rows, replace(solved, fit=fit)
