"""Regression on a stream of points, with no assumption of independence or mixing."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.dyadic.batches import read_batch, read_column
from partreg.core.dyadic.cells import DyadicCells
from partreg.core.dyadic.table import DEFAULT_MAX_CELLS
from partreg.core.dyadic.variation import (
    LinearBound,
    Variation,
    bound_state,
    checked_variation,
    describe_bound,
    limit,
    lost_bound,
    stored_bound,
)
from partreg.core.storage.archive import File, write_archive
from partreg.core.storage.values import Encoder, Record, Records
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import MAX_CELLS, one_of, positive_number, whole_number
from partreg.plots import canvas
from partreg.plots.frames import labelled
from partreg.results.summary import Summary
from partreg.sequences.adaptive import AdaptiveEstimator
from partreg.sequences.discrepancy import discrepancy
from partreg.sequences.plots import _PANELS, sequence_scene
from partreg.sequences.reporting import cell_table, predictions
from partreg.sequences.snapshot import Snapshot
from partreg.sequences.stopping import StoppingEstimator

_NOTHING_RANDOM = "There are no standard errors, because nothing is assumed to be random."
_Estimator = AdaptiveEstimator | StoppingEstimator | Snapshot
SEQUENCE_RECORDS: Records = {
    "Snapshot": Record(Snapshot, "level cells table notes stopping_times stalled lacks"),
    "DyadicCells": Record(DyadicCells, "level rows"),
}


class StableSequence:
    """A streaming estimate of the regression of y on x along any stable sequence.

    A sequence is stable if, for every interval, the frequency of x in it and the average of
    ``y * (x in it)`` converge. The estimate is the mean of y in cells of width ``2 ** -level``.

    Parameters
    ----------
    variation : float or callable
        A bound on the total variation of the regression function: a number for the whole line,
        or a non-decreasing function that gives the bound on (-i, i] for i = 1, 2, ...
    method : {"adaptive", "stopping"}
        "adaptive" uses every point, at the level of least leave-one-out loss that the bound
        admits. "stopping" is the estimator of Morvai, Kulkarni and Nobel. It keeps the rows, and
        at practical sizes it usually stalls.
    empty : {"nearest", "nan", "zero"}, optional
        The prediction in a cell with no data. The default is "nearest" for the adaptive method,
        and the paper's "zero" for the stopping method.
    missing : {"drop", "raise"}
        Whether a point with a missing value is skipped, or its batch refused.
    max_cells : int
        The adaptive method keeps the finest level with at most this many occupied cells, and can
        choose no finer one.

    Attributes
    ----------
    nobs, dropped : int
        The points taken, and those skipped for a missing value.

    References
    ----------
    Morvai, Kulkarni and Nobel, "Regression estimation from an individual stable sequence".

    Examples
    --------
    >>> seq = StableSequence.monotone(bound=1.0)
    >>> seq.update([0.1, 0.2, 0.7, 0.8], [0.0, 0.0, 1.0, 1.0]).predict([0.3, 0.6])
    array([0., 1.])
    """

    def __init__(
        self,
        variation: Variation,
        method: str = "adaptive",
        *,
        empty: str | None = None,
        missing: str = "drop",
        max_cells: int = DEFAULT_MAX_CELLS,
    ) -> None:
        self._variation = checked_variation(variation)
        adaptive = one_of("method", method, ("adaptive", "stopping")) == "adaptive"
        if empty is None:
            empty = "nearest" if adaptive else "zero"
        max_cells = whole_number("max_cells", max_cells, least=2, most=MAX_CELLS)
        self._options: dict[str, Any] = {
            "method": method,
            "empty": one_of("empty", empty, ("nearest", "nan", "zero")),
            "missing": one_of("missing", missing, ("drop", "raise")),
            "max_cells": max_cells,
        }
        self.nobs = self.dropped = 0
        self._estimator: _Estimator = (
            AdaptiveEstimator(self._variation, max_cells)
            if adaptive
            else StoppingEstimator(self._variation)
        )

    @classmethod
    def monotone(cls, bound: float, **options: Any) -> "StableSequence":
        """Return an estimator for a monotone curve that lies between ``-bound`` and ``bound``."""
        return cls(2 * positive_number("bound", bound), **options)

    @classmethod
    def lipschitz(
        cls, constant: float, epsilon: float | None = None, **options: Any
    ) -> "StableSequence":
        """Return an estimator for a curve whose slope never exceeds ``constant`` in size.

        The bound is ``2 * constant * i + epsilon``. ``epsilon`` only makes it strict, and is a
        millionth of the constant by default.
        """
        constant = positive_number("constant", constant)
        epsilon = 1e-6 * constant if epsilon is None else positive_number("epsilon", epsilon)
        return cls(LinearBound(epsilon, 2 * constant), **options)

    @property
    def variation(self) -> Variation:
        """The bound on the variation of the curve."""
        return self._variation

    @property
    def method(self) -> str:
        """The name of the estimator."""
        return self._options["method"]

    def update(self, x: Any, y: Any) -> "StableSequence":
        """Add one point or a batch, and return this sequence. A refused batch changes nothing.

        Parameters
        ----------
        x, y : float or array_like, shape (n,)
            Matched by position.
        """
        x, y, dropped = read_batch(x, y, self._options["missing"])
        self._estimator.add(x, y)
        self.nobs += len(x)
        self.dropped += dropped
        return self

    def _fitted(self) -> _Estimator:
        if not self.nobs:
            raise ValueError("the sequence has no points yet. Call update(x, y) first")
        return self._estimator

    @property
    def level(self) -> int:
        """The level of the estimate. The stopping method's level 0 is the whole line."""
        return self._fitted().level

    @property
    def _whole_line(self) -> bool:
        return self.method == "stopping" and self.level == 0

    def predict(self, x: Any) -> Floats:
        """Return the estimate at each x, or NaN where x is missing or infinite.

        Warns if the stopping method has stalled.
        """
        x, cells = read_column("x", x), self._fitted().cells
        if self.stalled:
            message = "the stopping method has stalled and ignores most points. See summary()"
            warnings.warn(message, stacklevel=2)
        return predictions(cells, x, "nearest" if self._whole_line else self._options["empty"])

    @property
    def cells(self) -> pd.DataFrame:
        """A row for each occupied cell: rule, lower, upper, n, estimate, and the sd of y."""
        return cell_table(self._fitted().cells, whole_line=self._whole_line)

    @property
    def stopping_times(self) -> Integers:
        """The number of points at which the stopping method reached level 0, 1, 2, ..."""
        if self.method != "stopping":
            raise AttributeError("only method='stopping' has stopping times")
        return np.array(self._estimator.stopping_times if self.nobs else [], dtype=np.int64)

    @property
    def stalled(self) -> bool:
        """Whether the stopping method has 100 points or more, and uses under a tenth of them."""
        return self._estimator.stalled

    def diagnostics(self) -> pd.DataFrame:
        """Return the variation against the bound at each level.

        Returns
        -------
        DataFrame
            A row for each level: occupied ``cells``; ``variation`` and its ``bound`` of 4 alpha
            on (-``window``, ``window``]; whether it is ``admissible``; the leave-one-out
            ``loss``, or the ``stopping_time``; and whether it is ``chosen``.
        """
        return self._fitted().table.copy()

    def summary(self) -> Summary:
        """Return the estimate and whatever limits it, as text, HTML, LaTeX or CSV."""
        cells, level = self.cells, self.level
        facts = [
            ("Method", self.method),
            ("Variation bound", describe_bound(self._variation)),
            ("Level", str(level)),
            ("Cell width", "whole line" if self._whole_line else f"{2.0**-level:g}"),
            ("No. observations", f"{self.nobs:,}"),
            ("Used", f"{cells.n.sum():,}"),
            ("Dropped as missing", f"{self.dropped:,}"),
            ("Occupied cells", f"{len(cells):,}"),
        ]
        table = cells.drop(columns=["lower", "upper"])
        notes = [*self._estimator.notes, _NOTHING_RANDOM]
        return Summary("Stable Sequence Regression", facts, [table], notes)

    def discrepancy(self, other: "StableSequence | tuple[Any, Any]") -> pd.DataFrame:
        """Return the largest differences over intervals between this stretch and another.

        Parameters
        ----------
        other : StableSequence, or a pair (x, y)

        Returns
        -------
        DataFrame
            Rows for the ``frequency`` of x in an interval, the average ``response``
            ``y * (x in it)``, and the same with y centred. Each has the ``discrepancy``, the
            signed ``change`` from this stretch to the other, and the interval's ``lower`` and
            ``upper`` ends.
        """
        if isinstance(other, tuple) and len(other) == 2:
            other = StableSequence(self._variation, **self._options).update(*other)
        if not isinstance(other, StableSequence):
            raise TypeError(f"other must be a StableSequence or (x, y), not {type(other).__name__}")
        return discrepancy(self._fitted().finest(), other._fitted().finest())

    def merge(self, other: "StableSequence") -> "StableSequence":
        """Return a new sequence with the points of two adaptive ones that have the same options."""
        if not isinstance(other, StableSequence):
            raise TypeError(f"other must be a StableSequence, not {type(other).__name__}")
        if "stopping" in (self.method, other.method):
            raise ValueError("method='stopping' depends on the order of points, so cannot merge")
        # Functions cannot be compared, but their first values can.
        mine, theirs = (
            {**one._options, "variation": [limit(one._variation, i) / 4 for i in (1, 2)]}
            for one in (self, other)
        )
        if differing := [name for name in mine if mine[name] != theirs[name]]:
            raise ValueError(f"sequences must have the same {differing[0]} to merge")
        cells = self._estimator.finest().merge(other._estimator.finest())
        counts = {"nobs": self.nobs + other.nobs, "dropped": self.dropped + other.dropped}
        state = {**self._options, **counts, "resolution": cells.level, "cells": cells.rows}
        return self.from_state(state, self._variation)

    def state(self) -> dict[str, Any]:
        """Return plain arrays and scalars from which ``from_state`` restores this exactly.

        The adaptive method gives ``cells``, and the stopping method its rows ``x`` and ``y``.
        A ``variation`` function of your own is left out.
        """
        return {**self._description(), **self._estimator.state()}

    def _description(self) -> dict[str, Any]:
        counts = {"nobs": self.nobs, "dropped": self.dropped}
        return {**bound_state(self._variation), **self._options, **counts}

    @classmethod
    def from_state(
        cls, state: Mapping[str, Any], variation: Variation | None = None
    ) -> "StableSequence":
        """Restore a sequence from ``state()``. ``variation`` supplies or replaces the bound."""
        if variation is None and "variation" not in state:
            raise ValueError("the bound was a function, so pass it again as variation=")
        sequence = cls._described(state, variation)
        if sequence.method == "stopping":
            sequence._estimator.add(*read_batch(state["x"], state["y"], "raise")[:2])
        else:
            cells = DyadicCells.checked(state["resolution"], state["cells"])
            sequence._estimator = AdaptiveEstimator(sequence.variation, state["max_cells"], cells)
        return sequence

    @classmethod
    def _described(cls, state: Mapping[str, Any], variation: Variation | None) -> "StableSequence":
        variation = stored_bound(state) if variation is None else variation
        options = {name: state[name] for name in ("method", "empty", "missing", "max_cells")}
        # The stand-in for a lost bound cannot be evaluated, as the constructor would.
        sequence = cls(1.0 if variation is lost_bound else variation, **options)
        sequence._variation = variation if variation is lost_bound else sequence._variation
        sequence.nobs, sequence.dropped = state["nobs"], state["dropped"]
        return sequence

    def save(self, path: File, keep_data: bool = False) -> None:
        """Write one versioned file, without pickle, from which ``partreg.load`` resumes exactly.

        Parameters
        ----------
        path : str, path or binary file
        keep_data : bool, default False
            Store the rows that the stopping method needs in order to resume.
        """
        resumable = keep_data or self.method == "adaptive"
        state = self.state() if resumable or not self.nobs else self._description()
        content = {"state": state, "snapshot": Snapshot.of(self._estimator) if self.nobs else None}
        encode = Encoder(SEQUENCE_RECORDS)
        write_archive(path, "sequence", encode(content), encode.arrays)

    @classmethod
    def from_saved(
        cls, state: Mapping[str, Any], snapshot: Snapshot | None, variation: Variation | None
    ) -> "StableSequence":
        """Restore a sequence from what ``save`` wrote. ``partreg.load`` calls this."""
        has_points = "cells" in state or "x" in state
        if snapshot is None or (has_points and (variation is not None or "variation" in state)):
            return cls.from_state(state, variation)
        sequence = cls._described(state, variation)
        lacks = "pass variation= to load" if has_points else "save it with keep_data=True"
        cells = DyadicCells.checked(snapshot.cells.level, snapshot.cells.rows)
        sequence._estimator = replace(snapshot, cells=cells, lacks=lacks)
        return sequence

    def plot(self, ax: Any = None, kind: str | None = None) -> Any:
        """Draw the variation at each level ("levels"), the "loss", or the "curve"."""
        return canvas.draw(self._scene(self.plot_data(kind)), ax)

    def plot_data(self, kind: str | None = None) -> pd.DataFrame:
        """Return the frame that ``plot`` draws."""
        kind = "levels" if kind is None else one_of("kind", kind, _PANELS)
        if kind == "curve":
            return labelled(self.cells.reset_index(), "x", "y", kind=kind)
        if kind == "loss" and self.method == "stopping":
            raise ValueError("kind='loss' needs method='adaptive'. Try kind='levels'")
        name = "total variation" if kind == "levels" else "leave-one-out loss"
        return labelled(self.diagnostics().reset_index(), "level", name, kind=kind)

    _scene = staticmethod(sequence_scene)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(), self._variation)

    def __repr__(self) -> str:
        bound = describe_bound(self._variation)
        return f"<StableSequence: {self.method}, variation {bound}, {self.nobs:,} points>"
