"""The fitted value, which has no rows, and the rows that made it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partreg.bands.correction import Correction
from partreg.core.backends.base import Backend
from partreg.core.backends.selection import Selection
from partreg.core.data.schema import Schema
from partreg.core.data.variables import Variable
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.estimate import Curve, Estimate
from partreg.core.inference.limits import Response
from partreg.core.inference.units import Clustering
from partreg.core.moments.cells import CellMoments
from partreg.core.partitions.base import Partition
from partreg.core.partitions.labels import Observed
from partreg.core.solvers.base import Fit, Loss
from partreg.core.solvers.basis import Basis
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.fixed_effects import Effects
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import serial_blas
from partreg.fitting.options import Settings
from partreg.rules.guarantees import Guarantee

# Stands for a part of ``Fitted`` that has not been measured yet.
PENDING: Any = ...
# The edges of a raster's pixels across and up, and whether each pixel has rows in it or nearby.
Footprint = tuple[Floats, Floats, Flags]
NO_ROWS = "this needs the rows, which the file does not hold. Save with keep_data=True"


@dataclass(frozen=True)
class Provenance:
    """How a fit came about, for its summary.

    Attributes
    ----------
    size_curve : tuple of (size, estimated risk)
    missing, weightless, choosing : int
        Rows dropped for missing values or zero weight, and those spent on choosing the cells.
    weights, at : str
        What the weights were, or "", and where controls are held.
    clusters : tuple of (name, count)
    separated : int
        Rows set aside because controls predict their response perfectly.
    singletons : int
        Rows dropped because an absorbed effect would fit them exactly.
    incomparable : str
        Why this group's curve cannot be held where the other groups' are, if it cannot.
    freq_weights, trials, strata : str
        What gave each, or "".
    """

    rule: str
    guarantee: Guarantee
    remarks: tuple[str, ...] = ()
    size_curve: tuple[tuple[float, float], ...] = ()
    missing: int = 0
    weightless: int = 0
    choosing: int = 0
    weights: str = ""
    at: str = ""
    clusters: tuple[tuple[str, int], ...] = ()
    separated: int = 0
    singletons: int = 0
    incomparable: str = ""
    freq_weights: str = ""
    trials: str = ""
    strata: str = ""


@dataclass(frozen=True)
class Likelihood:
    """A log-likelihood, the dispersion, and what turns a loss into that of the weights as given."""

    log: float
    scale: float
    weight_unit: float


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted model without its rows: what results read, and what a file holds.

    The parts from ``estimate`` on each cost a pass over the rows, so they start as ``PENDING``.
    ``PartitionResults.measured`` returns the value with those that a caller needs.

    Attributes
    ----------
    moments : CellMoments
        Of the predictors and then y, on the estimation rows.
    at : ndarray
        Where the control columns are held.
    rank : int
        The number of parameters fitted.
    clip : ndarray, shape (2, K), optional
        The least and the greatest prediction in each cell.
    extent : ndarray, shape (2, d, K), optional
        After an honest split, each cell's least and greatest x over both halves.
    effect_values, effect_shares : ndarray, shape (L,), optional
        The absorbed effects, and the levels' shares in the value at which they are held.
    treated : ndarray of int, shape (K,), optional
        With a treatment, each cell's rows in which it is not 0.
    trials : ndarray of int, shape (K,), optional
        Each cell's total.
    events : ndarray of int, shape (K,), optional
        With weights and a response of 0 and 1, each cell's count of ones.
    baseline : Fitted, optional
        If this is a treatment's effect, the curve without it.
    is_polynomial : bool
        Whether this came from ``fit_polynomial``, whose coefficients are those of plain powers.
    jumps, line : ndarray, Fitted or str, optional
        In a file without rows, the default jumps and the polynomial of degree 1, or why not.
    lacking : ndarray of bool, shape (d, K), optional
        Where all of a cell's rows lack a predictor. ``moments`` has a stand-in there.
    estimate : Estimate
        The curve with its uncertainty.
    control_freedom : ndarray
        The degrees of freedom of each control's coefficient.
    correction : Correction or str
        The fit behind bands and tests, or the reason that there is none.
    aliases : ndarray
        Changes in the coefficients and effects that move no fitted value.
    deviances : tuple of float
        The weighted loss of the fit, and of the model with one cell.
    likelihood : Likelihood or str
        Or the reason that there is none.
    inner_extent : ndarray, shape (2, d, K), optional
        Each cell's least and greatest x, without the outer rows that ``conditions`` sets aside.
    average : tuple of float, optional
        The average effect, its standard error and its degrees of freedom.
    footprint : Footprint, optional
        With two predictors, the part of the plane that a map colours.
    has_copies : bool
        Whether rows look like copies of each other, while the errors take them as independent.
    """

    schema: Schema
    partition: Partition
    settings: Settings
    errors: ErrorType
    provenance: Provenance
    loss: Loss
    controls: Controls
    has_exposure: bool
    moments: CellMoments
    curve: Curve
    at: Floats
    rank: int
    clip: Floats | None = None
    extent: Floats | None = None
    effects: Effects | None = None
    effect_values: Floats | None = None
    effect_shares: Floats | None = None
    treated: Integers | None = None
    trials: Integers | None = None
    events: Integers | None = None
    baseline: "Fitted | None" = None
    is_polynomial: bool = False
    jumps: Floats | str | None = None
    line: "Fitted | str | None" = None
    lacking: Flags | None = None
    response: Response = Response()
    estimate: Estimate = PENDING
    control_freedom: Floats = PENDING
    correction: Correction | str = PENDING
    aliases: Floats = PENDING
    deviances: tuple[float, float] = PENDING
    likelihood: Likelihood | str = PENDING
    diagnostics: pd.DataFrame = PENDING
    inner_extent: Floats | None = PENDING
    average: tuple[float, float, float] | None = PENDING
    footprint: Footprint | None = PENDING
    has_copies: bool = False

    def having(self, **parts: Any) -> "Fitted":
        """Do as ``dataclasses.replace`` does, but keep the cells' labels once they are made."""
        other = copy.copy(self)
        vars(other).update(parts)
        return other

    def with_inner(self, change: Callable[["Fitted"], "Fitted"]) -> "Fitted":
        """Change the fitted values that this one holds."""
        inner = {name: part for name, part in vars(self).items() if isinstance(part, Fitted)}
        return self.having(**{name: change(part) for name, part in inner.items()})

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The predictors."""
        return self.schema.predictors.variables

    @property
    def breaks(self) -> Floats:
        """The values of a lone predictor at which the curve may jump."""
        lattice = self.partition.lattice() if len(self.variables) == 1 else None
        return np.empty(0) if lattice is None else lattice.edges[0][lattice.breaks[0]]

    @cached_property
    def occupied(self) -> Integers:
        """The numbers of the cells that have rows."""
        return np.flatnonzero(self.moments.count).astype(np.int32)

    @cached_property
    def centers(self) -> Floats:
        """Each cell's mean of each predictor, or NaN where its rows all lack that."""
        means = self.moments.mean[:-1]
        return means if self.lacking is None else np.where(self.lacking, np.nan, means)

    @cached_property
    def located(self) -> CellMoments:
        """The moments, in which a cell that lacks a predictor has no place and counts as empty."""
        count = self.moments.count * np.isfinite(self.centers).all(axis=0)
        return replace(self.moments, count=count) if count.any() else self.moments

    @cached_property
    def rules(self) -> list[str]:
        """A readable rule for each cell."""
        return self.partition.describe(self.observed)

    @cached_property
    def observed(self) -> list[Observed]:
        """The predictors, with the values that a printed edge must not be rounded past."""
        low, high = (self.moments.low, self.moments.high) if self.extent is None else self.extent
        ends = np.hstack([low, high])[: len(self.variables), np.tile(low[0] <= high[0], 2)]
        pairs = zip(self.variables, np.sort(ends), strict=True)
        return [Observed(**vars(v), values=values) for v, values in pairs]

    @property
    def term(self) -> int:
        """Which of the fit's terms this is: 1 for a treatment's effect, and otherwise 0."""
        return int(self.baseline is not None)

    @property
    def estimand(self) -> str:
        """The name of what the curve estimates."""
        return self.schema.estimand if self.term else self.schema.response

    @property
    def is_adjusted(self) -> bool:
        """Whether anything but x moves the fitted values."""
        others = self.effects is not None or self.treated is not None
        return bool(len(self.controls)) or others or self.has_exposure

    @property
    def has_confounding(self) -> bool:
        """Whether part of the curve may be beyond telling apart from the model's other terms."""
        null, others = self.curve.null, self.effects is not None or self.treated is not None
        return null.size > 0 and (others or bool(null[self.curve.basis.size :].any()))

    @property
    def corrected(self) -> Correction:
        """The correction, or an error that says why there is none."""
        if isinstance(self.correction, str):
            raise ValueError(self.correction)
        return self.correction


@dataclass(frozen=True, eq=False)
class InputRows:
    """The usable rows of the input, whether they chose the cells or estimate them.

    Attributes
    ----------
    estimating : Selection, optional
        Which of them are the estimation rows, if not all.
    index : pandas.Index
        The labels of all the input's rows.
    """

    data: Backend
    estimating: Selection | None
    index: pd.Index

    @property
    def labels(self) -> pd.Index:
        """The labels of the rows in memory."""
        positions = self.data.in_memory().positions
        return self.index.copy() if positions is None else self.index[positions]


@dataclass(frozen=True, eq=False)
class Solved:
    """The fit to the estimation rows, and their clusters, from which the rest is measured."""

    fit: Fit
    clusters: list[Clustering]

    @classmethod
    def of(cls, fit: Fit) -> "Solved":
        """Return a fit with the clusters of its rows."""
        return cls(fit, Clustering.ways_of(fit.design.data))

    @serial_blas
    def refit(self, basis: Basis) -> Fit:
        """Fit other functions of x on the same cells."""
        return self.fit.loss.fit(self.fit.design.with_basis(basis))
