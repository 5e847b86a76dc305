"""Every row of the table of options is enforced, and the manual shows the table."""

import re

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import partreg as pr
from partreg.fitting.combinations import DASK, RESTRICTIONS, TWO_WAY
from validation import combinations

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.integers(1, 4, (200, 3)), columns=[*"ghw"])
DATA = DATA.assign(x=RNG.random(200), y=RNG.integers(0, 2, 200), listed=True)
GIVEN = {
    **{f"{name}=": {name: "g"} for name in ("absorb", "by", "time", "strata", "cluster")},
    **{f"{name}=": {name: "w"} for name in ("controls", "treatment", "exposure", "trials")},
    "family=": {"family": "poisson"},
    "quantile=": {"quantile": 0.5},
    "maxlags=": {"maxlags": 1},
    "degree=": {"degree": 1},
    "at=": {"at": "zero"},
    "shared_cells=": {"shared_cells": True},
    "truncate=": {"truncate": "cell"},
    "empty=": {"empty": "nan"},
    "correction=": {"correction": "cells"},
    "cov_type=": {"cov_type": "HC1"},
    "within=": {"partition": pr.EqualCount(2, within="g")},
    "reference=": {"partition": pr.EqualCount(2, reference="listed")},
    "partition=": {"partition": pr.Forest(2)},
    "a number for truncate=": {"truncate": 1.0},
    "freq_weights= without time=": {"freq_weights": "w"},
    "weights= under a family with a fixed dispersion": {"weights": "w", "family": "poisson"},
    "a family= other than binomial or Poisson": {"family": sm.families.Tweedie()},
    TWO_WAY: {"cluster": ["g", "h"]},
    DASK: {"data": dask.dataframe.from_pandas(DATA, 2)},
}
# What breaks a restriction that the defaults would meet.
UNMET = {"least squares": "quantile=", "least squares | family=": "quantile="}
CASES = [
    (row, option, other)
    for row in (*RESTRICTIONS, *pr.Forest().traits().restrictions)
    for option in row.options.split(" | ")
    for other in ([UNMET.get(row.others)] if row.needs else row.others.split(" | "))
    if option != "a loss of your own"
]


def options_for(name):
    if name is None or name in GIVEN:
        return GIVEN.get(name, {})
    option, value = name.split("=")
    return {option: value.strip("'")}


@pytest.mark.parametrize(("row", "option", "other"), CASES, ids=[f"{a} {b}" for _, a, b in CASES])
def test_each_restriction_is_refused_in_its_own_words(row, option, other):
    options = {"data": DATA} | options_for(option) | options_for(other)
    if option == "cov_type='CR2'" and not row.needs:
        options = {"cluster": "h"} | options
    with pytest.raises(ValueError, match=re.escape(row.broken_by({option, other}))):
        pr.fit("y ~ x", **options)
    assert row.broken_by({option, other})


def test_the_manual_shows_the_table():
    assert combinations.PAGE.read_text() == combinations.page(), "run python dev.py limits"
    assert "| `shared_cells=` | needs | `by=` |" in combinations.page()
