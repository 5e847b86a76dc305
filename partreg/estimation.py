"""From a dataset to its analysis: choose the cells, fit in them, and note how it went."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partreg.arrays import Flags, Floats
from partreg.choosing import Choice, choose_cells
from partreg.data.reading import Dataset
from partreg.data.sample import Sample
from partreg.fits.base import Fit, Loss
from partreg.fits.controls import Controls
from partreg.fits.design import build_design
from partreg.fits.glm import Glm
from partreg.fits.holding import describe_at, held_values
from partreg.inference.error_types import NO_ERRORS, ErrorType
from partreg.inference.units import Units
from partreg.parallel import serial_blas
from partreg.results.analysis import Analysis, Observations, Record, Settings
from partreg.rules.base import Rule
from partreg.rules.guarantees import guarantee_of

MAX_GROUPS = 1_000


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

    def choose(self, dataset: Dataset, sample: Sample) -> Choice:
        """Run the rule on a sample."""
        return choose_cells(self.rule, dataset.schema, sample, self.loss, self.settings, self.deriv)


@serial_blas
def analyse(plan: Plan, dataset: Dataset, errors: ErrorType) -> Analysis:
    """Fit all of a dataset."""
    return _analyse(plan, dataset, dataset.sample, None, errors)


@serial_blas
def analyse_groups(plan: Plan, dataset: Dataset, errors: ErrorType) -> dict[Any, Analysis]:
    """Fit each group, with the controls held at the same values in all of them."""
    sample, group = dataset.sample, dataset.group
    assert group is not None and sample.groups is not None
    codes = np.unique(sample.groups)
    if len(codes) > MAX_GROUPS:
        raise ValueError(
            f"by={group.name!r} has {len(codes):,} groups; the limit is {MAX_GROUPS:,}"
        )
    controls = Controls.of(dataset.schema.controls, sample)
    pooled = held_values(plan.at, controls, sample) + controls.origin
    shared = plan.choose(dataset, sample) if plan.shared_cells else None
    analyses = {}
    for code, level in zip(codes, group.decode(codes), strict=True):
        members = sample.groups == code
        own = sample.take(members).with_unit_weights()
        try:
            choice = None if shared is None else _restrict(shared, members)
            analyses[level] = _analyse(plan, dataset, own, choice, errors, pooled)
        except ValueError as error:
            raise ValueError(f"in the group {group.name} = {level!r}: {error}") from None
    return analyses


def _restrict(choice: Choice, members: Flags) -> Choice:
    if choice.estimating is None:
        return choice
    if not choice.estimating[members].any():
        raise ValueError("the honest split left no rows for estimation")
    return replace(choice, estimating=choice.estimating[members])


def _held_as_pooled(fit: Fit, pooled: Floats) -> Floats:
    """Hold each control at its pooled value, unless the group cannot estimate its effect."""
    controls = fit.design.controls
    known = fit.inverse.kept[fit.design.basis.size :] | controls.baseline
    at = controls.mean.copy()
    for span in controls.spans:
        if known[span].all():
            at[span] = (pooled - controls.origin)[span]
    return at


def _analyse(
    plan: Plan,
    dataset: Dataset,
    everything: Sample,
    choice: Choice | None,
    errors: ErrorType,
    pooled: Floats | None = None,
) -> Analysis:
    """Fit a sample, less the rows that controls separate. Without ``choice``, choose its cells."""
    loss, rows = plan.loss, everything.n
    if choice is None:
        if isinstance(loss, Glm):
            loss, aside = loss.screen(Controls.of(dataset.schema.controls, everything), everything)
            if aside is not None:
                everything = everything.take(~aside).with_unit_weights()
        choice = plan.choose(dataset, everything)
    fit, everything, choice = _fit(plan, dataset, loss, everything, choice)
    clusters = Units.clusters_of(fit.design.sample)
    observations = Observations(fit, everything, choice.estimating, dataset.index, clusters)
    analysis = conclude(plan, dataset, choice, observations, errors, pooled)
    analysis.record = replace(analysis.record, separated=rows - everything.n)
    return analysis


def _fit(
    plan: Plan, dataset: Dataset, loss: Loss, everything: Sample, choice: Choice
) -> tuple[Fit, Sample, Choice]:
    """Fit in the chosen cells. Return the sample and the choice less any rows that it set aside."""
    sample, estimating = everything, choice.estimating
    if estimating is not None:
        sample = everything.take(estimating).with_unit_weights()
    sizes = plan.settings.degree, plan.settings.smoothness
    fit = loss.fit(build_design(dataset.schema, sample, choice.partition, *sizes))
    if fit.set_aside is None:
        return fit, everything, choice
    keep = np.ones(everything.n, dtype=bool)
    keep[slice(None) if estimating is None else estimating] = ~fit.set_aside
    left = everything.take(keep).with_unit_weights()
    return _fit(plan, dataset, fit.loss, left, _restrict(choice, keep))


def conclude(
    plan: Plan,
    dataset: Dataset,
    choice: Choice,
    observations: Observations,
    errors: ErrorType,
    pooled: Floats | None = None,
) -> Analysis:
    """Return the analysis of a finished fit. ``pooled`` holds all groups' values of ``at``."""
    schema, design = dataset.schema, observations.fit.design
    held = describe_at(plan.at, design.controls)
    if pooled is None:
        at = held_values(plan.at, design.controls, design.sample)
    else:
        at = _held_as_pooled(observations.fit, pooled)
        held += " over all groups" * (plan.at in ("mean", "median"))
    record = Record(
        str(plan.rule),
        guarantee_of(plan.rule, choice.partition, schema.predictors.variables),
        tuple(choice.remarks),
        tuple(sorted(choice.size_curve.items())),
        dataset.missing,
        dataset.weightless,
        observations.everything.n - design.sample.n,
        plan.weights,
        held,
        tuple(
            zip(dataset.cluster_names, (way.count for way in observations.clusters), strict=True)
        ),
    )
    if plan.rule.follows_y and not plan.rule.honest:
        errors = NO_ERRORS
    return Analysis(schema, choice.partition, observations, at, plan.settings, errors, record)
