"""The functions that a formula may call without the caller defining them."""

from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import SASContrasts, TreatmentContrasts
from formulaic.utils.sentinels import UNSET

from partreg.core.data.columns import as_categories


def categories(values: Any, contrasts: Any = None, *, levels: Any = None) -> pd.Series:
    """Stand in for formulaic's ``C``, which would build a dense column for each level."""
    series = as_categories(values)
    return series if levels is None else series.cat.set_categories(levels)


def baseline_of(values: Any, contrasts: Any = None, *, levels: Any = None) -> Any:
    """Return the baseline that a call of ``C`` names, or None."""
    if contrasts is None or contrasts in (TreatmentContrasts, TRANSFORMS["Treatment"]):
        return None
    if not isinstance(contrasts, TreatmentContrasts) or (
        isinstance(contrasts, SASContrasts) and contrasts.base is UNSET
    ):
        raise ValueError("only treatment contrasts are supported, as in C(g, Treatment('b'))")
    return None if contrasts.base is UNSET else contrasts.base


def _cut(x: Any, bins: Any, *more: Any, _state: dict[str, Any], **options: Any) -> Any:
    """Do as ``pandas.cut``, and remember the edges that a number of bins gave."""
    if np.ndim(bins) == 0 and not isinstance(bins, pd.IntervalIndex):
        if "edges" not in _state:
            _state["edges"] = pd.cut(x, bins, *more, **options, retbins=True)[1]
        bins = _state["edges"]
    return pd.cut(x, bins, *more, **options)


def _qcut(x: Any, q: Any, labels: Any = None, *, _state: dict[str, Any], **options: Any) -> Any:
    """Do as ``pandas.qcut``, and remember the edges."""
    if "edges" not in _state:
        _state["edges"] = pd.qcut(x, q, labels, **options, retbins=True)[1]
    return pd.cut(x, _state["edges"], labels=labels, include_lowest=True, **options)


BUILT_IN = {**TRANSFORMS, "C": categories}
_REPLACED = ((TRANSFORMS["C"], categories), (pd.cut, _cut), (pd.qcut, _qcut))


def replayable(function: Any) -> Any:
    """Return the version of a function that can be replayed on new data."""
    return next((ours for theirs, ours in _REPLACED if function is theirs), function)


def is_stateful(function: Any) -> bool:
    """Tell whether a function keeps what it learns in its argument ``_state``."""
    return function in (_cut, _qcut) or hasattr(function, "__is_stateful_transform__")


def is_transform(function: Any) -> bool:
    """Tell whether a function is one of ours that is set up by knots, edges or levels."""
    ours = (*BUILT_IN.values(), _cut, _qcut)
    return function is categories or (is_stateful(function) and function in ours)
