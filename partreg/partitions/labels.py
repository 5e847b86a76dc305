"""Readable conditions on one predictor, from which the rules of cells are built."""

from collections.abc import Iterable

import numpy as np

from partreg.arrays import Flags, Floats
from partreg.data.variables import Variable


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
    text = dict(zip(ends.tolist(), variable.format(ends), strict=True))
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
