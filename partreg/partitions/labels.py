"""Readable conditions on one predictor, from which the rules of cells are built."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context

import numpy as np

from partreg.data.variables import Variable
from partreg.support.arrays import Flags, Floats

SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Observed(Variable):
    """A variable with sorted ``values`` that it takes, so that an edge can be rounded between them.

    The least and greatest value in each cell are enough.
    """

    values: Floats = field(default_factory=lambda: np.empty(0), compare=False)


def _roundings(edge: float, digits: int, is_time: bool) -> Iterator[float]:
    """Yield ever finer roundings of an edge: at each precision the nearest, then the other."""
    if is_time:
        day = np.floor(edge)
        for ticks in (SECONDS_A_DAY, SECONDS_A_DAY * 10**3, SECONDS_A_DAY * 10**6):
            yield from (day + f((edge - day) * ticks) / ticks for f in (np.rint, np.floor, np.ceil))
        return
    # A short value is probably one that the user typed, or that the data holds: show it whole.
    if float(f"{edge:.10g}") == edge:
        yield edge
    for precision in range(digits, 17):
        for way in (ROUND_HALF_EVEN, ROUND_FLOOR, ROUND_CEILING):
            yield float(Context(precision, way).create_decimal(edge))


def _is_single(number: float, value: float) -> bool:
    """Tell whether a value is the number in float32, as which such a column would compare it."""
    return abs(number) < 1e38 and float(np.float32(number)) == value


def _rounded(variable: Observed, edges: Floats, goes_right: Flags) -> Floats:
    """Round increasing edges as far as keeps their order, and every value on its own side."""
    digits = 6
    if len(edges) > 1:
        largest = np.maximum(np.abs(edges[1:]), np.abs(edges[:-1]))
        digits = max(int(np.log10((largest / np.diff(edges)).max())) + 3, 4)
    values = np.concatenate([[-np.inf], variable.values, [np.inf]])
    after = np.where(goes_right, values.searchsorted(edges), values.searchsorted(edges, "right"))
    shown = [-np.inf]
    following = np.append(edges, np.inf)[1:]
    for edge, right, below, above, stop in zip(
        edges.tolist(), goes_right, values[after - 1], values[after], following, strict=True
    ):
        fitting = (
            short
            for short in _roundings(edge, digits, variable.kind != "number")
            if shown[-1] < short < stop
            and (below < short <= above if right else below <= short < above)
            and (short == edge or not _is_single(short, below if right else above))
        )
        shown.append(next(fitting, edge))
    return np.array(shown[1:])


def describe_ranges(
    variable: Variable,
    low: Floats,
    high: Floats,
    includes_low: Flags | bool = False,
    includes_high: Flags | bool = True,
) -> list[str]:
    """Return a condition such as ``2 < x <= 5`` for each range, or "" for the whole line."""
    ends = np.unique(np.concatenate([low, high]))
    ends = ends[np.isfinite(ends)]
    shown = ends
    if isinstance(variable, Observed):
        right = np.concatenate(
            [np.where(includes_low, low, np.nan), np.where(includes_high, np.nan, high)]
        )
        shown = _rounded(variable, ends, np.isin(ends, right))
    text = dict(zip(ends.tolist(), variable.format(shown), strict=True))
    closed = [np.broadcast_to(flag, len(low)).tolist() for flag in (includes_low, includes_high)]
    conditions = []
    for start, stop, has_start, has_stop in zip(low.tolist(), high.tolist(), *closed, strict=True):
        if stop in text:
            below = f"{text[start]} {'<=' if has_start else '<'} " if start in text else ""
            conditions.append(f"{below}{variable.name} {'<=' if has_stop else '<'} {text[stop]}")
        elif start in text:
            conditions.append(f"{variable.name} {'>=' if has_start else '>'} {text[start]}")
        else:
            conditions.append("")
    return conditions


def join_conditions(conditions: Iterable[str]) -> str:
    """Return the rule of a cell in which all the conditions hold."""
    return " & ".join(filter(None, conditions)) or "all"
