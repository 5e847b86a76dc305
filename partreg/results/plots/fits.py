"""Choosing the kind of plot, for one fit or one for each group."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from partreg.data.variables import is_line
from partreg.estimation.fitted import Fitted
from partreg.partitions.tree import TreePartition
from partreg.results.measuring import Measuring
from partreg.results.plots import (
    calibration,
    canvas,
    cell_map,
    checking,
    curve,
    difference,
    fan,
    forest,
    view,
)
from partreg.support.checks import one_of

MAX_PANELS = 36
_SCALES = ("x_scale", "y_scale")
# The axis on which an effect is read against a line at 0.
_ESTIMATE_AXIS = {"curve": "y", "tree": "x", "forest": "x"}


class _Kind(NamedTuple):
    data: Callable[..., Any]
    draw: Callable[[Any, pd.DataFrame, Any], Any]
    size: Callable[[pd.DataFrame], tuple[float, float]] = lambda _: canvas.SIZE
    view: Callable[[pd.DataFrame, str | None, str | None], dict[str, Any]] | None = None


_KINDS = {
    "curve": _Kind(curve.curve_data, curve.draw_curve, view=view.curve_view),
    "map": _Kind(cell_map.map_data, cell_map.draw_map, view=view.map_view),
    "tree": _Kind(forest.tree_data, forest.draw_tree, forest.tree_size),
    "forest": _Kind(forest.forest_data, forest.draw_forest, forest.forest_size),
    "fan": _Kind(fan.fan_data, fan.draw_fan),
    "diagnostics": _Kind(checking.diagnostic_data, checking.draw_diagnostics),
    "size": _Kind(checking.size_data, checking.draw_size),
    "calibration": _Kind(calibration.calibration_data, calibration.draw_calibration),
}
# A curve for each pair of groups, where the kinds above have a frame for each group.
_DIFFERENCE = _KINDS["curve"]._replace(data=difference.difference_frames)


def _chosen_kind(fitted: Fitted, kind: str | None) -> str:
    if kind is not None:
        if kind == "difference":
            raise ValueError("kind='difference' needs groups. Fit with by=")
        return one_of("kind", kind, _KINDS)
    if is_line(fitted.variables):
        return "curve"
    # A map has no place for the rows that lack a predictor.
    if fitted.partition.n_predictors == 2 and fitted.lacking is None:
        return "map"
    return "tree" if isinstance(fitted.partition, TreePartition) else "forest"


def _frame(results: Measuring, kind: str, options: dict[str, Any]) -> pd.DataFrame:
    """Return a plot's frame without its view."""
    frame = _KINDS[kind].data(results, **_own_options(kind, _KINDS[kind], options))
    frame.attrs["kind"] = kind
    if results.measured().term and kind in _ESTIMATE_AXIS:
        frame.attrs["zero_axis"] = _ESTIMATE_AXIS[kind]
    return frame


def _own_options(name: str, kind: _Kind, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that a kind's data take, and refuse those that it does not know."""
    own = list(inspect.signature(kind.data).parameters)[1:]
    known = own + list(_SCALES) * (kind.view is not None)
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"kind={name!r} has no option {unknown[0]!r}; it has {known}")
    return {option: options[option] for option in own if option in options}


def _with_view(frame: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    if find := _KINDS[frame.attrs["kind"]].view:
        frame.attrs |= find(frame, *map(options.get, _SCALES))
    return frame


def plot_data(results: Measuring, kind: str | None = None, **options: Any) -> pd.DataFrame:
    """Return what a plot shows. ``attrs`` holds its ``kind``, and its axes' labels and view."""
    return _with_view(_frame(results, _chosen_kind(results.measured(), kind), options), options)


def _draw(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    with view.showing(ax, frame):
        artist = _KINDS[frame.attrs["kind"]].draw(ax, frame, color)
    if axis := frame.attrs.get("zero_axis"):
        (ax.axhline if axis == "y" else ax.axvline)(0, color="0.45", linewidth=0.8, zorder=1)
    canvas.name_axes(ax, frame)
    return artist


def plot(
    results: Measuring,
    ax: Any = None,
    kind: str | None = None,
    *,
    color: Any = None,
    label: str | None = None,
    **options: Any,
) -> Any:
    """Draw a fit on the Axes, or on a new figure, and return the Axes."""
    frame = plot_data(results, kind, **options)
    if ax is None:
        (ax,) = canvas.new_axes(_KINDS[frame.attrs["kind"]].size(frame))
    artist = _draw(ax, frame, color)
    if label is not None:
        canvas.add_to_legend(ax, [(artist, str(label))])
    return ax


def _group_frames(
    by: str,
    fits: Mapping[Any, Measuring],
    kind: str | None,
    options: dict[str, Any],
    overlaid: bool = True,
) -> tuple[dict[Any, pd.DataFrame], pd.DataFrame]:
    """Return each group's frame, and all of them stacked. They share one view."""
    if kind == "difference":
        frames = _DIFFERENCE.data(fits, **_own_options(kind, _DIFFERENCE, options))
    else:
        kind = _chosen_kind(next(iter(fits.values())).measured(), kind)
        overlaid &= kind == "curve"
        if overlaid:
            options = curve.overlay_defaults(len(fits)) | options
        frames = {group: _frame(results, kind, options) for group, results in fits.items()}
    stacked = pd.concat(frames.values(), ignore_index=True)
    stacked.insert(0, "group", [group for group, rows in frames.items() for _ in range(len(rows))])
    stacked.attrs = {**next(iter(frames.values())).attrs, "group_label": by}
    if overlaid:
        # With no line or band to follow, the eye cannot tell which dots belong together.
        stacked.attrs["join_dots"] = len(fits) > 1 and bool((stacked["layer"] == "dots").all())
    if "slopes" in stacked.attrs:
        stacked.attrs["slopes"] = [frame.attrs["slopes"][0] for frame in frames.values()]
    shared = _with_view(stacked, options).attrs
    for frame in frames.values():
        frame.attrs = shared | frame.attrs
    return frames, stacked


def group_plot_data(
    by: str, fits: Mapping[Any, Measuring], kind: str | None = None, **options: Any
) -> pd.DataFrame:
    """Return every group's ``plot_data``, one below another, after a column ``group``."""
    return _group_frames(by, fits, kind, options)[1]


def _panels(frames: list[pd.DataFrame], axes: Any) -> Any:
    if axes is not None:
        if np.size(axes) != len(frames):
            raise ValueError(f"this plot has a panel a group, so ax must hold {len(frames)} Axes")
        return np.ravel(axes)
    if len(frames) > MAX_PANELS:
        raise ValueError(
            f"{len(frames):,} groups are beyond the limit of {MAX_PANELS} panels. Plot chosen "
            "groups one at a time, as in results[group].plot()"
        )
    kind = frames[0].attrs["kind"]
    width, height = np.max([_KINDS[kind].size(frame) for frame in frames], axis=0)
    shrink = 1 if kind in ("tree", "forest") else 0.72
    columns = len(frames) if len(frames) <= 3 * shrink + 1 else math.ceil(len(frames) ** 0.5)
    rows = math.ceil(len(frames) / columns)
    axes = canvas.new_axes((width * shrink, height * shrink), rows, columns)
    for spare in axes[len(frames) :]:
        spare.remove()
    for ax in axes[1 : len(frames)]:
        ax.sharex(axes[0])
        if shrink < 1 and kind != "map":
            ax.sharey(axes[0])
    return axes[: len(frames)]


def plot_groups(
    by: str,
    fits: Mapping[Any, Measuring],
    ax: Any = None,
    kind: str | None = None,
    *,
    color: Any = None,
    **options: Any,
) -> Any:
    """Draw the groups' curves on one Axes, or any other kind on an array with one for each."""
    frames, stacked = _group_frames(by, fits, kind, options, overlaid=np.ndim(ax) == 0)
    kind = stacked.attrs["kind"]
    if kind == "curve" and np.ndim(ax) == 0:
        ax = canvas.new_axes(canvas.SIZE)[0] if ax is None else ax
        names = [": ".join([str(g), *frame.attrs.pop("slopes", [])]) for g, frame in frames.items()]
        entries = [(_draw(ax, f, color), n) for f, n in zip(frames.values(), names, strict=True)]
        canvas.add_to_legend(ax, entries, by)
        return ax
    axes = _panels(list(frames.values()), ax)
    for panel, (group, frame) in zip(axes, frames.items(), strict=True):
        artist = _draw(panel, frame, color)
        panel.set_title(f"{by} = {group}", fontsize="medium", **canvas.LITERAL)
        if kind == "map":
            artist.set_clim(stacked["value"].min(), stacked["value"].max())
    return axes
