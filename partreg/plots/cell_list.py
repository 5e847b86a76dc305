"""Any predictors: a row for each cell with its estimate and interval, as a list or a tree."""

import heapq
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.partitions.labels import wrap_rule
from partreg.core.partitions.missing import WithMissingCell
from partreg.core.partitions.tree import TreePartition
from partreg.core.partitions.tree_labels import branch_conditions
from partreg.core.support.checks import whole_number
from partreg.fitting.estimation import Estimation
from partreg.fitting.parts import estimate
from partreg.plots import marks
from partreg.plots.curve import estimates
from partreg.plots.frames import labelled
from partreg.plots.scene import Axis, Panel, axis_of, panel_of
from partreg.plots.view import estimate_limits

_MOST_NAMED = 50
_RANKED = "cells, ranked by estimate"
_LINE_LENGTH = 56
# In points.
_INDENT = 10


def _wrapped(rule: str) -> str:
    lines = wrap_rule(rule, _LINE_LENGTH)
    return "\n".join(lines if len(lines) <= 3 else [*lines[:2], f"{lines[2]} ..."])


def _shortened(condition: str) -> str:
    return condition if len(condition) <= _LINE_LENGTH else f"{condition[: _LINE_LENGTH - 3]}..."


def forest_data(estimation: Estimation, *, alpha: float = 0.05, sort: bool = False) -> pd.DataFrame:
    """Return the cells from top to bottom. Those too many to name are sorted by estimate."""
    fitted = estimation.measured(estimate)
    table = estimates(fitted, alpha).drop(columns="se")
    many = len(table) > _MOST_NAMED
    if sort or many:
        table = table.sort_values("estimate", ascending=False, kind="stable")
    return labelled(table, fitted.estimand, _RANKED * many)


def _estimates(rows: pd.DataFrame, y: Any) -> list[marks.Mark]:
    return [marks.bars(rows["lower"], y, rows["upper"], y), marks.dots(rows["estimate"], y)]


def _across(rows: pd.DataFrame, *also: float) -> Axis:
    zero = [0.0] * ("zero_axis" in rows.attrs)
    return axis_of(rows, "x", limits=[*estimate_limits(rows), *also, *zero])


def listed(frame: pd.DataFrame, drawn: list[marks.Mark], across: Axis, names: Any) -> Panel:
    """Return a panel of marks on the rows 1, 2 and so on, which are named if there is room."""
    margin = max(0.6, 0.02 * len(frame))
    down = Axis(_RANKED, [1 - margin, len(frame) + margin], tight=True, rows=True)
    panel = panel_of(frame, drawn, x=across, y=down)
    if len(frame) <= _MOST_NAMED:
        down.label, down.ticks, down.names = "", np.arange(len(frame)) + 1, [*map(_wrapped, names)]
        lines = max(name.count("\n") for name in down.names) + 1
        width = min(max(map(len, names)), _LINE_LENGTH)
        panel.inches = 4.5 + 0.07 * width, max(1 + len(frame) * (0.08 + 0.14 * lines), 2.5)
    return panel


def forest_panel(frame: pd.DataFrame) -> Panel:
    """Arrange a dot and an interval for each cell, beside its rule."""
    drawn = _estimates(frame, np.arange(len(frame)) + 1)
    return listed(frame, drawn, _across(frame), frame["rule"])


def _opened(tree: TreePartition, rows: Any, leaves: int) -> set[int]:
    """Return the splits to show: those with the most rows, from the root down."""
    opened: set[int] = set()
    waiting = [(0, 0)]
    while waiting and len(opened) < leaves - 1:
        node = heapq.heappop(waiting)[1]
        if tree.left[node] >= 0:
            opened.add(node)
            for child in (tree.left.item(node), tree.right.item(node)):
                heapq.heappush(waiting, (-rows[child], child))
    return opened


def tree_data(estimation: Estimation, *, alpha: float = 0.05, leaves: int = 20) -> pd.DataFrame:
    """Return a row for each node from top to bottom, with at most ``leaves`` ends.

    A branch that is not opened has the range of its cells' estimates as its limits.
    """
    fitted = estimation.measured(estimate)
    tree = fitted.partition
    if isinstance(tree, WithMissingCell):
        raise ValueError("the cell of a missing predictor is in no tree. Try kind='forest'")
    if not isinstance(tree, TreePartition):
        raise ValueError(
            f"kind='tree' needs a tree, not {fitted.provenance.rule}. Try kind='forest'"
        )
    table = estimates(fitted, alpha).set_index("cell")
    first, last = tree.first_cell, tree.last_cell
    rows = tree.below_each_node(fitted.moments.count)
    opened = _opened(tree, rows, whole_number("leaves", leaves))
    conditions = branch_conditions(tree, fitted.observed)
    nodes, stack = [], [(0, -1, 0)]
    while stack:
        node, parent, depth = stack.pop()
        below = table.loc[first[node] : last[node]]
        found = {"node": node, "parent": parent, "depth": depth, "rule": conditions[node]}
        found |= {"n": rows[node], "cells": len(below), "role": "split", "cell": -1}
        if node in opened:
            stack += [(side.item(node), node, depth + 1) for side in (tree.right, tree.left)]
        elif tree.left[node] < 0:
            limits = below[["estimate", "lower", "upper"]].max().to_dict()
            found |= {"role": "leaf", "cell": first[node], **limits}
        else:
            spread = below["estimate"]
            found |= {"role": "branch", "lower": spread.min(), "upper": spread.max()}
        nodes.append(found)
    names = ["node", "parent", "depth", "role", "rule", "n", "cells", "cell"]
    frame = pd.DataFrame(nodes, columns=[*names, "estimate", "lower", "upper"])
    return labelled(frame, fitted.estimand, "")


def _outline(frame: pd.DataFrame) -> tuple[list[marks.Mark], float]:
    """Return a tree as an outline in the left margin, and the points of room that it needs."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    counts = [f"  ({cells:,} cells)" for cells in frame["cells"]]
    texts = frame["rule"].map(_shortened) + np.where(frame["role"] == "branch", counts, "")
    x, y = frame["depth"].to_numpy() * _INDENT, np.arange(len(frame))
    parent = pd.Index(frame["node"]).get_indexer(frame["parent"])
    # An elbow of three corners leads from below each parent to its child.
    corners = [x - 7, x - 7, x - 2], [parent + 0.45, y, y], [y, y, y]
    elbows = (np.column_stack(values)[1:].ravel() for values in corners)
    drawn = [marks.line(*elbows, color="#999999", size=0.7, side="left")]
    is_split = frame["role"] == "split"
    for rows, color in [(is_split, marks.GREY), (~is_split, "black")]:
        drawn.append(marks.texts(x[rows], y[rows], texts[rows], color=color, side="left"))
    font = FontProperties(size=marks.FONT)
    widths = [text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts]
    return drawn, float((x + widths).max()) * 1.06 + _INDENT


def tree_panel(frame: pd.DataFrame) -> Panel:
    """Arrange the tree's outline, with each leaf's estimate beside it."""
    (outline, room), y = _outline(frame), np.arange(len(frame))
    leaves, closed = (frame.where(frame["role"] == role) for role in ("leaf", "branch"))
    label = "range of the cells' estimates"
    ranges = marks.bars(closed["lower"], y, closed["upper"], y, size=5, alpha=0.3, label=label)
    ends = y[frame["role"] != "split"]
    return panel_of(
        frame,
        [*outline, ranges, *_estimates(leaves, y)],
        x=_across(leaves, *closed["lower"], *closed["upper"]),
        y=Axis("", [-0.6, y[-1] + 0.6], ticks=ends, names=[""] * len(ends), tight=True, rows=True),
        inches=(4.2 + room / 72, max(0.9 + 0.19 * len(frame), 2.5)),
        margins={"left": room},
    )
