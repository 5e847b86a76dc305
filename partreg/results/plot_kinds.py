"""Choosing the kind of plot, for one fit or one for each group."""

from typing import Any

import pandas as pd

from partreg.core.data.variables import is_line
from partreg.core.partitions.tree import TreePartition
from partreg.core.support.checks import one_of
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted
from partreg.maps import plot as cell_map
from partreg.plots import cell_list, checking, curve, view
from partreg.plots.kinds import Kind, plot_frame, with_view
from partreg.quantiles import fan
from partreg.results.difference_plot import difference_frames
from partreg.scorecards import calibration

# The axis on which an effect is read against a line at 0.
_ESTIMATE_AXIS = {"curve": "y", "tree": "x", "forest": "x"}


KINDS = {
    "curve": Kind(curve.curve_data, curve.curve_panel, view.curve_view),
    "map": Kind(cell_map.map_data, cell_map.map_panel, view.map_view),
    "tree": Kind(cell_list.tree_data, cell_list.tree_panel),
    "forest": Kind(cell_list.forest_data, cell_list.forest_panel),
    "fan": Kind(fan.fan_data, fan.fan_panel),
    "diagnostics": Kind(checking.diagnostic_data, checking.diagnostic_panel),
    "size": Kind(checking.size_data, checking.size_panel, checking.size_view),
    "calibration": Kind(calibration.calibration_data, calibration.calibration_panel),
}
# A curve for each pair of groups, where the kinds above have a frame for each group.
_DIFFERENCE = KINDS["curve"]._replace(data=difference_frames)


def _chosen_kind(fitted: Fitted, kind: str | None) -> str:
    if kind is not None:
        if kind == "difference":
            raise ValueError("kind='difference' needs groups. Fit with by=")
        return one_of("kind", kind, KINDS)
    if is_line(fitted.variables):
        return "curve"
    # A map has no place for the rows that lack a predictor.
    if fitted.partition.n_predictors == 2 and fitted.lacking is None:
        return "map"
    return "tree" if isinstance(fitted.partition, TreePartition) else "forest"


def _frame(estimation: Estimation, kind: str, options: dict[str, Any]) -> pd.DataFrame:
    frame = plot_frame(kind, KINDS[kind], estimation, options)
    if estimation.fitted.term and kind in _ESTIMATE_AXIS:
        frame.attrs["zero_axis"] = _ESTIMATE_AXIS[kind]
    return frame


def plot_data(estimation: Estimation, kind: str | None, options: dict[str, Any]) -> pd.DataFrame:
    """Return what a plot shows. ``attrs`` holds its ``kind``, and its axes' labels and view."""
    kind = _chosen_kind(estimation.fitted, kind)
    return with_view(kind, KINDS[kind], _frame(estimation, kind, options), options)


def group_plot_data(
    groups: Any, kind: str | None, options: dict[str, Any], overlaid: bool = True
) -> pd.DataFrame:
    """Return every group's ``plot_data``, one below another, after a column ``group``."""
    if kind == "difference":
        frames, kind = plot_frame(kind, _DIFFERENCE, groups, options), "curve"
    else:
        fits = {group: results._estimation for group, results in groups.items()}
        kind = _chosen_kind(next(iter(fits.values())).fitted, kind)
        overlaid &= kind == "curve"
        if overlaid:
            options = curve.overlay_defaults(len(fits)) | options
        frames = {group: _frame(estimation, kind, options) for group, estimation in fits.items()}
    stacked = pd.concat(frames.values(), ignore_index=True)
    stacked.insert(0, "group", [group for group, rows in frames.items() for _ in range(len(rows))])
    stacked.attrs = {**next(iter(frames.values())).attrs, "group_label": groups.by}
    if overlaid:
        # With no line or band to follow, the eye cannot tell which dots belong together.
        stacked.attrs["join_dots"] = len(groups) > 1 and bool((stacked["layer"] == "dots").all())
    if "slopes" in stacked.attrs:
        stacked.attrs["slopes"] = [frame.attrs["slopes"][0] for frame in frames.values()]
    return with_view(kind, KINDS[kind], stacked, options)
