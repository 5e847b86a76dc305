"""Tests that any rule should pass."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.data.variables import Variable
from partreg.model import fit
from partreg.rules.base import Rule
from partreg.rules.training import TrainingSet, UnsupportedError

_PREDICTORS = ("x", "x + z", "x + z + w", "kind", "x + kind")
_OPTIONS: tuple[dict[str, Any], ...] = (
    {"weights": "weight", "degree": 1},
    {"controls": "control", "cluster": "cluster"},
)
_ROWS, _NOISE_SAMPLES, _FEW_CELLS = 400, 20, 4


def check_rule(rule: Rule) -> None:
    """Test a rule on simulated data, with each kind of predictor that it does not refuse.

    The rule must run with weights, clusters, controls and ties, give the same cells twice, give
    every point a cell, describe each cell, and leave its arrays alone. What it declares must be
    true: ``follows_y``, an automatic size's limit, and if Dask is installed, ``from_sums``.

    Parameters
    ----------
    rule : Rule

    Raises
    ------
    AssertionError
        If the rule fails a test. Errors that the rule itself raises pass through.

    Examples
    --------
    >>> import partreg as pr
    >>> pr.check_rule(pr.KSpacing(50))  # silent if the rule passes
    """
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((_ROWS, 5)), columns=["x", "z", "w", "weight", "control"])
    rows["kind"], rows["cluster"] = rng.choice(list("abcd"), _ROWS), rng.integers(0, 40, _ROWS)
    rows["y"] = 3 + np.sin(6 * rows.x) + rows.z + rng.random(_ROWS) / 4
    accepted = []
    for predictors in _PREDICTORS:
        try:
            variables = fit(f"y ~ {predictors}", rows, partition=rule).model.variables
        except UnsupportedError:
            continue
        accepted.append(f"y ~ {predictors}")
        _check_fits(rule, accepted[-1], rows)
        _check_partition(rule, variables, rows)
    _require(rule, bool(accepted), f"refuses all of the predictors {_PREDICTORS}")
    if not rule.follows_y:
        _check_noise(rule, accepted[0], rows, rng)


def _require(rule: Rule, passed: Any, failure: str) -> None:
    if not passed:
        raise AssertionError(f"{rule} {failure}")


def _check_fits(rule: Rule, formula: str, rows: pd.DataFrame) -> None:
    for options, data in zip(_OPTIONS, (rows, rows.round({"x": 1, "z": 1})), strict=True):
        first, again = (fit(formula, data, partition=rule, **options) for _ in range(2))
        same = first.partition == again.partition
        _require(rule, same, "gives other cells with the same seed. Use training.generator()")
        first.summary()
        first.conditions()
        if rule.traits().from_sums and find_spec("dask"):
            import dask.dataframe as dd

            lazy = fit(formula, dd.from_pandas(data, npartitions=3), partition=rule, **options)
            same = lazy.apply(data).equals(first.apply(data))
            _require(rule, same, "declares from_sums, but its cells differ on Dask")


def _check_partition(rule: Rule, variables: tuple[Variable, ...], rows: pd.DataFrame) -> None:
    x, y = np.array([v.encode(rows[v.name]) for v in variables]), rows.y.to_numpy()
    training = TrainingSet(InMemory(Sample(y.copy(), x.copy())), variables)
    partition = rule.build(training)
    _require(rule, (training.x == x).all() and (training.y == y).all(), "changes its arrays")
    far = np.where([[variable.categorical] for variable in variables], x, 1e6 * (x - 0.5))
    cell = partition.assign(np.hstack([x, far]).T)
    _require(
        rule, 0 <= cell.min() <= cell.max() < partition.n_cells, "leaves points without a cell"
    )
    described = len(partition.describe(variables))
    _require(rule, described == partition.n_cells, "does not describe each cell once")
    if rule.traits().automatic:
        cell = rule.build(replace(training, most_cells=_FEW_CELLS)).assign(x.T)
        _require(rule, len(np.unique(cell)) <= _FEW_CELLS, "exceeds training.most_cells")


def _check_noise(rule: Rule, formula: str, rows: pd.DataFrame, rng: np.random.Generator) -> None:
    """Test that the cell means of pure noise differ no more than a chi-square allows."""
    squares, freedom = 0.0, 0
    for _ in range(_NOISE_SAMPLES):
        y = pd.Series(10 + rng.standard_normal(_ROWS))
        cells = y.groupby(fit(formula, rows.assign(y=y), partition=rule).apply())
        squares += ((cells.transform("mean") - y.mean()) ** 2).sum()
        freedom += cells.ngroups - 1
    # Choosing a size alone fits noise a little, which the factor of 2 allows for.
    fits_noise = freedom > 0 and chdtrc(freedom, squares / 2) < 1e-3
    _require(rule, not fits_noise, "places its cells to fit y, so it must set follows_y = True")
