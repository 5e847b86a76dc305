"""A plot as a scene: panels of marks, with their axes. What draws a scene decides nothing more."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.plots.marks import Mark, dots, guide
from partreg.plots.scales import Scale, even_ticks

MAX_PANELS = 36
_MOST_NAMES = 40
# The characters of names that fit side by side under a panel.
_NAME_CHARACTERS = 45


@dataclass
class Axis:
    """An axis. One without ``ticks`` takes the usual ones for numbers or dates."""

    label: str
    # A kind may give any values to keep in view, by default all its marks. A scene has their range.
    limits: Any = None
    scale: Scale = field(default_factory=Scale)
    ticks: Any = None
    names: list[str] | None = None
    # Whether the names are turned to read upwards.
    turned: bool = False
    whole: bool = False
    # Whether the view ends at the limits, with no margin.
    tight: bool = False
    # Whether the axis lists rows from the top down, with a faint line along each name.
    rows: bool = False
    # For dates, the start of 1970 in UTC, as a time in their zone.
    epoch: pd.Timestamp | None = None

    def title(self, scale: str) -> str:
        """Return the label for the scale on which the axis is drawn."""
        return f"{self.label} ({scale} scale)" if scale in ("log", "asinh") else self.label


@dataclass
class Panel:
    """Marks from back to front, with their axes. ``fill`` is the colour bar of polygons."""

    marks: list[Mark]
    x: Axis
    y: Axis
    fill: Axis | None = None
    inches: tuple[float, float] = (6.4, 4.4)
    # The points of room for marks in the "left" and the "right" margin.
    margins: dict[str, float] = field(default_factory=dict)
    title: str | None = None


@dataclass
class Scene:
    """One panel with a series for each group, or a panel for each group."""

    panels: list[Panel]
    by: str | None
    groups: list[str]

    def grid(self) -> tuple[int, int]:
        """Return the rows and columns in which the panels stand."""
        count = len(self.panels)
        if count > MAX_PANELS:
            raise ValueError(
                f"{count:,} groups are beyond the limit of {MAX_PANELS} panels. Plot chosen "
                "groups one at a time"
            )
        # Panels of named rows are wide, so they stand one below another.
        wanted = (count / 4 if self.panels[0].y.rows else count) ** 0.5
        columns = math.ceil(wanted)
        return math.ceil(count / columns), columns


def axis_of(frame: pd.DataFrame, name: str, **settings: Any) -> Axis:
    """Return the axis "x" or "y", as far as a frame describes it, with further settings."""
    attrs, column = frame.attrs, frame.get(name)
    found = {"label": attrs[f"{name}_label"], "limits": attrs.get(f"{name}_limits")}
    found["scale"] = Scale(attrs.get(f"{name}_scale", "linear"), attrs.get(f"{name}_width", 1.0))
    if column is not None and column.dtype.kind == "M":
        found["epoch"] = pd.Timestamp(0, tz=column.dt.tz)
    if levels := attrs.get(f"{name}_levels"):
        step = 1 + len(levels) // _MOST_NAMES
        found |= {"ticks": np.arange(0, len(levels), step), "names": levels[::step]}
        found["turned"] = name == "x" and sum(map(len, levels)) > _NAME_CHARACTERS
    return Axis(**found | settings)


def panel_of(frame: pd.DataFrame, marks: list[Mark], **settings: Any) -> Panel:
    """Return a panel of the marks that have points, by default on the frame's axes."""
    if zero := frame.attrs.get("zero_axis"):
        marks = [guide(zero, 0), *marks]
    axes: dict[str, Any] = {name: axis_of(frame, name) for name in "xy"}
    return Panel([m for m in marks if len(next(iter(m.points.values())))], **axes | settings)


def _in_view(panel: Panel, name: str) -> list[Any]:
    if (limits := getattr(panel, name).limits) is not None:
        return [limits]
    inside = (mark.points for mark in panel.marks if mark.side is None)
    return [values for points in inside for column, values in points.items() if column[0] == name]


def _settle(panels: Sequence[Panel], name: str) -> None:
    """Give the panels' axes of one name the same limits, and their ticks."""
    values = np.concatenate([[], *(part for panel in panels for part in _in_view(panel, name))])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    for axis in (getattr(panel, name) for panel in panels):
        axis.limits = np.array([low, high])
        if axis.scale.name != "linear":
            axis.ticks = np.array(axis.scale.ticks(low, high))
        elif axis.whole:
            axis.ticks = np.array(even_ticks(low, high, least=1))


def name_series(panel: Panel, label: str) -> None:
    """Put a panel's one series in the legend, where its foremost plain mark stands for it."""
    if plain := [m for m in panel.marks if not (m.color or m.label or m.side)]:
        plain[-1].label = label
    else:
        panel.marks.append(dots([], [], label=label))


def _overlaid(panels: list[Panel], groups: list[str]) -> Panel:
    for series, (panel, group) in enumerate(zip(panels, groups, strict=True)):
        notes = [mark.label for mark in panel.marks if mark.label]
        panel.marks = [replace(mark, label=None) for mark in panel.marks]
        name_series(panel, ": ".join([group, *notes]))
        for mark in panel.marks:
            mark.series = series
    # No group's band may cover another's dots.
    marks = [mark for panel in panels for mark in panel.marks]
    marks.sort(key=lambda mark: (mark.shape != "ribbon", mark.shape == "point"))
    return replace(panels[0], marks=marks)


def _titled(panels: list[Panel], titles: list[str]) -> None:
    """Give the panels their titles, and explain each mark only once."""
    explained: set[str | None] = set()
    for panel, title in zip(panels, titles, strict=True):
        panel.marks = [replace(m, label=None) if m.label in explained else m for m in panel.marks]
        explained |= {mark.label for mark in panel.marks}
        panel.title = title


def scene_of(
    frame: pd.DataFrame, arrange: Callable[[pd.DataFrame], Panel], overlaid: bool = False
) -> Scene:
    """Return the scene of a plot's frame, given the function that arranges one group's rows."""
    by, parts = frame.attrs.get("group_label"), [("", frame)]
    if by is not None:
        parts = list(frame.groupby("group", sort=False, dropna=False))
        for number, (_, rows) in enumerate(parts):
            rows.attrs = frame.attrs | {"slopes": frame.attrs.get("slopes", [])[number:][:1]}
    groups, panels = [str(group) for group, _ in parts], [arrange(rows) for _, rows in parts]
    # Each side takes the most room that any panel needs.
    margins = dict(sorted(pair for panel in panels for pair in panel.margins.items()))
    panels = [replace(panel, margins=margins) for panel in panels]
    if by is not None and overlaid:
        panels = [_overlaid(panels, groups)]
    elif by is not None:
        _titled(panels, [f"{by} = {group}" for group in groups])
    _settle(panels, "x")
    # Each panel has rows of its own.
    for sharing in [[panel] for panel in panels] if panels[0].y.rows else [panels]:
        _settle(sharing, "y")
    if panels[0].fill:
        _settle(panels, "fill")
    return Scene(panels, by, groups)
