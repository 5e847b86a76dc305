"""Where the controls are held when the curve is reported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.backends.base import Backend
from partreg.core.data.schema import Terms
from partreg.core.data.tables import Table, is_frame
from partreg.core.moments.distributions import weighted_quantile
from partreg.core.solvers.controls import Controls
from partreg.core.support.arrays import Floats
from partreg.core.support.checks import one_of


def read_at(at: Any) -> str | dict[str, Any]:
    """Return ``at`` as the name of a statistic, or as a value for some columns."""
    if isinstance(at, pd.Series):
        at = at.to_dict()
    if isinstance(at, str) or not is_frame(at):
        return one_of(
            "at", "zero" if np.isscalar(at) and at == 0 else at, ("mean", "median", "zero")
        )
    table = Table(at)
    if table.rows != 1:
        raise ValueError(f"at must give one value for each control, not {table.rows}")
    return {name: column.iloc[0] for name, column in table.items()}


def describe_at(at: str | Mapping[str, Any], controls: Controls, exposed: bool) -> str:
    """Return where the controls are held, in words."""
    if at == "zero":
        undefined = ", ".join(_variables_at_zero(controls.terms)[1])
        return "zero" + f", which for {undefined} means that the term is 0" * bool(undefined)
    each = " (weighted by exposure)" * exposed
    if isinstance(at, str):
        return f"their {at}{each}"
    values = ", ".join(f"{name} = {value}" for name, value in at.items())
    others = set(controls.terms.columns) - set(at)
    return values + f", and the others at their mean{each}" * bool(others)


def _variables_at_zero(terms: Terms) -> tuple[Floats, list[str]]:
    """Return each variable where its columns are 0, and name any that are undefined there."""
    values, undefined = np.zeros((len(terms.variables), 1)), []
    for number, expression in enumerate(terms.expressions):
        rows = [row for row, source in enumerate(terms.sources) if source == number]
        if expression.is_column or terms.variables[rows[0]].kind != "number":
            continue
        try:
            found = expression.evaluate(Table(dict.fromkeys(expression.columns, 0.0))).values()
            at_zero = np.array([column.to_numpy(np.float64, na_value=np.nan) for column in found])
        except (TypeError, ValueError):
            at_zero = np.array([np.nan])
        if np.isfinite(at_zero).all():
            values[rows] = at_zero
        else:
            undefined.append(expression.code)
    return values, undefined


def _at_zero(controls: Controls) -> Floats:
    """Hold numbers at 0 and categories at their baseline. A term such as log(w) is itself 0."""
    index, value = controls.written_entries(_variables_at_zero(controls.terms)[0])
    held = np.zeros(len(controls))
    held[index] = value
    return held


def held_values(at: str | Mapping[str, Any], controls: Controls, data: Backend) -> Floats:
    """Return the value at which each control column is held."""
    if not data.has("controls") or at == "mean":
        return controls.mean
    if at == "zero":
        return _at_zero(controls)
    held = controls.mean.copy()
    if isinstance(at, str):
        sample = data.in_memory("at='median'")
        assert sample.controls is not None
        weights = sample.rates[1]
        # A category has no median, and keeps its shares.
        for term, span in enumerate(controls.spans):
            if span.stop - span.start == 1:
                values = controls.written_entries(sample.controls, [term])[1][0]
                below = weighted_quantile(values, 0.5, weights)
                held[span] = below / 2 - weighted_quantile(-values, 0.5, weights) / 2
        return held
    if unknown := set(at) - set(controls.terms.columns):
        raise ValueError(
            f"at names {unknown.pop()!r}, but the controls use {controls.terms.columns}"
        )
    given = controls.terms.encode(Table(at), required=False)
    if any(np.isnan(values[0]) for values in given.values()):
        raise ValueError(f"at has a missing value: {at}")
    for term in controls.given(given):
        index, value = controls.written_entries(given, [term])
        controls.require_seen(index)
        held[controls.spans[term]] = 0.0
        held[index] = value
    return held
