"""Holding several groups' controls and effects at the same values, so that their curves compare.

A group's fit knows nothing of a level that it lacks. So the common values are taken over the
reference rows: those, of all the groups' rows, at whose controls and effects every fit is
identified.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.solvers.aliases import MOVED, find_aliases
from partreg.core.solvers.base import Fit
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.held_values import held_values
from partreg.core.support.arrays import Flags, Floats

# A group may cost the reference rows half of their number, or this many times its own rows.
_COST_TO_OTHERS = 10


@dataclass(frozen=True, eq=False)
class GroupFit:
    """One group's fit, whose effects average 0 over the reference rows.

    Attributes
    ----------
    fit : Fit
    at : ndarray
        Where its control columns are held.
    incomparable : str
        Why it is held partly at its own averages instead, if it is.
    """

    fit: Fit
    at: Floats
    incomparable: str = ""


def hold_alike(
    fits: Mapping[Any, Fit], sample: Sample, at: str | Mapping[str, Any]
) -> tuple[dict[Any, GroupFit], int]:
    """Return each group's fit held at common values, and the number of reference rows."""
    aliases = {group: _level_aliases(fit) for group, fit in fits.items()}
    reference, members = sample, []
    for group in sorted(fits, key=lambda group: -fits[group].design.n):
        known = _identified(fits[group], aliases[group], reference)
        lost, own = reference.tally(~known), fits[group].design.n
        if lost < reference.nobs and lost <= max(reference.nobs / 2, _COST_TO_OTHERS * own):
            reference = reference.take(known) if lost else reference
            members.append(group)
    if len(members) < 2:
        reference, members = sample, members * (len(fits) == 1)
    pooled = Controls.of(next(iter(fits.values())).design.controls.terms, reference)
    values = held_values(at, pooled, InMemory(reference)) + pooled.origin
    held = {
        group: _held(fit, aliases[group], values, reference if group in members else None)
        for group, fit in fits.items()
    }
    return held, reference.nobs


def _level_aliases(fit: Fit) -> Floats:
    """Return the aliases among controls and effects, without the basis's part of them.

    A control that is collinear with the cells is left out: it is dropped, and the curve takes in
    its effect.
    """
    basis, controls = fit.design.basis, len(fit.design.controls)
    curve, rest = np.split(find_aliases(fit), [basis.size])
    kept = fit.inverse.kept[: basis.size]
    level = curve[kept][:1] * basis.constant[kept, np.newaxis]
    flat = np.isclose(curve[kept], level, rtol=0, atol=MOVED).all(axis=0)
    return rest[:, flat | ~rest[:controls].any(axis=0)]


def _identified(fit: Fit, aliases: Floats, rows: Sample) -> Flags:
    """Tell at which rows' controls and effects a fit is identified."""
    controls, absorber = fit.design.controls, fit.design.absorber
    known = np.ones(rows.n, dtype=bool)
    moves = np.zeros((rows.n, aliases.shape[1]))
    if rows.controls is not None and (aliases.size or not controls.count.all()):
        index, value = controls.entries(rows.controls)
        known &= (controls.count[index] > 0).all(axis=0)
        moves -= controls.mixed(controls.mean) @ aliases[: len(controls)]
        for columns, amounts in zip(index, value, strict=True):
            moves += aliases[columns] * amounts[:, np.newaxis]
    if absorber is not None and rows.effects is not None:
        # A level that was dropped for lack of variation has a known effect, if an infinite one.
        unvarying, terms = fit.loss.unvarying, absorber.effects.terms
        fixed = np.zeros_like(known) if unvarying is None else ~np.isnan(unvarying.at(terms, rows))
        for levels in absorber.effects.levels(rows.effects):
            known &= fixed | (levels >= 0)
            moves += aliases[len(controls) + levels]
        moves[fixed] = 0.0
    return known & (np.abs(moves) <= MOVED).all(axis=1)


def _held(fit: Fit, aliases: Floats, values: Floats, reference: Sample | None) -> GroupFit:
    """Hold a fit at the common values, or as nearly as it can be."""
    design, controls, absorber = fit.design, fit.design.controls, fit.design.absorber
    at = values - controls.origin
    among = aliases[: len(controls), ~aliases[len(controls) :].any(axis=0)]
    moved = np.abs(controls.mixed(at - controls.mean) @ among) > MOVED
    unknown = among[:, moved].any(axis=1) | ((controls.count == 0) & (values != 0))
    names = []
    for span, term in zip(controls.spans, controls.terms.products, strict=True):
        if unknown[span].any():
            at[span] = controls.mean[span]
            names.append(":".join(controls.terms.variables[row].name for row in term))
    if absorber is not None and reference is None:
        names += absorber.effects.names
    elif absorber is not None and reference is not None and fit.effects is not None:
        absorber = fit.loss.averaging(absorber, fit.effects, reference)
        fit = fit.loss.fit(replace(design, absorber=absorber))
    reason = f"it has too little of {', '.join(names)} in common with them, and is held at its own"
    return GroupFit(fit, at, f"{reason} average" * bool(names))
