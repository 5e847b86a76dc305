"""What the frames of all plots share: the names of their axes, and dates that stay dates."""

from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.variables import Variable
from partreg.core.support.arrays import Floats


def labelled(frame: pd.DataFrame, x_label: str, y_label: str, **more: Any) -> pd.DataFrame:
    """Return a plot's frame, with the names of its axes in ``attrs``."""
    frame = frame.reset_index(drop=True)
    frame.attrs = {"x_label": x_label, "y_label": y_label, **more}
    return frame


def shown(variable: Variable, values: Floats) -> Any:
    """Return coordinates for a frame: dates as dates, durations as days, levels as positions."""
    return variable.decode(values) if variable.kind == "date" else values


def axis_name(variable: Variable) -> str:
    """Return the label of a predictor's axis."""
    return f"{variable.name} (days)" if variable.kind == "duration" else variable.name


def numbers(values: Any) -> Floats:
    """Return coordinates as numbers, with dates as days since 1970."""
    if not isinstance(values, pd.Series) or values.dtype.kind != "M":
        return np.atleast_1d(np.asarray(values, dtype=float))
    return (values.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
