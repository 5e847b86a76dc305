"""Outputs with a value for each row: computed now, or lazily when the rows are on Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Floats, Integers
from partreg.data.lazy import is_lazy, map_rows
from partreg.results.analysis import Analysis
from partreg.results.points import Points, place, read_points
from partreg.results.prediction import Prediction, fill_gaps, predict

_RESPONSE = "__partreg_response__"


def _rows(analysis: Analysis, new: Any) -> Any:
    """Return ``new``, or in place of None the training rows if they are on Dask."""
    return analysis.observations.everything.lazy_rows(_RESPONSE) if new is None else new


def _over(analysis: Analysis, new: Any, compute: Callable[[Any], Any]) -> Any:
    rows = _rows(analysis, new)
    return map_rows(rows, compute) if is_lazy(rows) else compute(rows)


def _labelled(points: Points, values: Any) -> Any:
    return values if points.index is None else pd.Series(values, points.index.copy(), copy=False)


def _predicted(
    analysis: Analysis, rows: Any, deriv: Integers | None = None, **options: bool
) -> Any:
    points = read_points(analysis, rows)
    return _labelled(points, predict(analysis, points, deriv, **options))


def predictions(analysis: Analysis, new: Any, deriv: Integers | None, smooth: bool) -> Any:
    """Return the estimate at each row."""
    return _over(analysis, new, lambda rows: _predicted(analysis, rows, deriv, smooth=smooth))


def fitted_values(analysis: Analysis) -> Any:
    """Return the unclipped fit at each training row."""
    return _over(analysis, None, lambda rows: _predicted(analysis, rows, clipped=False))


def residuals(analysis: Analysis) -> Any:
    """Return y less the unclipped fit at each training row."""

    def compute(rows: Any) -> Any:
        y = analysis.observations.everything.y if rows is None else rows[_RESPONSE].to_numpy()
        return y - _predicted(analysis, rows, clipped=False)

    return _over(analysis, None, compute)


def cell_numbers(analysis: Analysis, new: Any) -> Any:
    """Return the cell of each row."""

    def compute(rows: Any) -> Any:
        points = read_points(analysis, rows, predictors_only=True)
        return _labelled(points, points.cell.astype(np.int64))

    return _over(analysis, new, compute)


def distribution(
    analysis: Analysis, new: Any, read: Callable[[Floats, Points, Floats], Floats], columns: Floats
) -> Any:
    """Return, for each row, the quantiles or the CDF that a method of ``Outcomes`` reads."""

    def at(points: Points) -> Floats:
        return fill_gaps(analysis, points, read(columns, points, predict(analysis, points)))

    def compute(rows: Any) -> pd.DataFrame:
        points = read_points(analysis, rows, predictors_only=True)
        return pd.DataFrame(at(points), points.index, columns, copy=False)

    # Any passes over the rows are made now, as Dask's workers cannot make them.
    cell = analysis.occupied[:1]
    at(place(analysis, list(analysis.moments.low[:-1, cell]), cell))
    return _over(analysis, new, compute)


@dataclass(frozen=True, repr=False)
class LazyPrediction:
    """Intervals at the rows of a Dask DataFrame."""

    _frame: Any
    _predict: Callable[[Any], Prediction]

    def summary_frame(self, alpha: float = 0.05) -> Any:
        """Return ``Prediction.summary_frame`` as a Dask DataFrame."""
        predict_rows = self._predict
        return map_rows(self._frame, lambda rows: predict_rows(rows).summary_frame(alpha))


def intervals(analysis: Analysis, new: Any, deriv: Integers | None) -> Prediction | LazyPrediction:
    """Return the estimates at each row, with their intervals."""

    def compute(rows: Any) -> Prediction:
        return Prediction(analysis, read_points(analysis, rows), deriv)

    rows = _rows(analysis, new)
    return LazyPrediction(rows, compute) if is_lazy(rows) else compute(rows)
