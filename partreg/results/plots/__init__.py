"""Plots. Each kind makes one tidy frame, and is drawn from that frame alone.

matplotlib is imported only when something is drawn.
"""

from partreg.results.plots.fits import group_plot_data, plot, plot_data, plot_groups
from partreg.results.plots.levels import plot_sequence, sequence_plot_data

__all__ = [
    "group_plot_data",
    "plot",
    "plot_data",
    "plot_groups",
    "plot_sequence",
    "sequence_plot_data",
]
