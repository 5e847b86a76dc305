"""What R asks of a fit. Grouped fits answer with one table for all their groups."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

import partreg
from partreg.core.data.expression import count_rows
from partreg.core.data.variables import outcomes
from partreg.fitting.prediction import derivative_orders
from r_bridge import linear
from r_bridge.fits import each_group, find, single, stored_part

Handle = dict[str, Any]

_CELL_COLUMNS = ["rule", "n", "estimate", "se", "ci_lower", "ci_upper"]
_PARTITION_FIELDS = (
    *("n_cells", "edges", "width", "offset"),
    *("centers", "scale", "risk", "optimal", "depth", "gap"),
)


def read(owner: Any, name: str, options: dict[str, Any] | None = None) -> Any:
    """Return an attribute, or what a method returns."""
    found = getattr(owner, name)
    return found(**options or {}) if callable(found) else found


def flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table with its named index as columns, since R has no index."""
    named = [name for name in frame.index.names if name is not None]
    return frame.reset_index(named, allow_duplicates=True) if named else frame


def _stacked(fit: Any, table_of: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    if not isinstance(fit, partreg.GroupedResults):
        return flattened(table_of(fit))
    tables = [flattened(table_of(one)) for one in fit.values()]
    stacked = pd.concat(tables, ignore_index=True)
    groups = pd.Series(list(fit)).repeat([len(one) for one in tables]).reset_index(drop=True)
    stacked.insert(0, fit.by, groups, allow_duplicates=True)
    return stacked


def table(handle: Handle, name: str, **options: Any) -> pd.DataFrame:
    """Return one of the fit's tables."""
    return _stacked(find(**handle), lambda fit: pd.DataFrame(read(fit, name, options)))


def coefficients(handle: Handle, alpha: float) -> pd.DataFrame:
    """Return the coefficients with their tests and intervals, under broom's names."""

    def table_of(fit: Any) -> pd.DataFrame:
        columns = {"estimate": fit.params, "std.error": fit.bse, "statistic": fit.tvalues}
        columns |= {"p.value": fit.pvalues, "df": fit.df_params}
        limits = fit.conf_int(alpha).to_numpy().T
        return pd.DataFrame({**columns, "conf.low": limits[0], "conf.high": limits[1]})

    return pd.concat(map(table_of, each_group(find(**handle))))


def reading(handle: Handle) -> dict[str, Any]:
    """Return the names of a fit's variables and columns, and those that were logical in R."""
    fit = find(**handle)
    levels = {v.name: v.levels for one in each_group(fit) for v in one.variables}
    if isinstance(fit, partreg.GroupedResults):
        levels[fit.by] = tuple(fit)
    logical = [name for name, found in levels.items() if found and {*found} <= {"FALSE", "TRUE"}]
    schema = each_group(fit)[0]._fitted.schema
    columns = [*schema.predictors.columns, *schema.controls.columns, *schema.effects.columns]
    columns += [schema.within.name] if schema.within else []
    return {"names": list(dict.fromkeys([*levels, *columns])), "categories": logical}


def one_estimate(handle: Handle, name: str, alpha: float) -> pd.DataFrame:
    """Return a treatment's average effect or the cells' spread, in a row for each group."""
    return _stacked(find(**handle), lambda fit: getattr(fit, name)(alpha).to_frame().T)


def baseline(handle: Handle) -> dict[str, Any]:
    """Return what R stores of the curve without treatment."""
    return stored_part(single(handle, "$baseline").baseline)


def set_aside(handle: Handle) -> dict[Any, str]:
    """Return why each group that has no fit could not be fitted."""
    return dict(find(**handle).set_aside)


def covariance(handle: Handle) -> np.ndarray:
    """Return the covariance of the coefficients."""
    return single(handle, "vcov()").cov_params().to_numpy()


def _words(summary: Any) -> dict[str, Any]:
    return {"facts": dict(summary.facts), "notes": list(summary.notes)}


def report(handle: Handle, alpha: float) -> dict[str, Any]:
    """Return the facts and the notes of a summary."""
    return _words(find(**handle).summary(alpha))


def forest_measures(handle: Handle) -> dict[str, Any]:
    """Return a forest's error out of bag, and its settings."""
    fit = find(**handle)
    errors = {"r.squared": fit.rsquared, "rmse": fit.mse_resid**0.5}
    return errors | asdict(fit.settings) | {"nobs": fit.nobs}


def summary(handle: Handle, alpha: float) -> dict[str, Any]:
    """Return the parts of the summary, which R lays out."""
    fit = single(handle, "summary()")
    report = fit.summary(alpha)
    names = ("rsquared", "rsquared_adj", "df_model", "cov_type")
    named = {table.columns[0]: table.iloc[:, 0] for table in report.tables}
    return {
        **_words(report),
        "cells": None
        if "term" in named
        else flattened(report.tables[0].set_axis(_CELL_COLUMNS, axis=1)),
        "controls": len(named.get("control", [])),
        "slopes": fit.params.index.isin(named.get("slope", [])),
        **{name: getattr(fit, name) for name in names},
    }


def geometry(handle: Handle) -> dict[str, Any]:
    """Return the fields of the partition that mean the same in R."""
    partition = single(handle, "cell_geometry()").partition
    found = {name: getattr(partition, name, None) for name in _PARTITION_FIELDS}
    return {name: v for name, v in found.items() if v is not None and not callable(v)}


def conditions(handle: Handle, **options: Any) -> dict[str, Any]:
    """Return the readings of the conditions for consistency, and their report."""
    found = single(handle, "conditions()").conditions(**options)
    texts = {"family": found.family and str(found.family), "notes": np.array(found.notes)}
    return {**vars(found), **texts, "gamma": np.array(found.gamma), "report": repr(found)}


def curve_test(handle: Handle, name: str, **options: Any) -> Any:
    """Return a test on the whole curve."""
    return read(single(handle, f"{name}()"), name, options)


def tested_points(handle: Handle) -> pd.DataFrame:
    """Return the points at which ``test_model`` evaluates its function, for R to do so."""
    fit, columns = single(handle, "test_model()"), list[Any]()

    def record(*predictors: Any) -> float:
        columns.extend(predictors)
        return np.nan

    try:
        fit.test_model(record)
    except ValueError:
        if not columns:
            raise
    return pd.DataFrame({f"x{axis}": column for axis, column in enumerate(columns)})


def model_test(handle: Handle, values: Any) -> Any:
    """Return the test that the curve has these values at ``tested_points``."""
    return single(handle, "test_model()").test_model(lambda *_: values)


def linear_test(handle: Handle, matrix: np.ndarray, rhs: Any) -> dict[str, Any]:
    """Return the F test of linear restrictions on the coefficients."""
    test = single(handle, "test_linear()").wald_test((matrix, rhs))
    return {name: float(getattr(test, name)) for name in ("fvalue", "pvalue", "df_num", "df_denom")}


def between_groups(handle: Handle, name: str, groups: list[int], **options: Any) -> Any:
    """Compare groups, counted from 1."""
    fit = find(**handle)
    return getattr(fit, name)(*(list(fit)[group - 1] for group in groups), **options)


def _intervals(
    fit: Any, new: Any, deriv: Any, obs: bool, alpha: float, se: bool, link: bool
) -> np.ndarray:
    found = fit.get_prediction(new, deriv)
    limits = found.conf_int(obs, alpha)
    # A forest's error costs as much as its interval, and has no degrees of freedom.
    mean, absent = found.predicted_mean, np.full(len(limits), np.nan)
    error, freedom = found.se_mean if se else absent, getattr(found, "df", absent)
    if link and (loss := fit._estimation.fitted.loss).has_link:
        if obs or derivative_orders(fit._estimation.fitted, deriv) is not None:
            raise ValueError("on the link's scale, only the curve has intervals")
        mean, limits = linear.curve(fit, new, link), np.sort(loss.linear(limits))
        error = error / np.abs(loss.response(loss.linear(found.corrected_mean), 1))
    return np.column_stack([mean, limits, error, freedom])


def _values(fit: Any, name: str, new: pd.DataFrame | None, options: dict[str, Any]) -> Any:
    """Return a Series or frame whose index gives the rows that it is for."""
    if name == "intervals":
        rows = fit.predict().index if new is None else new.index
        return pd.DataFrame(_intervals(fit, new, **options), rows, copy=False)
    if name == "curve":
        return linear.curve(fit, new, **options)
    return read(fit, name, options if new is None else {**options, "new": new})


def _rows(index: pd.Index) -> Any:
    """Return rows counted from 1, or None if they are 1 to n. A fit from Python may have labels."""
    if index.equals(pd.RangeIndex(len(index))):
        return None
    return index.to_numpy() + 1 if index.dtype.kind == "i" else pd.Series(map(str, index))


def _with_unused(new: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Stand in for the columns that R did not send, since a fit looks among them for slips."""
    nothing = np.broadcast_to(False, len(new))
    return pd.DataFrame(dict.fromkeys(names, nothing) | dict(new.items()), new.index, copy=False)


def _in_own_groups(fit: Any, new: pd.DataFrame, values_of: Callable[[Any, Any], Any]) -> Any:
    """Read each row from its group's fit, with one warning for all the groups."""
    if fit.by not in new:
        raise ValueError(f"newdata has no column {fit.by!r}, which chooses each row's fit")
    groups = new[fit.by]
    if all(fit.by != variable.name for variable in each_group(fit)[0].variables):
        new = new.drop(columns=fit.by)
    with warnings.catch_warnings(record=True) as caught:
        found = pd.concat([values_of(one, new[groups.isin([g])]) for g, one in fit.items()])
    notes = dict.fromkeys(str(warning.message) for warning in caught)
    if len(unseen := groups[~groups.isin(list(fit))].dropna()):
        where = f"{fit.by} in {count_rows(len(unseen))}, such as {unseen.tolist()[0]!r}"
        notes[f"groups that have no fit are treated as missing: {where}"] = None
    if notes:
        warnings.warn("\n".join(notes), stacklevel=1)
    return found


def by_row(
    handle: Handle, name: str, new: pd.DataFrame | None, unused: Sequence[str] = (), **options: Any
) -> dict[str, Any]:
    """Return values for the rows of ``new`` or the training rows, and those rows' positions."""

    def values_of(fit: Any, rows: pd.DataFrame | None) -> Any:
        return _values(fit, name, None if rows is None else _with_unused(rows, unused), options)

    fit = find(**handle)
    if not isinstance(fit, partreg.GroupedResults):
        return _with_rows(values_of(fit, new))
    if new is None:
        return _with_rows(pd.concat([values_of(one, None) for one in fit.values()]))
    return _with_rows(_in_own_groups(fit, new, values_of))


def response_numbers(data: pd.DataFrame) -> np.ndarray:
    """Return the numbers that a fit reads in a frame's one column, such as 1 for "yes"."""
    ((name, column),) = data.items()
    return outcomes(str(name), column)


def _with_rows(found: Any) -> dict[str, Any]:
    values, rows = found.to_numpy(np.float64), found.index
    return {"values": values[:, np.newaxis] if values.ndim == 1 else values, "rows": _rows(rows)}


def linear_part(handle: Handle, name: str, asked: str) -> dict[str, Any]:
    """Return one of the tables of ``r_bridge.linear``, and its rows' positions."""
    return _with_rows(getattr(linear, name)(single(handle, asked)))
