"""A stable sequence: how its level was chosen, and its estimate."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.plots import marks
from partreg.plots.scales import Scale
from partreg.plots.scene import Panel, Scene, axis_of, panel_of, scene_of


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
