"""Likelihoods and deviances by R's conventions, where those differ from statsmodels'."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.solvers.controls import Controls
from partreg.core.solvers.design import Design
from partreg.core.solvers.glm_rows import GlmRows
from partreg.fitting.likelihood import likelihood
from r_bridge.fits import each_group, find, single
from r_bridge.linear import require_errors


def _log_likelihood(results: Any) -> float:
    """Return it as glm() does, with the mean deviance for the dispersion."""
    llf, fitted = results.llf, results._estimation.fitted
    record, family = fitted.provenance, None if np.isnan(llf) else fitted.loss.distribution
    if family == "Binomial" and record.weights and not record.trials:
        rows = GlmRows.of(results._estimation.fit)
        return replace(rows, trials=rows.weights, weights=rows.trials).log_likelihood(1.0)
    if family not in ("Gaussian", "Gamma", "InverseGaussian"):
        return llf
    rows = GlmRows.of(results._estimation.fit)
    if family != "Gaussian":
        # For these two, glm() takes weights as counts.
        rows = replace(rows, copies=rows.copies * rows.weights, weights=np.ones(len(rows.y)))
    return rows.log_likelihood(results.deviance / rows.copies.sum())


def log_likelihood(handle: dict[str, Any]) -> dict[str, float]:
    """Return the total over any groups, and its parameters, among which R counts a dispersion."""
    groups = each_group(find(**handle))
    loss = groups[0]._estimation.fitted.loss
    spread = not (loss.known_dispersion or loss.kink is not None)
    count = sum(results.df_model + 1 + spread for results in groups)
    return {"value": sum(map(_log_likelihood, groups)), "df": count}


def deviance(handle: dict[str, Any]) -> float:
    """Return the total over any groups."""
    return sum(results.deviance for results in each_group(find(**handle)))


def sigma(handle: dict[str, Any]) -> float:
    """Return the root of the dispersion."""
    results = single(handle, "sigma()")
    if results._estimation.fitted.loss.kink is not None:
        raise ValueError("a quantile fit has no residual variance")
    return results.scale**0.5


def tested(handle: dict[str, Any]) -> dict[str, Any]:
    """Return what a test between models must know of one, unless it cannot be tested."""
    require_errors(fitted := each_group(find(**handle))[0]._estimation.fitted)
    loss, basis = fitted.loss, fitted.curve.basis
    return {
        "quantile": loss.kink is not None,
        "link": loss.has_link,
        "known_dispersion": loss.known_dispersion,
        "method": loss.name,
        "halves": str(fitted.settings.seed) if fitted.provenance.choosing else None,
        "spline": np.append(basis.center, basis.pieces) if basis.is_spline else None,
    }


def _growing(whole: Design, variables: dict[str, str], treatment: str) -> list[tuple[str, Design]]:
    """Return the designs from a constant to the whole, each named for what it adds."""
    basis, terms = whole.term_basis, whole.controls.terms
    # A spline of one function is the same constant in every cell.
    one = replace(
        basis,
        exponents=basis.exponents[:1],
        columns=np.zeros((basis.cells, 1), np.int32),
        pieces=np.ones((basis.cells, 1, 1)),
    )
    bare = whole.data.mapped(lambda rows: replace(rows, controls=None))
    cells = replace(whole, data=bare, n_terms=1, controls=Controls.none())
    constant = replace(cells, term_basis=one)
    steps = [("NULL", replace(constant, absorber=None))]
    steps += [("(absorbed)", constant)] * (whole.absorber is not None) + [("(cells)", cells)]
    # R's poly(age, 2) is one term, though it is two columns here.
    names = [variables.get(variable.name, variable.name) for variable in terms.variables]
    ends = {":".join(names[v] for v in term): end for end, term in enumerate(terms.products, 1)}
    for name, end in ends.items():
        controls = Controls.of(replace(terms, products=terms.products[:end]), whole.sample)
        steps.append((name, replace(cells, data=whole.data, controls=controls)))
    return steps + [(treatment, whole)] * bool(treatment)


def sequential(handle: dict[str, Any], variables: dict[str, str] | None) -> dict[str, Any]:
    """Return the deviance as the terms enter. ``variables`` names R's variable for a column."""
    results = single(handle, "anova() of one fit")
    scale, fitted = results.scale, results._estimation.fitted
    unit, treatment = likelihood(results._estimation).weight_unit, fitted.schema.treatment
    rows = []
    for name, design in _growing(
        results._estimation.fit.design, variables or {}, treatment.name if treatment else ""
    ):
        fit = fitted.loss.fit(design)
        rows.append((name, results.nobs - fit.rank, unit * fit.deviances()[0]))
    return {"steps": pd.DataFrame(rows, columns=["term", "df", "deviance"]), "scale": scale}
