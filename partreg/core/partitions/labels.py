"""Readable conditions on one predictor, from which the rules of cells are built."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.support.arrays import Flags, Floats, Integers

SECONDS_A_DAY = 86_400
# The nearest rounding comes first, and then the other.
_WAYS = (np.rint, np.floor, np.ceil)
_LAST_EXACT_POWER = 22
_LEVELS_SHOWN = 8
_POWERS_OF_TEN = np.array([float(10**power) for power in range(309)])


@dataclass(frozen=True)
class Observed(Variable):
    """A variable with sorted ``values`` that it takes, so that an edge can be rounded between them.

    The least and greatest value in each cell are enough.
    """

    values: Floats = field(default_factory=lambda: np.empty(0), compare=False)


def _to_digits(edges: Floats, digits: int, way: np.ufunc) -> Floats:
    """Return the floats nearest to decimals of so many significant digits."""
    places = digits - 1 - np.floor(np.log10(np.abs(edges) + (edges == 0))).astype(int)
    up, down = _POWERS_OF_TEN.take([places, -places], mode="clip")
    whole = way(edges * up / down)
    short = whole / up * down
    for i in np.flatnonzero(np.abs(places) > _LAST_EXACT_POWER):
        short[i] = float(f"{whole[i]:.0f}e{-places[i]}")
    return short


def _roundings(edges: Floats, is_time: bool) -> Iterator[Floats]:
    """Yield ever finer roundings of increasing edges."""
    if is_time:
        day = np.floor(edges)
        for ticks in (SECONDS_A_DAY, SECONDS_A_DAY * 10**3, SECONDS_A_DAY * 10**6):
            yield from (day + way((edges - day) * ticks) / ticks for way in _WAYS)
        return
    # A short value is probably one that the user typed, or that the data holds: show it whole.
    yield np.where(_to_digits(edges, 10, np.rint) == edges, edges, np.nan)
    least = 6
    if len(edges) > 1:
        largest = np.maximum(np.abs(edges[1:]), np.abs(edges[:-1]))
        least = max(int(np.log10((largest / np.diff(edges)).max())) + 3, 4)
    for digits in range(least, 16):
        yield from (_to_digits(edges, digits, way) for way in _WAYS)


def _rounded(variable: Observed, edges: Floats, goes_right: Flags) -> Floats:
    """Round increasing edges as far as keeps their order, and every value on its own side."""
    values = np.concatenate([[-np.inf], variable.values, [np.inf]])
    after = np.where(goes_right, values.searchsorted(edges), values.searchsorted(edges, "right"))
    below, above = values[after - 1], values[after]
    own, other = np.where(goes_right, [above, below], [below, above])
    halfway = np.concatenate([[-np.inf], edges[:-1] / 2 + edges[1:] / 2, [np.inf]])
    shown, waiting = edges.copy(), np.ones(len(edges), dtype=bool)
    with np.errstate(over="ignore"):
        for short in _roundings(edges, variable.kind != "number"):
            fits = ((below < short) & (short < above)) | (short == own)
            fits &= waiting & (halfway[:-1] < short) & (short < halfway[1:])
            # A float32 column would compare the number in its own precision.
            fits &= (short == edges) | (short.astype(np.float32) != other)
            shown[fits], waiting[fits] = short[fits], False
            if not waiting.any():
                break
    return shown


def describe_ranges(
    variable: Variable,
    low: Floats,
    high: Floats,
    includes_low: Flags | bool = False,
    includes_high: Flags | bool = True,
) -> list[str]:
    """Return a condition such as ``2 < x <= 5`` for each range, or "" for the whole line."""
    if variable.categorical:
        ranks = np.arange(len(variable.levels))[:, np.newaxis]
        inside = (ranks > low) | (includes_low & (ranks == low))
        inside &= (ranks < high) | (includes_high & (ranks == high))
        return [describe_levels(variable, own.nonzero()[0]) * (not own.all()) for own in inside.T]
    ends = np.unique(np.concatenate([low, high]))
    ends = ends[np.isfinite(ends)]
    shown, closed = ends, np.empty((2, len(low)), dtype=bool)
    closed[0], closed[1] = includes_low, includes_high
    if isinstance(variable, Observed):
        right = {*low[closed[0]].tolist(), *high[~closed[1]].tolist()}
        shown = _rounded(variable, ends, np.array([end in right for end in ends.tolist()], bool))
    text = dict(zip(ends.tolist(), variable.format(shown), strict=True))
    ranges = zip(low.tolist(), high.tolist(), *closed.tolist(), strict=True)
    conditions = []
    for start, stop, has_start, has_stop in ranges:
        if stop in text:
            below = f"{text[start]} {'<=' if has_start else '<'} " if start in text else ""
            conditions.append(f"{below}{variable.name} {'<=' if has_stop else '<'} {text[stop]}")
        elif start in text:
            conditions.append(f"{variable.name} {'>=' if has_start else '>'} {text[start]}")
        else:
            conditions.append("")
    return conditions


def describe_levels(variable: Variable, members: Integers) -> str:
    """Return the condition that a category has one of the levels with these numbers."""
    names = variable.format(members[:_LEVELS_SHOWN].astype(np.float64))
    if len(members) == 1:
        return f"{variable.name} = {names[0]}"
    if len(members) > _LEVELS_SHOWN:
        names.append(f"and {len(members) - _LEVELS_SHOWN} more")
    return f"{variable.name} in {{{', '.join(names)}}}"


def join_conditions(conditions: Iterable[str]) -> str:
    """Return the rule of a cell in which all the conditions hold."""
    return " & ".join(filter(None, conditions)) or "all"


def wrap_rule(rule: str, width: int) -> list[str]:
    """Return a rule as lines, broken between its conditions where that is enough."""
    first, *others = rule.split(" & ")
    lines = [first]
    for condition in others:
        if len(lines[-1]) + len(condition) + 3 <= width:
            lines[-1] += f" & {condition}"
        else:
            lines.append(f"& {condition}")
    parts = (textwrap.wrap(line, width, break_on_hyphens=False) for line in lines)
    return [part for line in parts for part in line] or [""]
