"""A stable sequence: how its level was chosen, and its estimate."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from partreg.results.plots import canvas
from partreg.results.plots.checking import mark
from partreg.support.checks import one_of

if TYPE_CHECKING:
    from partreg.sequence import StableSequence


def sequence_plot_data(sequence: "StableSequence", kind: str | None = None) -> pd.DataFrame:
    """Return the sequence's diagnostics for "levels" and "loss", or its cells for "curve"."""
    kind = "levels" if kind is None else one_of("kind", kind, _DRAWERS)
    if kind == "curve":
        return canvas.labelled(sequence.cells.reset_index(), "x", "y", kind=kind)
    if kind == "loss" and sequence.method == "stopping":
        raise ValueError("kind='loss' needs method='adaptive'. Try kind='levels'")
    name = "total variation" if kind == "levels" else "leave-one-out loss"
    return canvas.labelled(sequence.diagnostics().reset_index(), "level", name, kind=kind)


def _draw_by_level(ax: Any, frame: pd.DataFrame, column: str) -> None:
    color, level, values = canvas.COLORS[0], frame["level"], frame[column]
    admissible, chosen = frame["admissible"], frame["chosen"]
    ax.plot(level, values, color=color, linewidth=1)
    entries = [
        (ax.plot(level[rows], values[rows], marker, color=color, markersize=5)[0], label)
        for rows, marker, label in [(admissible, "o", "admissible"), (~admissible, "x", "refused")]
        if rows.any()
    ]
    canvas.add_to_legend(ax, entries)
    if chosen.any():
        mark(ax, level[chosen], values[chosen], "chosen")
    ax.locator_params(axis="x", integer=True)


def _draw_levels(ax: Any, frame: pd.DataFrame) -> None:
    _draw_by_level(ax, frame, "variation")
    (bound,) = ax.plot(frame["level"], frame["bound"], "--", color=canvas.GREY)
    canvas.add_to_legend(ax, [(bound, "bound")])
    # Variation runs from exactly 0 to many times the bound.
    ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(frame["bound"].min()) - 1))
    ax.set_ylim(bottom=0)


def _draw_loss(ax: Any, frame: pd.DataFrame) -> None:
    _draw_by_level(ax, frame, "loss")


def _draw_cells(ax: Any, frame: pd.DataFrame) -> None:
    color = canvas.COLORS[0]
    if np.isinf(frame["lower"]).any():
        ax.axhline(frame["estimate"].iloc[0], color=color)
    else:
        ax.hlines(frame["estimate"], frame["lower"], frame["upper"], color=color)


_DRAWERS = {"levels": _draw_levels, "loss": _draw_loss, "curve": _draw_cells}


def plot_sequence(sequence: "StableSequence", ax: Any = None, kind: str | None = None) -> Any:
    """Draw a sequence on the Axes, or on a new figure, and return the Axes."""
    frame = sequence_plot_data(sequence, kind)
    ax = canvas.new_axes(canvas.SIZE)[0] if ax is None else ax
    _DRAWERS[frame.attrs["kind"]](ax, frame)
    canvas.name_axes(ax, frame)
    return ax
