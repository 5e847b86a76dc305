"""A tree's splits as text: a rule for each leaf, or an indented outline."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.labels import describe_levels, describe_ranges, join_conditions
from partreg.core.support.arrays import Flags, Floats


def leaf_rules(tree: Any, variables: Sequence[Variable]) -> list[str]:
    """Return each leaf's conditions, with one for each predictor or oblique split."""
    texts = branch_conditions(tree, variables)
    return [
        join_conditions(texts[latest[key]] for key in sorted(latest))
        for node, _, latest in _walk(tree)
        if tree.left[node] < 0
    ]


def outline(tree: Any, variables: Sequence[Variable], labels: Sequence[str]) -> str:
    """Return a line for each branch, indented by its depth, with a label at each leaf."""
    texts, remaining = branch_conditions(tree, variables), iter(labels)
    lines = [
        "    " * (depth - 1) + texts[node] + (f": {next(remaining)}" if tree.left[node] < 0 else "")
        for node, depth, _ in _walk(tree)
    ]
    return "\n".join(lines[1:] or lines)


def _walk(tree: Any) -> Iterator[tuple[int, int, dict[int, int]]]:
    """Yield each node, its depth, and the last branch on its path that narrows each predictor."""
    axes, lefts, rights = tree.axis.tolist(), tree.left.tolist(), tree.right.tolist()
    stack: list[tuple[int, int, dict[int, int]]] = [(0, 0, {})]
    while stack:
        node, depth, latest = stack.pop()
        yield node, depth, latest
        if lefts[node] >= 0:
            # No oblique split replaces another, so each has a key of its own.
            key = axes[node] if axes[node] >= 0 else tree.dimension + depth
            stack += [(kid, depth + 1, latest | {key: kid}) for kid in (rights[node], lefts[node])]


def branch_conditions(tree: Any, variables: Sequence[Variable]) -> dict[int, str]:
    """Return the condition that leads into each node, narrowed by those above it."""
    texts = {0: "all"}
    ranges: list[dict[Any, tuple[float, float]]] = [{} for _ in variables]
    subsets: dict[Any, Flags] = {}
    for node, _, latest in _walk(tree):
        left, right = tree.left.item(node), tree.right.item(node)
        axis, cut = tree.axis.item(node), tree.threshold.item(node)
        if left < 0:
            continue
        if axis < 0:
            total = _linear_form(tree.normal[node], variables)
            texts[left], texts[right] = f"{total} <= {_exact(cut)}", f"{total} > {_exact(cut)}"
        elif np.isnan(cut):
            count = len(variables[axis].levels) or None
            goes_left = np.unpackbits(tree.level_bits[node], count=count).astype(bool)
            for child, side in (left, goes_left), (right, ~goes_left):
                subsets[child] = side & subsets.get(latest.get(axis), True)
                texts[child] = describe_levels(variables[axis], np.flatnonzero(subsets[child]))
        else:
            low, high = ranges[axis].get(latest.get(axis), (-np.inf, np.inf))
            ranges[axis].update({left: (low, min(cut, high)), right: (max(cut, low), high)})
    for variable, ends in zip(variables, ranges, strict=True):
        if ends:
            lows, highs = np.array(list(ends.values())).T
            texts.update(zip(ends, describe_ranges(variable, lows, highs), strict=True))
    if not tree.missing_learnt.any():
        return texts
    # Add to the conditions where the rows that lacked a predictor went.
    has_missing: dict[Any, bool] = {}
    for node, _, latest in _walk(tree):
        if (axis := tree.axis.item(node)) < 0:
            continue
        name = variables[axis].name
        arrived = has_missing.get(latest.get(axis), tree.missing_learnt[node])
        for child, is_left in (tree.left.item(node), True), (tree.right.item(node), False):
            has_missing[child] = arrived and tree.missing_left[node] == is_left
            low, high = ranges[axis].get(child, (0.0, 1.0))
            if low >= high or not np.any(subsets.get(child, True)):
                texts[child] = f"{name} is missing"
            elif not texts[child]:
                texts[child] = f"{name} is not missing"
            elif has_missing[child]:
                texts[child] = f"({texts[child]} or missing)"
    return texts


def _exact(number: float) -> str:
    return np.format_float_positional(number, trim="-")


def _linear_form(normal: Floats, variables: Sequence[Variable]) -> str:
    pairs = zip(normal.tolist(), variables, strict=True)
    terms = [v.name if c == 1 else f"{_exact(c)} {v.name}" for c, v in pairs if c]
    return " + ".join(terms).replace("+ -", "- ")
