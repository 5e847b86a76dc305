"""What least squares, GLM and quantile fits have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema, Terms
from partreg.core.data.variables import Variable
from partreg.core.moments.cells import CellMoments
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.solvers.absorber import Absorber, effects_at
from partreg.core.solvers.basis import Basis
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.design import Chunk, Design, build_design
from partreg.core.solvers.fixed_effects import SeparatedLevels
from partreg.core.solvers.matrices import Blocks
from partreg.core.solvers.normal_equations import Inverse, invert
from partreg.core.solvers.projection import Partialling
from partreg.core.solvers.response_range import ResponseRange
from partreg.core.solvers.separation import Separation
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import serial_blas

_MOST_STEPS, _TOLERANCE = 100, 1e-13


class Loss(ABC):
    """What a fit minimises. A smooth loss needs only ``name``, ``derivatives`` and ``deviance``.

    Other code never asks which loss it has, but reads these attributes and calls these methods.
    """

    # The method's name in summaries.
    name: str
    # What it counts as in the table of options that combine.
    options: tuple[str, ...] = ("a loss of your own",)
    # Whether it estimates the mean of y, and whether it is squared error.
    is_mean = is_quadratic = False
    # The family of y whose deviance it is, as statsmodels names it.
    distribution = ""
    # If the loss has a kink at the fit, the share of y that lies below that. The score is then a
    # sign: its variance is known, ties in y matter, and there are no leverages.
    kink: float | None = None
    # Whether the coefficients are on another scale than y.
    has_link = False
    # Whether the mean falls as the linear predictor rises.
    is_reversed = False
    # Whether the model fixes the variance of y given its mean.
    known_dispersion = False
    # Which absorbed levels fit exactly besides those of one row, as the end of a sentence.
    exact_levels = ""
    # The absorbed levels that a GLM dropped.
    unvarying: SeparatedLevels | None = None
    # Once fitted, the controls whose rows a GLM set aside.
    separations: tuple[Separation, ...] = ()

    def fit(self, design: Design) -> "Fit":
        """Minimise the loss by Newton's method, halving any step that would raise it."""
        coefficients = level_start(design, design.moments.mean[-1], design.mean_y)

        def value(at: Floats) -> float:
            return design.total(lambda c: (c.weights @ self.deviance(c.y, c.rows.times(at)),))[0]

        for _ in range(_MOST_STEPS):
            gram, score = newton_system(design, self, coefficients)
            inverse, now = invert(design, gram), value(coefficients)
            if (step := inverse @ score) @ score <= _TOLERANCE * now:
                return Fit(design, self, coefficients + step, inverse)
            while value(coefficients + step) > now:
                step /= 2
            coefficients = coefficients + step
        raise ValueError(f"the {self.name} fit did not converge. Try fewer cells")

    def fit_roughly(self, design: Design, seed: int) -> "Fit":
        """Fit to within a small part of a standard error, if that is quicker."""
        return self.fit(design)

    @abstractmethod
    def derivatives(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return each row's weighted score, and its weight in the bread."""

    @abstractmethod
    def deviance(self, y: Floats, fitted: Floats) -> Floats:
        """Return each row's loss."""

    def check(self, name: str, sample: Sample) -> None:  # noqa: B027
        """Refuse a response or an exposure that the loss cannot take."""

    def rows_beyond(self, count: Any) -> Any:
        """Return how many of some rows lie on the thinner side of a kink, or infinity."""
        return (
            count * min(self.kink, 1 - self.kink) if self.kink else np.full(np.shape(count), np.inf)
        )

    def events(self, moments: CellMoments) -> Floats | None:
        """Return the rows of each cell that bear on a slope, if y is 0 in many others."""
        return None

    def response_range(self, design: Design) -> ResponseRange:
        """Return what the rows and the loss say about the values of y."""
        return ResponseRange()

    def skew_terms(
        self, fit: "Fit", chunk: Chunk, score: Floats, unit: float
    ) -> tuple[Floats, Floats]:
        """Return each row's third and second powers, whose sums give the skewness of errors.

        The third is in the ``unit`` of y, lest it overflow.
        """
        squares = chunk.each(score) * score
        return squares * (chunk.each(score) / unit), squares

    def variance_slopes(self, skew: Floats, second: Floats, count: Floats) -> Floats:
        """At a kink, return how fast the errors' variance rises with the fit in each cell."""
        raise NotImplementedError

    def likelihood(self, fit: "Fit", log_loss: float, dispersion: float) -> tuple[float, float]:
        """Return the log-likelihood and the scale.

        ``log_loss`` is the log of the mean loss, less the mean log of the weights. ``dispersion``
        is the loss over the residual degrees of freedom.
        """
        return np.nan, np.nan

    def null_fit(self, design: Design) -> Floats | float:
        """Return the fitted values of the model with one cell."""
        data = InMemory(Sample(design.sample.y, design.sample.x[:1] * 0, design.sample.weights))
        schema = Schema("", Terms(variables=(Variable(""),)))
        return float(
            self.fit(build_design(schema, data, IntervalPartition([]), 0, 0)).coefficients[0]
        )

    def screen(self, controls: Controls, sample: Sample) -> tuple[Self, Flags | None]:
        """Find the rows that single controls separate. Return the loss that records them too."""
        return self, None

    def with_separated_levels(self, levels: SeparatedLevels | None) -> Self:
        """Return the loss that records which absorbed levels were dropped, if it drops any."""
        return self

    def on_bound(self, y: Floats) -> Flags | None:
        """Find the values of y that the mean approaches only as the linear predictor runs off."""
        return None

    def averaging(self, absorber: Absorber, effects: Floats, rows: Sample) -> Absorber:
        """Return the absorber that holds these effects at their average over some rows."""
        assert rows.effects is not None
        levels = absorber.effects.levels(rows.effects)
        return absorber.averaged_over(absorber.effects.shares(levels, rows.weights))

    def linear(self, mean: Floats) -> Floats:
        """Return values of the curve on the scale of the coefficients."""
        return mean

    def response(self, linear: Floats, deriv: int = 0) -> Floats:
        """Return the curve on the scale of y, or a derivative of that map."""
        return linear if deriv == 0 else np.full_like(linear, deriv == 1)


@dataclass(frozen=True, eq=False)
class Fit:
    """The solution for one design and one loss.

    Attributes
    ----------
    design : Design
    loss : Loss
    coefficients : ndarray, shape (N,)
    inverse : Inverse
        The inverse of the expected Hessian, from which leverages come.
    effects : ndarray, shape (L,), optional
        The absorbed effects, which are 0 where the curve holds them.
    separated : ndarray of bool, shape (K,), optional
        Cells in which a GLM has no finite estimate.
    observed : Inverse, optional
        The inverse of the observed Hessian, where that differs.
    set_aside : ndarray of bool, shape (n,), optional
        Rows that a GLM's controls or effects separate, which count for nothing in the fit.
    trend : ndarray, shape (N + L,), optional
        A change in the coefficients and effects that only the width of the cells rules out.
    """

    design: Design
    loss: Loss
    coefficients: Floats
    inverse: Inverse
    effects: Floats | None = None
    separated: Flags | None = None
    observed: Inverse | None = None
    set_aside: Flags | None = None
    trend: Floats | None = None

    @property
    def robust_inverse(self) -> Inverse:
        """The bread of the sandwich, which must hold even where the model's mean is wrong."""
        return self.inverse if self.observed is None else self.observed

    @property
    def rank(self) -> int:
        """The number of parameters fitted, absorbed ones included."""
        absorber = self.design.absorber
        absorbed = 0 if absorber is None else absorber.rank - 1
        return int(self.inverse.kept.sum()) + absorbed

    @property
    def confounded(self) -> Flags:
        """The cells whose level cannot be told apart from the absorbed effects."""
        basis = self.design.basis
        if self.effects is None or not self.inverse.null.size:
            return np.zeros(basis.cells, dtype=bool)
        moves = np.einsum("qk,kqz->kz", basis.at_centers(), self.inverse.null[basis.columns])
        return (np.abs(moves) > 1e-5).any(axis=1) & (self.design.moments.count > 0)

    @property
    def is_plain_means(self) -> bool:
        """Whether this is unweighted cell means, whose sums over rows the moments already hold."""
        design = self.design
        return design.is_cell_means and not design.data.is_weighted and self.loss.is_quadratic

    @cached_property
    def bread(self) -> Blocks:
        """The entries of the inverse that leverages need."""
        return self.inverse.blocks()

    @serial_blas
    def refit(self, basis: Basis) -> "Fit":
        """Fit other functions of x on the same cells."""
        return self.loss.fit(replace(self.design, term_basis=basis))

    def partialling(self, clusters: Integers | None = None) -> Partialling | None:
        """Return what takes any absorbed effects out of scores, which may be these clusters'."""
        projection = self.robust_inverse.projection
        return None if projection is None else projection.partialling(clusters)

    def linear(self, chunk: Chunk) -> Floats:
        """Return the linear predictor."""
        return self._with_effects(chunk, chunk.rows.times(self.coefficients))

    def adjustment(self, chunk: Chunk) -> Floats:
        """Return the part of the linear predictor that is not the curve's."""
        return self._with_effects(chunk, chunk.rows.controls_times(self.coefficients))

    def _with_effects(self, chunk: Chunk, linear: Floats) -> Floats:
        if self.effects is not None and chunk.levels is not None:
            effects_at(self.effects, chunk.levels, linear)
        return linear

    def fitted(self, chunk: Chunk) -> Floats:
        """Return the fitted values on the scale of y."""
        fitted = self.loss.response(self.linear(chunk))
        return fitted if chunk.exposure is None else fitted * chunk.exposure

    def derivatives(self, chunk: Chunk) -> tuple[Floats, Floats]:
        """Return each row's weighted score, and its weight in the bread."""
        return self.loss.derivatives(chunk, self.linear(chunk))

    def deviances(self) -> tuple[float, float]:
        """Return the weighted loss of the fit, and of the model with one cell."""
        loss, moments = self.loss, self.design.moments
        if self.is_plain_means:
            within = float(moments.squares[-1].sum())
            between = float(moments.weight @ (moments.mean[-1] - self.design.mean_y) ** 2)
            return within, within + between
        null: Any = loss.null_fit(self.design)

        def totals(chunk: Chunk) -> tuple[float, ...]:
            fits = self.fitted(chunk), null[chunk.where] if np.ndim(null) else null
            return tuple(float((chunk.weights * loss.deviance(chunk.y, f)).sum()) for f in fits)

        left, overall = self.design.total(totals)
        return left, overall

    def curvature(self, chunk: Chunk) -> Floats:
        """Return each row's weight in the bread."""
        return chunk.weights if self.loss.is_quadratic else self.derivatives(chunk)[1]

    def leverage(self, chunk: Chunk, curvature: Floats) -> Floats:
        """Return the diagonal of the hat matrix, given the rows' weights in the bread."""
        leverage = chunk.rows.quadratic(self.bread)
        leverage *= chunk.each(curvature)
        return leverage


def level_start(design: Design, levels: Floats, overall: float) -> Floats:
    """Return coefficients that give each cell its own level, or a spline the overall one."""
    basis = design.basis
    own = overall if basis.is_spline else np.repeat(levels, basis.terms)
    return np.append(basis.constant * own, np.zeros(len(design.controls)))


def newton_system(design: Design, loss: Loss, coefficients: Floats) -> tuple[Blocks, Floats]:
    """Return the loss's curvature and the sum of the scores, at these coefficients."""

    def system(chunk: Chunk) -> tuple[Blocks, Floats]:
        score, curvature = loss.derivatives(chunk, chunk.rows.times(coefficients))
        return chunk.rows.gram(curvature), chunk.rows.project(score)

    gram, score = design.total(system)
    return gram, score
