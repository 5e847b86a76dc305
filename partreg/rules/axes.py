"""Options that take one value for all predictors, or one for each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partreg.rules.training import Training, UnsupportedError


def one_or_each(value: Any, check: Callable[[Any], Any]) -> Any:
    """Return a checked option as one value or a tuple, so that its rule stays immutable."""
    if isinstance(value, list | tuple) or np.ndim(value):
        return tuple(map(check, value))
    return None if value is None else check(value)


def for_each_axis(name: str, value: Any, training: Training) -> tuple[Any, ...]:
    """Return the result of ``one_or_each`` with a value for each predictor."""
    names = [variable.name for variable in training.variables]
    values = value if isinstance(value, tuple) else (value,) * len(names)
    if len(values) != len(names):
        raise UnsupportedError(
            f"{name} has {len(values)} values, but needs one, or one for each of {names}"
        )
    return values
