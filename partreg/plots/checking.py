"""Plots that check a fit: each cell's diagnostics, and the risk of each size."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.variables import is_line
from partreg.core.support.checks import one_of
from partreg.fitting.cell_tables import diagnostics
from partreg.fitting.estimation import Estimation
from partreg.plots import marks
from partreg.plots.frames import axis_name, labelled, shown
from partreg.plots.scene import Panel, axis_of, panel_of


def diagnostic_data(estimation: Estimation, *, value: str = "resid_sd") -> pd.DataFrame:
    """Return one column of the diagnostics, against x if there is one and else by cell."""
    fitted, table = estimation.fitted, diagnostics(estimation)
    values = table[one_of("value", value, list(table.select_dtypes("number")))]
    x, name = table.index, "cell"
    if is_line(fitted.variables) and fitted.lacking is None:
        variable = fitted.variables[0]
        x = shown(variable, fitted.moments.mean[0, fitted.occupied])
        name = axis_name(variable)
    columns = {"cell": table.index, "x": x, "value": values, "flags": table["flags"]}
    return labelled(pd.DataFrame(columns), name, value)


def diagnostic_panel(frame: pd.DataFrame) -> Panel:
    """Arrange a dot for each cell, and ring those that are flagged."""
    # A flagged cell may have no value, and is then marked at 0.
    x, values, flagged = frame["x"], frame["value"].fillna(0), frame["flags"] != ""
    drawn = [marks.dots(x, frame["value"]), marks.rings(x[flagged], values[flagged], "flagged")]
    across, up = axis_of(frame, "x", whole=x.dtype.kind == "i"), np.append(values, 0)
    return panel_of(frame, drawn, x=across, y=axis_of(frame, "y", limits=up))


def size_data(estimation: Estimation) -> pd.DataFrame:
    """Return the estimated risk of each size that the rule considered."""
    fitted = estimation.fitted
    if not fitted.provenance.size_curve:
        raise ValueError(
            f"{fitted.provenance.rule} kept no risks by size, so kind='size' has nothing to draw. "
            "It needs a fit with a size_curve, as from EqualCount()"
        )
    frame = pd.DataFrame(fitted.provenance.size_curve, columns=["size", "risk"], dtype=float)
    return labelled(frame, f"size of {fitted.provenance.rule}", "estimated risk")


def size_panel(frame: pd.DataFrame) -> Panel:
    """Arrange risk against size, and ring the least."""
    size, risk = frame["size"], frame["risk"]
    least = marks.rings(size[risk.idxmin()], risk.min(), "least risk")
    drawn = [marks.line(size, risk, size=1), marks.dots(size, risk), least]
    return panel_of(frame, drawn)


def size_view(frame: pd.DataFrame) -> dict[str, Any]:
    """Return the scales of size and risk."""
    is_steep = frame["risk"].max() > 20 * frame["risk"].min() > 0
    return {"x_scale": "log", "y_scale": "log" if is_steep else "linear"}
