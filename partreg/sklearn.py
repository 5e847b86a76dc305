"""scikit-learn estimators: a regressor, and a transformer that gives each row's cell."""

import copy
from dataclasses import fields, is_dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import (
    _check_feature_names_in,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from partreg.core.data.tables import Table, is_frame, named_columns
from partreg.core.data.variables import outcomes, read_variable
from partreg.core.partitions.base import Partition
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import one_of
from partreg.fitting.choosing import default_rule
from partreg.model import PartitionRegression
from partreg.results.results import PartitionResults
from partreg.rules.base import Rule

_PREFIX = "partition__"


def _using_all_rows(rule: Rule) -> Rule:
    """Return the rule without its honest split, which buys intervals with half of the rows."""
    if rule.follows_y:
        rule = copy.copy(rule)
        object.__setattr__(rule, "honest", False)
    return rule


def _refuse_missing(columns: Any) -> None:
    for name, column in columns.items():
        if pd.isna(column).any():
            raise ValueError(
                f"Input X contains NaN in {name!r}. With several predictors only Tree and "
                "OptimalTree take missing values, so use one of those, or drop or impute the rows"
            )


def _response(y: Any) -> Floats:
    return outcomes("y", pd.Series(column_or_1d(y, warn=True)).infer_objects())


def _weight_options(weights: Any, sample_weight: Any) -> dict[str, Any]:
    given = {"weights": weights, "freq_weights": sample_weight}
    options = {name: np.asarray(v, np.float64) for name, v in given.items() if v is not None}
    if np.any(options.get("freq_weights", 0) % 1):
        return {"weights": options["freq_weights"] * options.get("weights", 1.0)}
    return options


def _default_rule(columns: pd.DataFrame) -> Rule:
    """Return the rule that ``partreg.fit`` would take, or a tree if missing values call for one."""
    variables = tuple(read_variable(n, c, flags="category")[0] for n, c in columns.items())
    return default_rule(variables, keep_missing=bool(columns.isna().any(axis=None)))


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

    def _model_options(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def __sklearn_tags__(self) -> Tags:
        tags, rule = super().__sklearn_tags__(), self.partition
        traits = rule.traits() if isinstance(rule, Rule) else None
        tags.input_tags.allow_nan = traits is None or traits.single or traits.keeps_missing
        return tags

    def _columns(self, X: Any, *, reset: bool) -> dict[str, Any]:
        """Check predictors as scikit-learn does, but leave a frame's dates and levels alone."""
        if issparse(X) or not is_frame(X):
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        else:
            # scikit-learn does not find the names of every kind of frame.
            X = X if isinstance(X, pd.DataFrame) else pd.DataFrame(dict(Table(X)), copy=False)
            validate_data(self, X, reset=reset, skip_check_array=True)
        columns = named_columns(X, "x").values()
        names = getattr(self, "feature_names_in_", [f"x{i + 1}" for i in range(len(columns))])
        return dict(zip(names, columns, strict=True))

    def _new_columns(self, X: Any) -> dict[str, Any]:
        check_is_fitted(self)
        columns = self._columns(X, reset=False)
        if not (len(columns) == 1 or get_tags(self).input_tags.allow_nan):
            _refuse_missing(columns)
        return columns

    def fit(self, X: Any, y: Any, weights: Any = None, sample_weight: Any = None) -> Self:
        """Choose the cells and fit in them, both on all the rows.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)
            A frame may hold dates and categories. Missing values are kept, as by
            ``missing="keep"``, if there is one predictor or the rule is a tree.
        y : array_like, shape (n,)
        weights : array_like, shape (n,), optional
            Relative weights, whose scale does not matter.
        sample_weight : array_like, shape (n,), optional
            If they are whole numbers, each row stands for that many equal rows, as with
            ``freq_weights``. Others are relative weights.

        Returns
        -------
        self
        """
        y = _response(y)
        # scikit-learn matches rows by position, whatever their index.
        columns = pd.DataFrame(self._columns(X, reset=True), copy=False).reset_index(drop=True)
        sides = _weight_options(weights, sample_weight)
        if any(pd.isna(values).any() for values in (y, *sides.values())):
            raise ValueError("Input y or weights contains NaN. Drop those rows")
        options = self._model_options()
        rule = options.pop("partition") or _default_rule(columns)
        if columns.shape[1] > 1 and not (isinstance(rule, Rule) and rule.traits().keeps_missing):
            _refuse_missing(columns)
        model = PartitionRegression(y, columns, partition=rule, missing="keep", **options, **sides)
        self.results_ = cast(PartitionResults, model.with_rule(_using_all_rows(rule)).fit())
        return self

    @property
    def partition_(self) -> Partition:
        """The fitted partition. A forest has none."""
        return self.results_.partition

    def apply(self, X: Any) -> Integers:
        """Return the cell of each row.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)

        Returns
        -------
        ndarray of int, shape (n,)
        """
        columns = self._new_columns(X)
        return np.array(self.results_.apply(columns))


class PartitionRegressor(RegressorMixin, _PartitionEstimator):
    """Regression on a partition, as a scikit-learn estimator.

    Every row both chooses the cells and estimates them, whatever a tree's ``honest`` says.

    Parameters
    ----------
    partition : Rule, optional
        Its options can be searched over, as ``partition__cells`` or ``partition__leaves``.
    degree, smoothness, truncate, empty, family, quantile, seed
        As for ``PartitionRegression``.

    Attributes
    ----------
    results_ : PartitionResults or ForestResults
        Without standard errors if the rule follows y.
    partition_ : Partition
        A forest has none.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import partreg as pr
    >>> from partreg.sklearn import PartitionRegressor
    >>> X, y = [[1], [2], [3], [4]], [1, 3, 6, 8]
    >>> PartitionRegressor(pr.EqualCount(2)).fit(X, y).predict([[0], [5]])
    array([2., 7.])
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

    @property
    def feature_importances_(self) -> Floats:
        """For a forest, its results' ``importance()``, and for a tree, its splits' shares."""
        return self.results_._importance_shares()

    def predict(self, X: Any) -> Floats:
        """Return the estimate at each row.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)

        Returns
        -------
        ndarray, shape (n,)
        """
        columns = self._new_columns(X)
        return np.array(self.results_.predict(columns))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R-squared, as scikit-learn does. y may hold whatever ``fit`` takes."""
        return super().score(X, _response(y), sample_weight)


class PartitionTransformer(TransformerMixin, _PartitionEstimator):
    """Replace the predictors with one column: each row's cell, or its weight of evidence.

    ``fit`` needs y, from which a rule may choose its size or its splits.

    Parameters
    ----------
    partition : Rule, optional
    output : {"cell", "woe"}, default "cell"
        The column, and its name. "woe" is that of ``PartitionResults.scorecard``, for a y of 0 and
        1. It is 0 where ``fit`` saw no rows.
    family : statsmodels family or str, optional
        With "logit", a tree chooses its splits by deviance.
    seed : int, default 0

    Attributes
    ----------
    results_, partition_, n_features_in_, feature_names_in_
        As for ``PartitionRegressor``.
    woe_ : Series
        With ``output="woe"``, the value of each occupied cell.

    Examples
    --------
    >>> import partreg as pr
    >>> from partreg.sklearn import PartitionTransformer
    >>> X, y = [[1], [2], [3], [4]], [1, 3, 6, 8]
    >>> PartitionTransformer(pr.EqualCount(2)).fit_transform(X, y).ravel().tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        partition: Rule | None = None,
        *,
        output: str = "cell",
        family: Any = None,
        seed: int = 0,
    ) -> None:
        self.partition, self.output, self.family, self.seed = partition, output, family, seed

    def _model_options(self) -> dict[str, Any]:
        return {"partition": self.partition, "family": self.family, "seed": self.seed}

    def fit(self, X: Any, y: Any, weights: Any = None, sample_weight: Any = None) -> Self:
        """Choose the cells. The arguments are those of ``PartitionRegressor.fit``."""
        one_of("output", self.output, ("cell", "woe"))
        if isinstance(self.partition, Rule) and self.partition.traits().estimator is not None:
            raise TypeError(f"{self.partition} has no one set of cells to give. Use Tree")
        super().fit(X, y, weights, sample_weight)
        if self.output == "woe":
            self.woe_ = self.results_.scorecard()["woe"]
        return self

    def transform(self, X: Any) -> Any:
        """Return the cell of each row, or its weight of evidence.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)

        Returns
        -------
        ndarray, shape (n, 1)
        """
        found = self.apply(X)
        if self.output == "woe":
            found = np.array(self.woe_.reindex(found, fill_value=0.0))
        return found[:, np.newaxis]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the name of the one output column."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features)
        return np.array([self.output], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags
