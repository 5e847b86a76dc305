"""A stable sequence: how its level was chosen, and its estimate."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from partreg.core.support.checks import one_of
from partreg.plots import canvas, marks
from partreg.plots.frames import labelled
from partreg.plots.scales import Scale
from partreg.plots.scene import Panel, Scene, axis_of, panel_of, scene_of

if TYPE_CHECKING:
    from partreg.sequences.sequence import StableSequence


def sequence_plot_data(sequence: "StableSequence", kind: str | None = None) -> pd.DataFrame:
    """Return the sequence's diagnostics for "levels" and "loss", or its cells for "curve"."""
    kind = "levels" if kind is None else one_of("kind", kind, _PANELS)
    if kind == "curve":
        return labelled(sequence.cells.reset_index(), "x", "y", kind=kind)
    if kind == "loss" and sequence.method == "stopping":
        raise ValueError("kind='loss' needs method='adaptive'. Try kind='levels'")
    name = "total variation" if kind == "levels" else "leave-one-out loss"
    return labelled(sequence.diagnostics().reset_index(), "level", name, kind=kind)


def _by_level(frame: pd.DataFrame, column: str, *more: marks.Mark, **up: Any) -> Panel:
    level, values = frame["level"], frame[column]
    admissible, chosen = frame["admissible"], frame["chosen"]
    drawn = [
        marks.line(level, values, size=1),
        marks.dots(level[admissible], values[admissible], label="admissible"),
        marks.dots(level[~admissible], values[~admissible], symbol="cross", label="refused"),
        marks.rings(level[chosen], values[chosen], "chosen"),
        *more,
    ]
    return panel_of(frame, drawn, x=axis_of(frame, "x", whole=True), y=axis_of(frame, "y", **up))


def _levels_panel(frame: pd.DataFrame) -> Panel:
    bound = frame["bound"]
    line = marks.line(frame["level"], bound, color=marks.GREY, dash="dashed", label="bound")
    # Variation runs from exactly 0 to many times the bound.
    scale = Scale("asinh", 10 ** np.floor(np.log10(bound.min()) - 1))
    return _by_level(frame, "variation", line, scale=scale, limits=[0, *bound, *frame["variation"]])


def _cells_panel(frame: pd.DataFrame) -> Panel:
    values = frame["estimate"]
    if np.isinf(frame["lower"]).any():
        return panel_of(frame, [marks.mark("hline", {"y": values[:1]})])
    return panel_of(frame, [marks.bars(frame["lower"], values, frame["upper"], values, size=1.5)])


_PANELS = {
    "levels": _levels_panel,
    "loss": lambda frame: _by_level(frame, "loss"),
    "curve": _cells_panel,
}


def sequence_scene(frame: pd.DataFrame) -> Scene:
    """Return the scene of a sequence's ``plot_data``."""
    return scene_of(frame, _PANELS[frame.attrs["kind"]])


def plot_sequence(sequence: "StableSequence", ax: Any = None, kind: str | None = None) -> Any:
    """Draw a sequence on the Axes, or on a new figure, and return the Axes."""
    return canvas.draw(sequence_scene(sequence_plot_data(sequence, kind)), ax)
