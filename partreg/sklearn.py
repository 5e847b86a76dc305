"""scikit-learn estimators: a regressor, and a transformer that gives each row's cell."""

import copy
from dataclasses import fields, is_dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import (
    _check_feature_names_in,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from partreg.data.tables import Table, is_frame, named_columns
from partreg.model import PartitionRegression
from partreg.results.results import PartitionResults
from partreg.rules.base import Rule
from partreg.support.arrays import Floats, Integers

_PREFIX = "partition__"


def _using_all_rows(rule: Rule) -> Rule:
    """Return the rule without its honest split, which buys intervals with half of the rows."""
    if rule.follows_y:
        rule = copy.copy(rule)
        object.__setattr__(rule, "honest", False)
    return rule


class _PartitionEstimator(BaseEstimator):
    """What the regressor and the transformer share: options, input checks and the fit."""

    partition: Rule | None

    def _rule_options(self) -> dict[str, Any]:
        rule = self.partition
        return {f.name: getattr(rule, f.name) for f in fields(rule)} if is_dataclass(rule) else {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and if ``deep`` the rule's too, as in ``partition__cells``."""
        nested = self._rule_options() if deep and isinstance(self.partition, Rule) else {}
        return super().get_params(deep) | {_PREFIX + name: v for name, v in nested.items()}

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A rule is immutable, so ``partition__cells`` and the like replace it."""
        nested = [name for name in params if name.startswith(_PREFIX)]
        changes = {name.removeprefix(_PREFIX): params.pop(name) for name in nested}
        super().set_params(**params)
        if unknown := [name for name in changes if name not in self._rule_options()]:
            raise ValueError(
                f"partition={self.partition} has no option {unknown[0]!r}. Give a rule that has, "
                "such as EqualCount() for cells or Tree() for leaves"
            )
        if changes:
            self.partition = replace(self.partition, **changes)  # type: ignore[type-var]
        return self

    def _columns(self, X: Any, *, reset: bool) -> dict[str, Any]:
        """Check predictors as scikit-learn does, but leave a frame's dates and levels alone."""
        if issparse(X) or not is_frame(X):
            X = validate_data(self, X, reset=reset, dtype=np.float64)
        else:
            # scikit-learn does not find the names of every kind of frame.
            X = X if isinstance(X, pd.DataFrame) else pd.DataFrame(dict(Table(X)), copy=False)
            validate_data(self, X, reset=reset, skip_check_array=True)
        columns = named_columns(X, "x").values()
        names = getattr(self, "feature_names_in_", [f"x{i + 1}" for i in range(len(columns))])
        named = dict(zip(names, columns, strict=True))
        for name, column in named.items():
            if pd.isna(column).any():
                raise ValueError(f"Input X contains NaN in {name!r}. Drop or impute those rows")
        return named

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Choose the cells and fit in them, both on all the rows.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)
            A frame may hold dates and categories.
        y : array_like, shape (n,)
        weights : array_like, shape (n,), optional
            Relative weights, whose scale does not matter. They are not ``sample_weight``, which
            in scikit-learn must act as repeated rows and so would change the number of cells.

        Returns
        -------
        self
        """
        y = column_or_1d(y, dtype=np.float64, warn=True)
        # scikit-learn matches rows by position, whatever their index.
        columns = pd.DataFrame(self._columns(X, reset=True), copy=False).reset_index(drop=True)
        weights = None if weights is None else np.asarray(weights)
        options = self.get_params(deep=False)
        model = PartitionRegression(y, columns, weights=weights, missing="raise", **options)
        self.results_ = cast(PartitionResults, model.with_rule(_using_all_rows(model.rule)).fit())
        self.partition_ = self.results_.partition
        return self

    def apply(self, X: Any) -> Integers:
        """Return the cell of each row.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)

        Returns
        -------
        ndarray of int, shape (n,)
        """
        check_is_fitted(self)
        return np.array(self.results_.apply(self._columns(X, reset=False)))


class PartitionRegressor(RegressorMixin, _PartitionEstimator):
    """Regression on a partition, as a scikit-learn estimator.

    Every row both chooses the cells and estimates them, whatever a rule's ``honest`` says.

    Parameters
    ----------
    partition : Rule, optional
        Its options can be searched over, as ``partition__cells`` or ``partition__leaves``.
    degree, smoothness, truncate, empty, family, quantile, seed
        As for ``PartitionRegression``.

    Attributes
    ----------
    results_ : PartitionResults
        Without standard errors if the rule follows y.
    partition_ : Partition
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    """

    def __init__(
        self,
        partition: Rule | None = None,
        *,
        degree: int = 0,
        smoothness: int = 0,
        truncate: str | float | None = "range",
        empty: str = "nearest",
        family: Any = None,
        quantile: float | None = None,
        seed: int = 0,
    ) -> None:
        self.partition, self.degree, self.smoothness = partition, degree, smoothness
        self.truncate, self.empty, self.seed = truncate, empty, seed
        self.family, self.quantile = family, quantile

    def predict(self, X: Any) -> Floats:
        """Return the estimate at each row.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)

        Returns
        -------
        ndarray, shape (n,)
        """
        check_is_fitted(self)
        return np.array(self.results_.predict(self._columns(X, reset=False)))


class PartitionTransformer(TransformerMixin, _PartitionEstimator):
    """Replace the predictors with one column, ``cell``, of cell numbers.

    ``fit`` needs y, from which a rule may choose its size or its splits.

    Parameters
    ----------
    partition : Rule, optional
    seed : int, default 0

    Attributes
    ----------
    results_, partition_, n_features_in_, feature_names_in_
        As for ``PartitionRegressor``.
    """

    def __init__(self, partition: Rule | None = None, *, seed: int = 0) -> None:
        self.partition, self.seed = partition, seed

    def transform(self, X: Any) -> Integers:
        """Return the cell of each row.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)

        Returns
        -------
        ndarray of int, shape (n, 1)
        """
        return self.apply(X)[:, np.newaxis]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the name of the one output column."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features)
        return np.array(["cell"], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags
