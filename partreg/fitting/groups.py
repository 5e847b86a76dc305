"""One fit for each group of ``by``."""

from dataclasses import replace
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.backends.selection import Selection
from partreg.core.data.reading import Dataset
from partreg.core.inference.error_types import ErrorType
from partreg.core.solvers.basis import TooLargeError
from partreg.core.solvers.shared_values import hold_alike
from partreg.core.support.parallel import serial_blas
from partreg.fitting.assembly import assemble
from partreg.fitting.estimation import Estimation
from partreg.fitting.plan import Plan
from partreg.fitting.solving import (
    choose,
    choose_and_solve,
    noting_separated_levels,
    require_rows,
    restrict,
    solve,
    without_separated_levels,
    without_singletons,
)

MAX_GROUPS = 1_000


@serial_blas
def estimate_groups(
    plan: Plan, dataset: Dataset[Backend], errors: ErrorType
) -> tuple[dict[Any, Estimation], dict[Any, str]]:
    """Fit each group, held at the same controls and effects. Say why any could not be fitted."""
    group, groups = dataset.group, dataset.sample.in_memory().groups
    assert group is not None and groups is not None
    codes = np.unique(groups)
    if len(codes) > MAX_GROUPS:
        raise ValueError(
            f"by={group.name!r} has {len(codes):,} groups; the limit is {MAX_GROUPS:,}"
        )
    whole = without_singletons(dataset)
    pooled, dataset = whole.sample.in_memory(), without_separated_levels(whole, plan.loss)
    sample = dataset.sample.in_memory()
    shared = choose(plan, dataset, errors) if plan.shared_cells else None
    if shared is not None and shared.trend:
        raise ValueError(
            f"shared cells cannot keep every group's estimates monotone. Fit {plan.rule} without "
            "by=, and pass its edges to Edges"
        )
    fitted, failed = {}, {}
    for code, level in zip(codes, group.decode(codes), strict=True):
        members = sample.groups == code
        try:
            kept = Selection(require_rows(members, dataset, plan.loss))
            own = replace(dataset, sample=dataset.sample.where(kept))
            own_plan = noting_separated_levels(plan, whole, code)
            if shared is None:
                fitted[level] = choose_and_solve(own_plan, own, errors)
            else:
                fitted[level] = solve(own_plan, own, restrict(shared, sample, members))
        except ValueError as error:
            if isinstance(error, TooLargeError):
                raise type(error)(f"in the group {group.name} = {level!r}: {error}") from None
            failed[level] = str(error)
    if not fitted:
        level, reason = next(iter(failed.items()))
        raise ValueError(f"in the group {group.name} = {level!r}: {reason}")
    fits = {level: fit for level, (*_, fit) in fitted.items()}
    held, rows = hold_alike(fits, pooled, plan.at)
    where = (
        " over all groups" if rows == pooled.nobs else f" over the {rows:,} rows that suit them all"
    )
    estimated = {g: assemble(plan, *found, errors, held[g], where) for g, found in fitted.items()}
    return estimated, failed
