"""Plots. Each kind makes one tidy frame, and from that frame alone a scene of simple marks.

``canvas`` draws a scene with matplotlib, which is imported only then. The R package draws the same
scene with base graphics and with ggplot2.
"""

from partreg.results.plots.fits import (
    fit_scene,
    forest_plot_data,
    group_plot_data,
    plot,
    plot_data,
    plot_groups,
)
from partreg.results.plots.levels import plot_sequence, sequence_plot_data, sequence_scene

__all__ = [
    "fit_scene",
    "forest_plot_data",
    "group_plot_data",
    "plot",
    "plot_data",
    "plot_groups",
    "plot_sequence",
    "sequence_plot_data",
    "sequence_scene",
]
