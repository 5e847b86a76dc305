"""Where the controls are held when the curve is reported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Floats
from partreg.checks import one_of
from partreg.data.sample import Sample
from partreg.data.tables import Table, is_frame
from partreg.fits.controls import Controls
from partreg.moments.distributions import weighted_quantile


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


def describe_at(at: str | Mapping[str, Any], controls: Controls) -> str:
    """Return where the controls are held, in words."""
    if isinstance(at, str):
        return "zero" if at == "zero" else f"their {at}"
    values = ", ".join(f"{name} = {value}" for name, value in at.items())
    return values + ", and the others at their mean" * bool(set(controls.terms.columns) - set(at))


def held_values(at: str | Mapping[str, Any], controls: Controls, sample: Sample) -> Floats:
    """Return the value at which each control column is held."""
    if sample.controls is None or at == "mean":
        return controls.mean
    if at == "zero":
        return -controls.origin
    held = controls.mean.copy()
    if isinstance(at, str):
        # A category has no median, and keeps its shares.
        for term, span in enumerate(controls.spans):
            if span.stop - span.start == 1:
                values = controls.entries(sample.controls, [term])[1][0]
                below = weighted_quantile(values, 0.5, sample.weights)
                held[span] = below / 2 - weighted_quantile(-values, 0.5, sample.weights) / 2
        return held
    if unknown := set(at) - set(controls.terms.columns):
        raise ValueError(
            f"at names {unknown.pop()!r}, but the controls use {controls.terms.columns}"
        )
    given = controls.terms.encode(Table(at), required=False)
    if any(np.isnan(values[0]) for values in given.values()):
        raise ValueError(f"at has a missing value: {at}")
    for term in controls.given(given):
        index, value = controls.entries(given, [term])
        controls.require_seen(index)
        held[controls.spans[term]] = 0.0
        held[index] = value
    return held
