"""Runs R in this process. A missing R is an import error, so no check can be skipped."""

import numpy as np
from rpy2 import robjects


def _to_r(value):
    if isinstance(value, str):
        return robjects.StrVector([value])
    array = np.asarray(value, dtype=float)
    vector = robjects.FloatVector(array.ravel(order="F"))
    return robjects.r.matrix(vector, nrow=len(array)) if array.ndim == 2 else vector


def _from_r(value):
    if isinstance(value, robjects.ListVector):
        return {name: _from_r(item) for name, item in value.items()}
    return list(value) if isinstance(value, robjects.StrVector) else np.array(value)


def r(code, **values):
    """Evaluate R code with the given arrays in scope. A named list comes back as a dict."""
    function = robjects.r(f"function({', '.join(values)}) {{\n{code}\n}}")
    return _from_r(function(*map(_to_r, values.values())))
