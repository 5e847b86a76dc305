"""Choosing the kind of plot, for one fit or one for each group."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from partreg.core.data.variables import is_line
from partreg.core.partitions.tree import TreePartition
from partreg.core.support.checks import one_of
from partreg.fitting.estimation import Measuring
from partreg.fitting.fitted import Fitted
from partreg.forests import plots as predictors
from partreg.forests.fitted import FittedForest
from partreg.maps import plot as cell_map
from partreg.plots import canvas, cell_list, checking, curve, difference, view
from partreg.plots.scene import Panel, Scene, name_series, scene_of
from partreg.quantiles import fan
from partreg.scorecards import calibration

# The axis on which an effect is read against a line at 0.
_ESTIMATE_AXIS = {"curve": "y", "tree": "x", "forest": "x"}


class _Kind(NamedTuple):
    data: Callable[..., Any]
    panel: Callable[[pd.DataFrame], Panel]
    # Returns more ``attrs`` from the frame of all groups, which share one view.
    view: Callable[..., dict[str, Any]] = lambda _: {}


_KINDS = {
    "curve": _Kind(curve.curve_data, curve.curve_panel, view.curve_view),
    "map": _Kind(cell_map.map_data, cell_map.map_panel, view.map_view),
    "tree": _Kind(cell_list.tree_data, cell_list.tree_panel),
    "forest": _Kind(cell_list.forest_data, cell_list.forest_panel),
    "fan": _Kind(fan.fan_data, fan.fan_panel),
    "diagnostics": _Kind(checking.diagnostic_data, checking.diagnostic_panel),
    "size": _Kind(checking.size_data, checking.size_panel, checking.size_view),
    "calibration": _Kind(calibration.calibration_data, calibration.calibration_panel),
}
_FOREST_KINDS = {
    "importance": _Kind(predictors.importance_data, predictors.importance_panel),
    "partial": _Kind(predictors.partial_data, predictors.partial_panel, predictors.partial_view),
    "calibration": _KINDS["calibration"]._replace(data=predictors.calibration_data),
}
_ALL_KINDS = _FOREST_KINDS | _KINDS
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


def _taken(function: Callable[..., Any]) -> list[str]:
    """Return a function's options, which are its parameters that have defaults."""
    parameters = inspect.signature(function).parameters
    return [name for name, found in parameters.items() if found.default is not found.empty]


def _own_options(name: str, kind: _Kind, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that a kind's data take, and refuse those that it does not know."""
    own = _taken(kind.data)
    known = own + _taken(kind.view)
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"kind={name!r} has no option {unknown[0]!r}; it has {known}")
    return {option: options[option] for option in own if option in options}


def _with_view(frame: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    find = _ALL_KINDS[frame.attrs["kind"]].view
    frame.attrs |= find(frame, *map(options.get, _taken(find)))
    return frame


def plot_data(results: Measuring, kind: str | None = None, **options: Any) -> pd.DataFrame:
    """Return what a plot shows. ``attrs`` holds its ``kind``, and its axes' labels and view."""
    return _with_view(_frame(results, _chosen_kind(results.measured(), kind), options), options)


def forest_plot_data(
    results: Any, fitted: FittedForest, kind: str | None, options: dict[str, Any]
) -> pd.DataFrame:
    """Return what a plot of a random forest shows."""
    if (
        kind := kind or ("partial" if "predictor" in options else "importance")
    ) not in _FOREST_KINDS:
        raise ValueError(
            f"a Forest has the plots {list(_FOREST_KINDS)}, not {kind!r}. For plots of cells, fit "
            "partition=Tree()"
        )
    chosen = _FOREST_KINDS[kind]
    frame = chosen.data(results, fitted, **_own_options(kind, chosen, options))
    frame.attrs["kind"] = kind
    return _with_view(frame, options)


def fit_scene(frame: pd.DataFrame, overlaid: bool = True) -> Scene:
    """Return the scene of a fit's ``plot_data``. Only groups' curves can be overlaid."""
    kind = frame.attrs["kind"]
    return scene_of(frame, _ALL_KINDS[kind].panel, overlaid and kind == "curve")


def plot(
    results: Any,
    ax: Any = None,
    kind: str | None = None,
    *,
    color: Any = None,
    label: str | None = None,
    **options: Any,
) -> Any:
    """Draw a fit on the Axes, or on a new figure, and return the Axes."""
    scene = fit_scene(results.plot_data(kind, **options))
    if label is not None:
        name_series(scene.panels[0], str(label))
    return canvas.draw(scene, ax, color)


def _stacked(
    by: str,
    fits: Mapping[Any, Measuring],
    kind: str | None,
    options: dict[str, Any],
    overlaid: bool = True,
) -> pd.DataFrame:
    """Return the groups' frames, one below another."""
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
    return _with_view(stacked, options)


def group_plot_data(
    by: str, fits: Mapping[Any, Measuring], kind: str | None = None, **options: Any
) -> pd.DataFrame:
    """Return every group's ``plot_data``, one below another, after a column ``group``."""
    return _stacked(by, fits, kind, options)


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
    overlaid = np.ndim(ax) == 0
    return canvas.draw(fit_scene(_stacked(by, fits, kind, options, overlaid), overlaid), ax, color)
