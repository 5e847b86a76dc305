"""One group's curve less another's, with its band, as the layers of a curve."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.fitting.prediction import derivative_name, derivative_orders
from partreg.plots import curve
from partreg.plots.frames import axis_name, labelled


def difference_frames(
    groups: Any,
    *,
    first: Any = None,
    second: Any = None,
    alpha: float = 0.05,
    deriv: int = 0,
) -> dict[str, pd.DataFrame]:
    """Return a frame for each pair, by default for the first group less each of the others."""
    if first is None:
        first = next((group for group in groups if group != second), second)
    others = [group for group in groups if group != first] if second is None else [second]
    if not others:
        raise ValueError(f"a difference needs two groups, and {groups.by} has one")
    fitted, frames = next(iter(groups.values()))._estimation.fitted, {}
    variable, orders = curve.only_predictor(fitted, "difference"), derivative_orders(fitted, deriv)
    scale = " (link scale)" * (fitted.loss.has_link and orders is None)
    name = f"difference in {derivative_name(orders, fitted.estimand)}{scale}"
    for other in others:
        band = groups.difference(first, other, alpha, deriv)
        x = variable.encode(band.iloc[:, 0])
        band = band.iloc[:, 1:].assign(x=x, piece=np.searchsorted(fitted.breaks, x, side="right"))
        zero = pd.DataFrame({"x": x[[0, -1]], "estimate": 0.0})
        layers = {"curve": band.drop(columns=["lower", "upper"]), "band": band, "zero": zero}
        frame = curve.stacked(layers, variable)
        frames[f"{first} − {other}"] = labelled(frame, axis_name(variable), name)
    return frames
