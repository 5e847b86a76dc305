"""The mass that each row gets from a weight function of y."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partreg.core.support.arrays import Floats
from partreg.rules.training import TrainingSet

WeightFunction = Callable[[Any], Any]


def check_weight_function(weight: Any) -> None:
    """Refuse a ``weight`` option that is not a function."""
    if weight is not None and not callable(weight):
        raise TypeError(
            f"weight must be a function of y, such as lambda y: 1 + abs(y), not a "
            f"{type(weight).__name__}. Row weights go in the model's weights="
        )


def row_masses(training: TrainingSet, weight: WeightFunction | None) -> Floats | None:
    """Return ``weight(y)`` times each row's own weight, or None if every mass is 1."""
    if weight is None:
        return training.weights
    masses = _evaluate(weight, training.y)
    bad = np.flatnonzero(~((masses > 0) & (masses < np.inf)))
    if len(bad):
        raise ValueError(
            f"weight must be positive and finite, but gives {masses[bad[0]]:g} at "
            f"y = {training.y[bad[0]]:g} ({len(bad):,} of {training.n:,} rows fail). "
            "A function such as lambda y: 1 + abs(y) would work"
        )
    if training.weights is not None:
        masses = masses * training.weights
    with np.errstate(over="ignore"):
        if np.isinf(masses.sum()):
            raise ValueError("weight gives values whose sum overflows. Scale it down")
    return None if (masses == 1).all() else masses


def _evaluate(weight: WeightFunction, y: Floats) -> Floats:
    try:
        returned = weight(y.copy())
    except (TypeError, ValueError):
        # Functions such as math.exp, or one with an `if`, take one number at a time.
        returned = [weight(value) for value in y.tolist()]
    try:
        return np.full(len(y), returned, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError("weight must return one number for each value of y") from None
