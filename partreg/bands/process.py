"""Many estimates from one curve taken together, and the supremum of their studentised errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri, stdtr

from partreg.core.inference.estimate import Estimate, t_quantile
from partreg.core.solvers.matrices import covariance_root
from partreg.core.solvers.rows import Rows, entry_matrix
from partreg.core.support.arrays import Floats
from partreg.core.support.parallel import in_pieces, run_all, serial_blas

DRAWS = 2000
# A band allows this many standard errors for the bias that its correction leaves.
_LEFTOVER_BIAS = 0.05
# Beyond this many coefficients cells are simulated independently, which by Sidak's inequality
# can only widen a band, and is exact for separate cells with independent rows.
_MAX_CORRELATED = 1500
# The relative error of a fitted curve. Without noise in y, standard errors are smaller still.
_ROUNDING = 3e-14


def _root(estimate: Estimate) -> Any:
    """Return a square root of the covariance of all the cells' coefficients, cell by cell."""
    basis = estimate.curve.basis
    if basis.size <= _MAX_CORRELATED:
        covariance = estimate.uncertainty.covariance.dense(np.arange(basis.size))
        return covariance_root(covariance)[basis.columns.ravel()]
    places = np.arange(basis.cells + 1)
    return sparse.bsr_array((covariance_root(estimate.blocks.within), places[:-1], places)).tocsr()


def _variances(contrast: sparse.csr_array, root: Any) -> Floats:
    pieces = in_pieces(contrast.shape[0], 1 if sparse.issparse(root) else root.shape[1])
    return np.concatenate([[], *(((contrast[piece] @ root) ** 2).sum(axis=1) for piece in pieces)])


@dataclass(frozen=True, eq=False)
class Process:
    """r estimates whose errors are ``(contrast @ root - trend @ trend_root) @ z``, z normal.

    Attributes
    ----------
    estimate, se, freedom : ndarray, shape (r,)
        ``se`` is NaN where the data cannot give one, and those estimates are ignored.
    contrast : sparse matrix
    root : matrix
    rounding : float
        A departure from 0 of this size is no evidence against a null.
    trend, trend_root : ndarray, optional
        A low-rank part that has been projected out.
    """

    estimate: Floats
    se: Floats
    freedom: Floats
    contrast: sparse.csr_array
    root: Any
    rounding: float
    trend: Floats | None = None
    trend_root: Floats | None = None

    @classmethod
    @serial_blas
    def of(cls, estimate: Estimate, rows: Rows) -> "Process":
        """Return the process of the given rows of a curve."""
        basis = estimate.curve.basis
        index = rows.cell * basis.terms + np.arange(basis.terms, dtype=np.int32)[:, np.newaxis]
        contrast = entry_matrix(index, rows.local, basis.columns.size)
        (se, freedom), root = estimate.at(rows), _root(estimate)
        # A two-way covariance can have negative eigenvalues, which the root takes as 0.
        se = np.maximum(se, np.sqrt(_variances(contrast, root)))
        values = rows.times(estimate.curve.coefficients)
        rounding = _ROUNDING * float(np.abs(values[np.isfinite(se)]).max(initial=0.0))
        return cls(values, se, freedom, contrast, root, rounding)

    @classmethod
    def joined(cls, parts: Sequence["Process"], root: Floats | None = None) -> "Process":
        """Join processes, given a root for all their coefficients unless they are independent."""
        vectors = zip(*((part.estimate, part.se, part.freedom) for part in parts), strict=True)
        estimate, se, freedom = map(np.concatenate, vectors)
        contrast = sparse.block_diag([part.contrast for part in parts], format="csr")
        if root is None:
            root = sparse.block_diag([sparse.csr_array(part.root) for part in parts], format="csr")
        return cls(estimate, se, freedom, contrast, root, max(part.rounding for part in parts))

    @cached_property
    def usable(self) -> Any:
        """The positions of the estimates that have a standard error."""
        return np.flatnonzero(np.isfinite(self.se))

    def combine(self, points: Any, factors: Floats) -> "Process":
        """Return the process of the sums ``factors[:, i] @ estimate[points[:, i]]``."""
        contrast = entry_matrix(points, factors, len(self.se)) @ self.contrast
        variance = _variances(contrast, self.root)
        parts = (factors * self.se[points]) ** 2
        # Points on one polynomial piece can cancel exactly, and leave only rounding.
        se = np.sqrt(np.where(variance > 1e-12 * parts.sum(axis=0), variance, np.nan))
        shares = parts / parts.sum(axis=0)
        freedom = 1 / (shares / np.minimum(self.freedom[points], 1e15)).sum(axis=0)
        estimate = (factors * self.estimate[points]).sum(axis=0)
        return Process(estimate, se, freedom, contrast, self.root, self.rounding)

    @serial_blas
    def without(self, columns: Floats) -> "Process":
        """Return the residuals from a regression on columns, weighted by precision."""
        precision = np.nan_to_num(1 / self.se)
        projection = np.linalg.pinv(columns * precision[:, np.newaxis]) * precision
        trend_root = (projection @ self.contrast) @ self.root
        shared = self.contrast @ (self.root @ trend_root.T)
        variance = self.se**2 + (
            (columns @ (trend_root @ trend_root.T) - 2 * shared) * columns
        ).sum(1)
        se = np.sqrt(np.where(variance > 1e-9 * self.se**2, variance, np.nan))
        estimate = self.estimate - columns @ (projection @ self.estimate)
        return replace(self, estimate=estimate, se=se, trend=columns, trend_root=trend_root)

    @serial_blas
    def suprema(self, seed: int, *, two_sided: bool = True) -> Floats:
        """Simulate the largest studentised error."""
        if not len(self.usable):
            raise ValueError(
                "no point of the curve has a standard error: y does not vary about the fit, or the "
                "cells have too few rows or clusters"
            )
        usable = self.usable
        scale = 1 / self.se[usable, np.newaxis]
        contrast = self.contrast[usable].multiply(scale).tocsr()

        def simulate(piece: slice) -> Floats:
            generator = np.random.default_rng([seed, 5, piece.start])
            draws = generator.standard_normal((self.root.shape[1], piece.stop - piece.start))
            errors = contrast @ (self.root @ draws)
            if self.trend is not None and self.trend_root is not None:
                errors -= (self.trend[usable] * scale) @ (self.trend_root @ draws)
            # Errors are symmetric, so each draw's least value is another draw's greatest.
            sides = errors.max(axis=0), -errors.min(axis=0)
            return np.maximum(*sides) if two_sided else np.concatenate(sides)

        pieces = in_pieces(DRAWS, max(len(usable), *self.root.shape) * 4)
        return np.concatenate(run_all(simulate, pieces))

    def critical(self, alpha: float, seed: int) -> Floats:
        """Return how many standard errors hold all the estimates at once, each on its t scale."""
        if alpha * DRAWS < 5:
            raise ValueError(f"alpha must be at least {5 / DRAWS} for a simulated band")
        critical = max(float(np.quantile(self.suprema(seed), 1 - alpha)), ndtri(1 - alpha / 2))
        return t_quantile(self.freedom, ndtr(critical)) + _LEFTOVER_BIAS

    def test(self, seed: int, *, two_sided: bool = True) -> tuple[float, float]:
        """Test that all the estimands are 0, or at most 0. Return the statistic and p-value."""
        suprema = self.suprema(seed, two_sided=two_sided)
        t = (self.estimate / self.se * (np.abs(self.estimate) > self.rounding))[self.usable]
        tail = stdtr(np.minimum(self.freedom[self.usable], 1e15), -np.abs(t))
        normal = -ndtri(np.maximum(tail, 1e-300))
        statistic = float((normal if two_sided else normal * np.sign(t)).max())
        return statistic, float((1 + (suprema >= statistic).sum()) / (1 + len(suprema)))
