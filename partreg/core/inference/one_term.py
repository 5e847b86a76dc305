"""One term of a fit on its own: its curve and uncertainty, as if nothing else had been fitted."""

from dataclasses import replace

import numpy as np

from partreg.core.inference.covariance import Uncertainty
from partreg.core.inference.freedom import Freedom
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Design
from partreg.core.solvers.matrices import Symmetric
from partreg.core.support.arrays import Flags, Floats, Integers


def columns_of(design: Design, term: int) -> Integers:
    """Return the places of a term's coefficients, and then of the controls'."""
    return np.append(design.coefficients_of(term), np.arange(design.basis.size, design.size))


def null_of(fit: Fit, term: int) -> Floats:
    """Return the directions in which the data leave one term's curve free."""
    design, basis = fit.design, fit.design.term_basis
    null = fit.inverse.null[columns_of(design, term)]
    if not basis.is_spline:
        # Where the treatment is constant it has no effect, and unless it is 0, no baseline.
        free = ~fit.inverse.kept[design.basis.columns[:, basis.terms]] & (design.moments.count > 0)
        free &= True if term else design.arms[1] > 0
        null = np.column_stack([null, np.pad(free.repeat(basis.terms), (0, len(design.controls)))])
    return null[:, (np.abs(null) > 1e-7).any(axis=0)]


def uncertainty_of(fit: Fit, whole: Uncertainty, term: int) -> Uncertainty:
    """Return the part of a fit's uncertainty that concerns one term and the controls."""
    design, basis, kept = fit.design, fit.design.term_basis, columns_of(fit.design, term)
    found, freedom, supported = whole.covariance, whole.freedom, whole.supported
    covariance = Symmetric(found.local[kept][:, kept], found.left[kept], found.right[kept])
    own = np.asarray(design.basis.owner) == term % design.n_terms
    if not basis.is_spline:
        # What is known of an effect is limited by the smaller arm.
        rows = design.smaller_arm if term else design.arms[0]
        rank = fit.inverse.kept[design.basis.columns[:, own]].sum(axis=1)
        supported = supported & (rows > rank * (freedom.sums is not None))
        if freedom.spare is not None:
            freedom = replace(freedom, spare=np.minimum(freedom.spare, 1 - rank / rows.clip(1)))
    if freedom.sums is not None:
        freedom = _freedom_of(freedom, design, term, own)
    return Uncertainty(covariance, freedom, supported)


def _freedom_of(freedom: Freedom, design: Design, term: int, own: Flags) -> Freedom:
    assert freedom.sums is not None
    if freedom.leverage is None:
        pairs = np.append(True, np.outer(own, own)[np.tril_indices(len(own))])
        return replace(freedom, sums=freedom.sums[:, pairs][:, :, pairs])
    basis, leverage = design.term_basis, freedom.leverage[:, own][:, :, own]
    level = basis.at_centers()
    variance = np.einsum("ak,kab,bk->k", level, leverage, level).clip(1e-300)
    # These sums count every row alike, but a difference has about twice the smaller arm's.
    share = np.minimum(2 * design.smaller_arm / design.moments.count.clip(1), 1)
    sums = freedom.sums * share[:, np.newaxis, np.newaxis]
    constant = basis.constant[basis.columns[0]]
    return Freedom(freedom.most, sums, freedom.spare, leverage / variance[:, None, None], constant)
