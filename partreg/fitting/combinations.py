"""The table of which options combine. Refusals, their tests and the manual's list come from it.

A loss adds what it is in ``Loss.options``, and a rule adds rows in ``Traits.restrictions``.
"""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.inference.error_types import covariance_name
from partreg.core.solvers.base import Loss
from partreg.core.support.restriction import Restriction

DASK, TWO_WAY = "a Dask DataFrame", "two ways of cluster="
_MEAN = "least squares | family="
_CLUSTERED = "cov_type='CR0' | cov_type='CR1' | cov_type='CR2'"
_LEVERAGED = "cov_type='HC2' | cov_type='HC3' | cov_type='CR2'"
_NOT_CLUSTERED = (
    "cov_type='nonrobust' | cov_type='HC0' | cov_type='HC1' | cov_type='HC2' | cov_type='HC3' | "
    "cov_type='density' | cov_type='HAC'"
)
_needs = partial(Restriction, needs=True)

ON_DASK = Restriction(
    "absorb= | family= | quantile= | exposure= | treatment= | by= | time= | maxlags= | trials= | "
    "strata= | within= | reference= | cov_type='HAC' | at='median' | missing='keep'",
    DASK,
    "{option} is not supported on a Dask DataFrame. Call .compute() on the columns that the model "
    "uses, if they fit in memory",
)
RESTRICTIONS = (
    ON_DASK,
    Restriction("family=", "quantile=", "give family= or quantile=, not both"),
    _needs("exposure=", "family=", "exposure needs a count family, such as family='poisson'"),
    _needs(
        "absorb=",
        _MEAN,
        "absorb= does not work with quantile= or a loss of your own. Pass "
        "the effects as controls='C(name)'",
    ),
    Restriction(
        "a number for truncate=",
        "family=",
        "a number for truncate does not apply to family=, whose link bounds the fit",
    ),
    _needs(
        "treatment=",
        "least squares",
        "treatment= works with least squares, which for a 0/1 response gives the effect on its "
        "probability. Leave family= and quantile= out",
    ),
    _needs(
        "trials=",
        "a binomial family",
        "successes out of trials need a binomial family, such as family='logit'",
    ),
    _needs("at=", "controls=", "at needs controls="),
    _needs("shared_cells=", "by=", "shared_cells needs by="),
    _needs("within=", _MEAN, "within= averages means, so it cannot go with quantile="),
    Restriction("within=", "degree=", "within= averages means, so it cannot go with degree="),
    Restriction(
        "within=",
        "missing='keep'",
        "within= has no cell for a missing predictor. Leave missing='keep' out",
    ),
    Restriction(
        f"{_NOT_CLUSTERED} | {_CLUSTERED}",
        "strata=",
        "{option} would ignore strata=. Leave cov_type out",
    ),
    _needs("cov_type='stratified'", "strata="),
    Restriction(
        _NOT_CLUSTERED, "cluster=", "{option} would ignore cluster=. Use 'CR0', 'CR1' or 'CR2'"
    ),
    _needs(_CLUSTERED, "cluster="),
    _needs("maxlags= | time=", "cov_type='HAC'", "maxlags and time need cov_type='HAC'"),
    Restriction(
        "cov_type='HAC'",
        "freq_weights= without time=",
        "cov_type='HAC' with freq_weights needs time=, as a row that stands for several has no one "
        "place in the order",
    ),
    Restriction(
        "cov_type='CR2'", TWO_WAY, "cov_type='CR2' is not defined for two-way clusters. Use 'CR1'"
    ),
    Restriction(
        _LEVERAGED,
        "absorb=",
        "{option} needs leverages, which absorb= does not give. Use 'HC1' or 'CR1', or move the "
        "effects to controls=",
    ),
    Restriction(
        f"cov_type='nonrobust' | {_LEVERAGED}",
        "quantile=",
        "{option} is not defined for quantile=. Leave cov_type out",
    ),
    Restriction(
        "cov_type='nonrobust'",
        "weights= under a family with a fixed dispersion",
        "cov_type='nonrobust' would take the weights for numbers of trials or rows, but only their "
        "ratios are used. Pass such numbers as trials= or freq_weights=. Otherwise leave cov_type "
        "out, or estimate the dispersion with family='quasibinomial' or 'quasipoisson'",
    ),
    _needs("cov_type='density'", "quantile="),
)
# The values other than None that leave an option unused.
_DEFAULTS = {"degree": 0, "truncate": "range", "empty": "nearest", "at": "mean", "shared_cells": 0}


def in_use(options: Mapping[str, Any], loss: Loss | None = None) -> set[str]:
    """Return the table's names for the options of a model."""
    used = set() if loss is None else set(loss.options)
    for name, value in options.items():
        is_plain = isinstance(value, str | Real | np.bool_)
        if value is None or isinstance(value, Loss) or (is_plain and value == _DEFAULTS.get(name)):
            continue
        used.add(f"{name}=")
        if isinstance(value, str):
            used.add(f"{name}='{covariance_name(value) if name == 'cov_type' else value}'")
        elif is_plain:
            used.add(f"a number for {name}=")
    if "weights=" in used and loss is not None and loss.known_dispersion:
        used.add("weights= under a family with a fixed dispersion")
    return used


def errors_in_use(rows: Sample) -> set[str]:
    """Return the table's names for what the rows say of their dependence."""
    ways = 0 if rows.clusters is None else len(rows.clusters)
    found = {
        "cluster=": ways,
        TWO_WAY: ways > 1,
        "strata=": rows.strata is not None,
        "time=": rows.periods is not None,
        "freq_weights= without time=": rows.counts is not None and rows.periods is None,
    }
    return {name for name, holds in found.items() if holds}
