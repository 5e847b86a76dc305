"""Any predictors: a row for each cell with its estimate and interval, as a list or a tree."""

import heapq
from typing import Any

import numpy as np
import pandas as pd

from partreg.partitions.missing import WithMissingCell
from partreg.partitions.tree import TreePartition
from partreg.partitions.tree_labels import branch_conditions
from partreg.results.formats.layout import wrap_rule
from partreg.results.measuring import Measuring
from partreg.results.plots import canvas
from partreg.results.plots.curve import estimates
from partreg.support.checks import whole_number

_MOST_NAMED = 50
_LINE_LENGTH = 56
# In points.
_FONT, _INDENT = 8.5, 10


def _wrapped(rule: str) -> str:
    lines = wrap_rule(rule, _LINE_LENGTH)
    return "\n".join(lines if len(lines) <= 3 else [*lines[:2], f"{lines[2]} ..."])


def _shortened(condition: str) -> str:
    return condition if len(condition) <= _LINE_LENGTH else f"{condition[: _LINE_LENGTH - 3]}..."


def forest_data(results: Measuring, *, alpha: float = 0.05, sort: bool = False) -> pd.DataFrame:
    """Return the cells from top to bottom. Those too many to name are sorted by estimate."""
    fitted = results.measured("estimate")
    table = estimates(fitted, alpha).drop(columns="se")
    many = len(table) > _MOST_NAMED
    if sort or many:
        table = table.sort_values("estimate", ascending=False, kind="stable")
    return canvas.labelled(table, fitted.estimand, "cells, ranked by estimate" * many)


def forest_size(frame: pd.DataFrame) -> tuple[float, float]:
    """Return the inches that a forest plot needs."""
    if len(frame) > _MOST_NAMED:
        return canvas.SIZE
    lines = max(_wrapped(rule).count("\n") for rule in frame["rule"]) + 1
    width = min(frame["rule"].str.len().max(), _LINE_LENGTH)
    return 4.5 + 0.07 * width, max(1 + len(frame) * (0.08 + 0.14 * lines), 2.5)


def _draw_estimates(ax: Any, rows: pd.DataFrame, y: Any, color: Any) -> Any:
    color, marker = canvas.next_style(ax, color)
    with canvas.view_near_estimates(ax, rows, axis=0):
        ax.hlines(y, rows["lower"], rows["upper"], color=color, linewidth=canvas.bar_width(rows))
    return canvas.draw_dots(ax, rows["estimate"], y, color, marker)


def draw_forest(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    """Draw a dot and an interval for each cell, beside its rule if there is room."""
    y = np.arange(len(frame)) + 1
    dots = _draw_estimates(ax, frame, y, color)
    if len(frame) <= _MOST_NAMED:
        ax.set_yticks(y, map(_wrapped, frame["rule"]), fontsize=_FONT, **canvas.LITERAL)
        ax.grid(axis="y", color="0.92")
        ax.set_axisbelow(True)
    margin = max(0.6, 0.02 * len(frame))
    ax.set_ylim(len(frame) + margin, 1 - margin)
    return dots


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


def tree_data(results: Measuring, *, alpha: float = 0.05, leaves: int = 20) -> pd.DataFrame:
    """Return a row for each node from top to bottom, with at most ``leaves`` ends.

    A branch that is not opened has the range of its cells' estimates as its limits.
    """
    fitted = results.measured("estimate")
    tree = fitted.partition
    if isinstance(tree, WithMissingCell):
        raise ValueError("the cell of a missing predictor is in no tree. Try kind='forest'")
    if not isinstance(tree, TreePartition):
        raise ValueError(
            f"kind='tree' needs a tree, not {fitted.provenance.rule}. Try kind='forest'"
        )
    table = estimates(fitted, alpha).set_index("cell")
    first, last = tree.first_cell, tree.last_cell
    before = np.append(0, np.cumsum(fitted.moments.count))
    rows = before[last + 1] - before[first]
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
    return canvas.labelled(frame, fitted.estimand, "")


def _node_texts(frame: pd.DataFrame) -> tuple[list[str], float]:
    """Return each node's text, and the points that the indented texts need."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    texts = [
        _shortened(rule) + (f"  ({cells:,} cells)" if role == "branch" else "")
        for rule, role, cells in zip(frame["rule"], frame["role"], frame["cells"], strict=True)
    ]
    font = FontProperties(size=_FONT)
    widths = [text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts]
    return texts, float((frame["depth"] * _INDENT + widths).max()) * 1.06 + _INDENT


def tree_size(frame: pd.DataFrame) -> tuple[float, float]:
    """Return the inches that a tree needs."""
    return 4.2 + _node_texts(frame)[1] / 72, max(0.9 + 0.19 * len(frame), 2.5)


def draw_tree(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    """Draw the tree as an outline in the left margin, with each leaf's estimate beside it."""
    from matplotlib import transforms

    texts, width = _node_texts(frame)
    points = transforms.Affine2D().translate(-width, 0).scale(1 / 72) + ax.figure.dpi_scale_trans
    across = points + transforms.ScaledTranslation(0, 0, ax.transAxes)
    margin = transforms.blended_transform_factory(across, ax.transData)
    row_of = dict(zip(frame["node"], range(len(frame)), strict=True))
    for row, (text, node) in enumerate(zip(texts, frame.itertuples(), strict=True)):
        x, shade = node.depth * _INDENT, canvas.GREY if node.role == "split" else "black"
        ax.text(x, row, text, transform=margin, va="center", size=_FONT, c=shade, **canvas.LITERAL)
        if row:
            elbow = [x - 7, x - 7, x - 2], [row_of[node.parent] + 0.45, row, row]
            ax.plot(*elbow, transform=margin, color="0.6", linewidth=0.7, clip_on=False)
    y, ends = np.arange(len(frame)), frame["role"].to_numpy()
    dots = _draw_estimates(ax, frame.where(frame["role"] == "leaf"), y, color)
    if len(branches := frame[ends == "branch"]):
        spread = y[ends == "branch"], branches["lower"], branches["upper"]
        bars = ax.hlines(*spread, color=dots.get_color(), linewidth=5, alpha=0.3)
        canvas.add_to_legend(ax, [(bars, "range of the cells' estimates")])
    ax.set_yticks(y[ends != "split"], [])
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    ax.set_ylim(len(frame) - 0.4, -0.6)
    return dots
