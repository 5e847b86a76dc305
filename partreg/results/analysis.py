"""Everything that a fit has learnt. Each part is computed from the rows when first needed."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Flags, Floats
from partreg.data.sample import Sample
from partreg.data.schema import Schema
from partreg.data.variables import Variable
from partreg.fits.aliases import find_aliases
from partreg.fits.base import Fit, Loss
from partreg.fits.basis import Basis, TooLargeError, cell_polynomials
from partreg.fits.controls import Controls
from partreg.fits.design import Chunk
from partreg.fits.effects import Effects
from partreg.fits.matrices import MAX_DENSE
from partreg.fits.splines import corrective_splines, splines
from partreg.inference.error_types import ErrorType
from partreg.inference.estimate import Estimate
from partreg.inference.units import Units
from partreg.moments.cells import CellMoments
from partreg.moments.distributions import CellDistributions
from partreg.parallel import serial_blas
from partreg.partitions.base import Partition
from partreg.partitions.labels import Observed
from partreg.partitions.tree import TreePartition
from partreg.rules.guarantees import Guarantee

# The paper's b: how far beyond a cell's own values of y a polynomial may go.
CLIP_FACTOR = 2.0
_ROWS_A_TERM = 3


class RowsNotSavedError(ValueError):
    """A loaded fit was asked for something that needs its rows."""


@dataclass(frozen=True)
class Settings:
    """The options that still matter once the cells are chosen. See ``PartitionRegression``."""

    degree: int = 0
    smoothness: int = 0
    truncate: str | float | None = "range"
    empty: str = "nearest"
    seed: int = 0


@dataclass(frozen=True)
class Record:
    """How a fit came about, for its summary.

    Attributes
    ----------
    rule : str
    guarantee : Guarantee
    remarks : tuple of str
    size_curve : tuple of (size, estimated risk)
    missing, weightless, choosing : int
        Rows dropped for missing values or zero weight, and those spent on choosing the cells.
    weights, at : str
        What the weights were, or "", and where controls are held.
    clusters : tuple of (name, count)
    separated : int
        Rows set aside because controls predict their response perfectly.
    singletons : int
        Rows dropped because they were alone in a level of an absorbed effect.
    incomparable : str
        Why this group's curve cannot be held where the other groups' are, if it cannot.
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


@dataclass(frozen=True, eq=False)
class Observations:
    """The rows behind a fit.

    Attributes
    ----------
    fit : Fit
        On the estimation rows.
    everything : Sample
        Those and any that chose the cells.
    estimating : ndarray of bool, optional
        Which of ``everything`` are the estimation rows, if not all.
    index : pandas.Index
        The labels of all the input's rows.
    clusters : list of Units
    """

    fit: Fit
    everything: Sample
    estimating: Flags | None
    index: pd.Index
    clusters: list[Units]

    @property
    def labels(self) -> pd.Index:
        """The labels of the rows in ``everything``."""
        positions = self.everything.positions
        return self.index.copy() if positions is None else self.index[positions]


class Analysis:
    """A fit, with what is derived from it.

    Attributes
    ----------
    schema, partition, settings, errors, record
    moments : CellMoments
        Of the predictors and then y, on the estimation rows.
    loss : Loss
    controls : Controls
    at : ndarray
        Where the control columns are held.
    effects : Effects, optional
    effect_values : ndarray, optional
    main : Estimate
    diagnostics : DataFrame, optional
        The table of diagnostics, once it has been computed.
    outcomes : Outcomes, optional
        The distribution of y about the fit, once it has been asked for.
    """

    outcomes: Any = None

    def __init__(
        self,
        schema: Schema,
        partition: Partition,
        observations: Observations,
        at: Floats,
        settings: Settings,
        errors: ErrorType,
        record: Record,
    ) -> None:
        fit, absorber = observations.fit, observations.fit.design.absorber
        self.schema, self.partition, self.observations = schema, partition, observations
        self.at, self.settings, self.errors, self.record = at, settings, errors, record
        self.moments: CellMoments = fit.design.moments
        self.loss: Loss = fit.loss
        self.controls: Controls = fit.design.controls
        self.effects: Effects | None = None if absorber is None else absorber.effects
        self.effect_values = fit.effects
        self.has_exposure = fit.design.sample.exposure is not None
        # Bands come from the corrected fit, so this one needs only the pointwise covariance.
        self.main = Estimate(fit, at, replace(errors, band=errors.name), observations.clusters)
        self.diagnostics: pd.DataFrame | None = None

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The predictors."""
        return self.schema.predictors.variables

    @property
    def fit(self) -> Fit:
        """The fit to the estimation rows."""
        return self.observations.fit

    @cached_property
    def occupied(self) -> Any:
        """The numbers of the cells that have rows."""
        return np.flatnonzero(self.moments.count).astype(np.int32)

    @cached_property
    def rules(self) -> list[str]:
        """A readable rule for each cell."""
        return self.partition.describe(self.observed)

    @cached_property
    def observed(self) -> list[Observed]:
        """The predictors, with the values that a printed edge must not be rounded past."""
        parts = [self.moments.low[:-1, self.occupied], self.moments.high[:-1, self.occupied]]
        rows = vars(self).get("observations")
        if self.record.choosing and rows and type(rows.everything) is Sample:
            # The moments leave out the rows that chose the cells.
            parts = [rows.everything.x]
        pairs = zip(self.variables, np.sort(np.hstack(parts)), strict=True)
        return [Observed(v.name, v.kind, v.levels, v.zone, values) for v, values in pairs]

    @property
    def is_adjusted(self) -> bool:
        """Whether anything but x moves the fitted values."""
        return bool(len(self.controls)) or self.effects is not None or self.has_exposure

    @property
    def has_confounding(self) -> bool:
        """Whether part of the curve may be beyond telling apart from the absorbed effects."""
        return self.effects is not None and self.main.curve.null.size > 0

    @cached_property
    def rank(self) -> int:
        """The number of parameters fitted."""
        return self.fit.rank

    @cached_property
    @serial_blas
    def aliases(self) -> Floats:
        """Changes in the coefficients and effects that move no fitted value."""
        return find_aliases(self.fit)

    @serial_blas
    def refit(self, basis: Basis) -> Estimate:
        """Fit other functions of x on the same cells."""
        fit = self.loss.fit(replace(self.fit.design, basis=basis))
        return Estimate(fit, self.at, self.errors, self.observations.clusters)

    @cached_property
    def corrected(self) -> Estimate:
        """The fit of one degree more, whose bias is small beside its standard error."""
        degree, smoothness = self.settings.degree + 1, self.settings.smoothness
        lattice = self.partition.lattice()
        if lattice is not None and smoothness:
            return self.refit(splines(lattice, self.moments, degree, smoothness + 1))
        if lattice is not None and self.partition.n_predictors <= 2:
            # With too many cells to join, separate polynomials correct the bias too, less tightly.
            with suppress(TooLargeError):
                return self.refit(corrective_splines(lattice, self.moments, degree))
        if isinstance(self.partition, TreePartition):
            # A tree leaves a cell wide just where the next degree adds little, as over a hump, so
            # the bias lies in the degree after it.
            with suppress(TooLargeError):
                basis = cell_polynomials(self.moments, self.variables, degree + 1)
                ample = np.median(self.moments.count[self.occupied]) >= _ROWS_A_TERM * basis.terms
                too_dense = self.errors.dependent and basis.size + len(self.controls) > MAX_DENSE
                if ample and not too_dense:
                    return self.refit(basis)
        return self.refit(cell_polynomials(self.moments, self.variables, degree))

    def curve_at_rows(self, chunk: Chunk) -> Floats:
        """Return the unclipped curve at a chunk's x, with the controls at ``at``."""
        return chunk.rows.curve_only().times(self.main.curve.coefficients)

    def adjusted_y(self, chunk: Chunk) -> Floats:
        """Return y as it would be with the controls at ``at`` and an average effect."""
        return chunk.y - self.fit.linear(chunk) + self.curve_at_rows(chunk)

    @cached_property
    def clip(self) -> Floats | None:
        """The least and greatest prediction in each cell, with shape (2, K), if there are any."""
        truncate, cells = self.settings.truncate, self.partition.n_cells
        if isinstance(truncate, float):
            return np.repeat([[-truncate], [truncate]], cells, axis=1)
        basis = self.main.curve.basis
        if truncate is None or basis.terms == 1 or basis.is_spline or self.loss.has_link:
            return None
        moments = self.moments
        if self.is_adjusted:
            moments = self.fit.design.cell_moments(lambda chunk: [self.adjusted_y(chunk)])
        low, high = np.where(moments.count > 0, [moments.low[-1], moments.high[-1]], 0.0)
        if truncate == "cell":
            middle, reach = 0.0, np.maximum(np.abs(low), np.abs(high))
        else:
            middle, reach = low / 2 + high / 2, high / 2 - low / 2
        return np.array([middle - CLIP_FACTOR * reach, middle + CLIP_FACTOR * reach])

    @cached_property
    def deviances(self) -> tuple[float, float]:
        """The weighted loss of the fit, and of the model with one cell."""
        fit, loss = self.fit, self.loss
        null: Any = loss.null_fit(fit.design)

        def totals(chunk: Chunk) -> tuple[float, ...]:
            fits = fit.fitted(chunk), null[chunk.where] if np.ndim(null) else null
            return tuple(float((chunk.weights * loss.deviance(chunk.y, f)).sum()) for f in fits)

        fitted, overall = fit.design.total(totals)
        return fitted, overall

    @cached_property
    def distributions(self) -> CellDistributions:
        """The distribution of y in each cell."""
        return self.fit.design.distributions()
