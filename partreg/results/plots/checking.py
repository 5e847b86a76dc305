"""Plots that check a fit: each cell's diagnostics, and the risk of each size."""

from typing import Any

import pandas as pd

from partreg.data.variables import is_line
from partreg.results.measuring import Measuring
from partreg.results.plots import canvas
from partreg.support.checks import one_of


def diagnostic_data(results: Measuring, *, value: str = "resid_sd") -> pd.DataFrame:
    """Return one column of the diagnostics, against x if there is one and else by cell."""
    fitted = results.measured("diagnostics")
    table = fitted.diagnostics
    values = table[one_of("value", value, list(table.select_dtypes("number")))]
    x, name = table.index, "cell"
    if is_line(fitted.variables) and fitted.lacking is None:
        variable = fitted.variables[0]
        x = canvas.shown(variable, fitted.moments.mean[0, fitted.occupied])
        name = canvas.axis_name(variable)
    columns = {"cell": table.index, "x": x, "value": values, "flags": table["flags"]}
    return canvas.labelled(pd.DataFrame(columns), name, value)


def draw_diagnostics(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    """Draw a dot for each cell, and ring those that are flagged."""
    x, flagged = canvas.coordinates(ax.xaxis, frame["x"]), (frame["flags"] != "").to_numpy()
    dots = canvas.draw_dots(ax, x, frame["value"], *canvas.next_style(ax, color))
    if flagged.any():
        # A flagged cell may have no value, and is then marked on the axis.
        mark(ax, x[flagged], frame["value"].fillna(0)[flagged], "flagged")
    if frame["x"].dtype.kind == "i":
        ax.locator_params(axis="x", integer=True)
    ax.update_datalim([(x[0], 0)])
    return dots


def mark(ax: Any, x: Any, y: Any, label: str) -> None:
    """Ring some points, and say why in the legend."""
    (rings,) = ax.plot(x, y, "o", markersize=10, fillstyle="none", color=canvas.COLORS[1])
    canvas.add_to_legend(ax, [(rings, label)])


def size_data(results: Measuring) -> pd.DataFrame:
    """Return the estimated risk of each size that the rule considered."""
    fitted = results.measured()
    if not fitted.provenance.size_curve:
        raise ValueError(
            f"{fitted.provenance.rule} compared no sizes. kind='size' needs an automatic size"
        )
    frame = pd.DataFrame(fitted.provenance.size_curve, columns=["size", "risk"], dtype=float)
    return canvas.labelled(frame, f"size of {fitted.provenance.rule}", "estimated risk")


def draw_size(ax: Any, frame: pd.DataFrame, color: Any) -> Any:
    """Draw risk against size, and ring the least."""
    from matplotlib.ticker import LogLocator

    color, marker = canvas.next_style(ax, color)
    size, risk = frame["size"], frame["risk"]
    ax.plot(size, risk, color=color, linewidth=1)
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter("")
    if risk.min() > 0 and risk.max() > 20 * risk.min():
        ax.set_yscale("log")
    dots = canvas.draw_dots(ax, size, risk, color, marker)
    mark(ax, size[risk.idxmin()], risk.min(), "least risk")
    return dots
