"""A forest's outputs for each of some rows, in memory or on Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from partreg.core.backends.lazy import is_lazy
from partreg.core.data.new_rows import NewRows
from partreg.core.inference.estimate import t_quantile
from partreg.core.support.arrays import Flags, Floats
from partreg.core.support.checks import fraction
from partreg.fitting.row_wise import applied, labelled
from partreg.fitting.rows import InputRows
from partreg.forests.fitted import FittedForest
from partreg.forests.intervals import CurveErrors, OutcomeLimits, bounds_of
from partreg.forests.weights import Weighting

_COLUMNS = "mean mean_corrected mean_se mean_ci_lower mean_ci_upper obs_ci_lower obs_ci_upper"


class _Points(NamedTuple):
    x: Floats
    usable: Flags
    beyond: Flags
    exposure: Floats | None
    labels: Any

    def values(self, read: Callable[[Floats], Floats]) -> Floats:
        """Return what is read at the usable points, times any exposure, and NaN at the others."""
        x, usable = self.x, self.usable
        found = values = read(x if usable.all() else x.compress(usable, axis=1))
        if not usable.all():
            values = np.full((len(usable), *found.shape[1:]), np.nan)
            values[usable] = found
        return values if self.exposure is None else (values.T * self.exposure).T


@dataclass(frozen=True, eq=False)
class ForestReader:
    """Reads a forest at new rows, and keeps what that takes a pass over its own rows for."""

    fitted: FittedForest

    @cached_property
    def weighting(self) -> Weighting:
        """The forest's weights."""
        return Weighting(self.fitted.trees, *self.fitted.response[:2])

    @cached_property
    def outcome_limits(self) -> OutcomeLimits:
        """The limits for a new y."""
        return OutcomeLimits(self.weighting, self.fitted.sample.x)

    @cached_property
    def curve_errors(self) -> CurveErrors:
        """The errors of an honest forest's curve."""
        fitted = self.fitted
        second = fitted.correction or fitted.grow_correction()
        parts = fitted.sample.x, fitted.residuals, fitted.grower.clusters
        arms = fitted.centred
        unknown = None if arms is None or arms.overlap.all() else arms.unknown(fitted.sample.y)
        return CurveErrors(self.weighting, second, *parts, unknown)

    def points(self, rows: Any) -> _Points:
        """Read new data, or the model's own ``InputRows``."""
        if isinstance(rows, _Points):
            return rows
        if isinstance(rows, InputRows):
            sample = rows.data.in_memory()
            every = np.ones(sample.n, dtype=bool)
            return _Points(sample.x, every, ~every, sample.exposure, rows.labels)
        new = NewRows.read(schema := self.fitted.schema, rows)
        new.warn_of_new_levels()
        usable = self.fitted.keep_missing | new.lacks_only_new_levels(schema.predictors)
        return _Points(np.array(new.x), usable, new.beyond, new.exposure, new.table.index)

    def for_each_row(self, new: Any, read: Callable[[Floats], Floats], columns: Any = None) -> Any:
        """Return what is read at the predictors of some rows, with their labels."""

        def compute(rows: Any) -> Any:
            points = self.points(rows)
            return labelled(points.values(read), points.labels, columns)

        return applied(compute, new)

    def curve(self, x: Floats, alpha: float) -> Floats:
        """Return the mean, the corrected mean, its error and its limits, as columns."""
        fitted, mean = self.fitted, self.fitted.trees.means(x)
        if not fitted.growth.honest:
            return np.column_stack([mean, np.full((len(mean), 4), np.nan)])
        correction, error = self.curve_errors.at(x)
        margin = error * t_quantile(fitted.grower.units - 1, 1 - alpha / 2)
        bounds = (-np.inf, np.inf) if fitted.centred else bounds_of(self.weighting.y)
        corrected = np.clip(mean + correction, *bounds)
        limits = np.clip([corrected - margin, corrected + margin], *bounds)
        return np.column_stack([mean, corrected, error, *limits])

    def outcomes(self, x: Floats, alpha: float) -> Floats:
        """Return limits for a new y, or NaN if that depends on more than x."""
        if self.fitted.centred or self.fitted.sample.exposure is not None:
            return np.full((x.shape[1], 2), np.nan)
        return self.outcome_limits.at(x, alpha)


class ForestPrediction:
    """A forest's estimates at some rows, with intervals. See ``ForestResults.get_prediction``."""

    def __init__(self, reader: ForestReader, new: Any) -> None:
        self._reader, self._new = reader, new
        if not is_lazy(new):
            # Bad rows are refused now, and later changes to them do not reach the intervals.
            self._new = reader.points(new)

    def _values(self, read: Callable[[Floats], Floats]) -> Floats:
        if is_lazy(self._new):
            raise ValueError("for rows on Dask, use summary_frame(), which is lazy")
        return self._new.values(read)

    @property
    def predicted_mean(self) -> Floats:
        """What ``predict`` returns."""
        return self._values(self._reader.fitted.trees.means)

    @property
    def corrected_mean(self) -> Floats:
        """The bias-corrected estimate, about which an honest forest's intervals are built."""
        return self._values(lambda x: self._reader.curve(x, 0.05)[:, 1])

    @property
    def se_mean(self) -> Floats:
        """The error of ``corrected_mean``, which allows for the bias that may be left."""
        return self._values(lambda x: self._reader.curve(x, 0.05)[:, 2])

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """Return intervals for the curve or the effect, or for a new y if ``obs``.

        Parameters
        ----------
        obs : bool, default False
        alpha : float, default 0.05

        Returns
        -------
        ndarray, shape (m, 2)
        """
        alpha, reader = fraction("alpha", alpha), self._reader
        if obs:
            return self._values(lambda x: reader.outcomes(x, alpha))
        if not reader.fitted.growth.honest:
            raise ValueError(
                "intervals for the curve need Forest(honest=True). Those for a new y are "
                "conf_int(obs=True)"
            )
        return self._values(lambda x: reader.curve(x, alpha)[:, 3:])

    def summary_frame(self, alpha: float = 0.05) -> Any:
        """Return a row for each point, with the columns of ``Prediction.summary_frame`` but cell.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        DataFrame
            Unless the forest is honest, the columns for the curve's interval are NaN. With a
            treatment or an exposure, so are those for a new y.
        """
        alpha, reader = fraction("alpha", alpha), self._reader
        own = reader.fitted.sample.x
        low, high = (extreme.reduce(own, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))

        def read(x: Floats) -> Floats:
            return np.column_stack([reader.curve(x, alpha), reader.outcomes(x, alpha)])

        def summarise(rows: Any) -> Any:
            points = reader.points(rows)
            frame = reader.for_each_row(points, read, _COLUMNS.split())
            outside = ((points.x < low) | (points.x > high)).any(axis=0)
            return frame.assign(extrapolated=points.beyond | outside)

        return applied(summarise, self._new)
