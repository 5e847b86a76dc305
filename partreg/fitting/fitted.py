"""The fitted value, which has no rows, and the rows that made it."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.data.schema import Schema
from partreg.core.data.variables import Variable
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.estimate import Curve, Estimate
from partreg.core.moments.cells import CellMoments
from partreg.core.partitions.base import Partition
from partreg.core.partitions.labels import Observed
from partreg.core.solvers.base import Fit, Loss
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.design import Design
from partreg.core.solvers.fixed_effects import FixedEffects
from partreg.core.solvers.response_range import ResponseRange
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.fitting.options import Settings
from partreg.rules.guarantees import Guarantee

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
    is_polynomial : bool
        Whether the fit came from ``fit_polynomial``, whose coefficients are those of plain powers.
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
    is_polynomial: bool = False


@dataclass(frozen=True)
class Unavailable:
    """Stands for a part that a fit cannot have."""

    reason: str


class Task:
    """What the curve estimates. By default it is the regression of y on the predictors.

    A task that estimates something else overrides the steps of a fit in which it differs.
    """

    def response_for_rule(
        self, schema: Schema, data: Backend, pilot: Callable[[], tuple[Partition, int]]
    ) -> Floats | None:
        """Return what a rule should fit in place of y. ``pilot`` gives rough cells and a degree."""
        return None

    def rows_to_fit(self, schema: Schema, data: Backend, partition: Partition) -> Backend:
        """Return the estimation rows, as the fit should weigh them."""
        return data

    def usable_rows(self, design: Design) -> tuple[Backend, str] | None:
        """Return the rows less any that must be left out, and a sentence on why, if any must."""
        return None

    def finished(self, fitted: "Fitted", fit: Fit) -> "Fitted":
        """Return the fitted value to report, given that of the fit's first term."""
        return fitted

    def cell_columns(self, fitted: "Fitted") -> dict[str, Any]:
        """Return further columns for the table of cells, with a value for every cell."""
        return {}

    def cell_troubles(self, fitted: "Fitted") -> dict[str, Flags]:
        """Return the task's own reasons that a cell may not be identified."""
        return {}

    def notes(self, estimation: Any, alpha: float) -> list[str]:
        """Return the sentences that lead the notes of a summary."""
        return []


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted model without its rows: what results read, and what a file holds.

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
    lacking : ndarray of bool, shape (d, K), optional
        Where all of a cell's rows lack a predictor. ``moments`` has a stand-in there.
    term : int
        Which of the design's terms the curve is: 0, or 1 for the one that a treatment multiplies.
    parts : mapping
        What has been measured so far, by name. See ``Part``.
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
    effects: FixedEffects | None = None
    effect_values: Floats | None = None
    effect_shares: Floats | None = None
    lacking: Flags | None = None
    response: ResponseRange = ResponseRange()
    term: int = 0
    parts: Mapping[str, Any] = field(default_factory=dict)
    task: Task = Task()

    # A file does not hold the task, as the schema gives it.
    derived = ("task",)

    def having(self, **changes: Any) -> "Fitted":
        """Do as ``dataclasses.replace`` does, but keep the cells' labels once they are made."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def with_parts(self, **parts: Any) -> "Fitted":
        """Return the fitted value with these parts too."""
        return self.having(parts={**self.parts, **parts})

    def with_inner(self, change: Callable[["Fitted"], "Fitted"]) -> "Fitted":
        """Change the fitted values that are parts of this one."""
        inner = {name: part for name, part in self.parts.items() if isinstance(part, Fitted)}
        return self.with_parts(**{name: change(part) for name, part in inner.items()})

    def part(self, name: str) -> Any:
        """Return a part that has been measured, or an error that says why there is none."""
        if isinstance(found := self.parts[name], Unavailable):
            raise ValueError(found.reason)
        return found

    @property
    def estimate(self) -> Estimate:
        """The curve with its uncertainty, once that has been measured."""
        return self.parts["estimate"]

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
    def estimand(self) -> str:
        """The name of what the curve estimates."""
        return self.schema.estimand if self.term else self.schema.response

    @property
    def is_adjusted(self) -> bool:
        """Whether anything but x moves the fitted values."""
        others = self.effects is not None or self.schema.treatment is not None
        return bool(len(self.controls)) or others or self.has_exposure

    @property
    def has_confounding(self) -> bool:
        """Whether part of the curve may be beyond telling apart from the model's other terms."""
        null = self.curve.null
        others = self.effects is not None or self.schema.treatment is not None
        return null.size > 0 and (others or bool(null[self.curve.basis.size :].any()))
