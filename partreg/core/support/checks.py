"""Checks of the options that users pass."""

import inspect
import math
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

MAX_CELLS = 1_000_000


def warn(message: str) -> None:
    """Give a warning that points at the caller's own line, however deep in the package it arose."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("partreg."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def whole_number(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """Return an option as an ``int``, or raise an error that names it."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if isinstance(value, bool) or not whole:
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if most is not None and value > most:
        raise ValueError(f"{name}={int(value):,} is beyond the limit of {most:,}")
    return int(value)


def set_whole_number(options: Any, name: str, least: int = 1, most: int | None = None) -> None:
    """Check a field of a frozen dataclass and store it as an ``int``, unless it is None."""
    if (value := getattr(options, name)) is not None:
        object.__setattr__(options, name, whole_number(name, value, least, most))


def positive_number(name: str, value: Any) -> float:
    """Return a finite, positive option as a ``float``, or raise an error that names it."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return float(value)


def fraction(name: str, value: Any) -> float:
    """Return an option that lies strictly between 0 and 1, or raise an error that names it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number between 0 and 1, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    """Return an option that is among the choices, or raise an error that lists them."""
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, not {value!r}")
    return value


def within_cell_limit(cells: int, cause: str) -> None:
    """Refuse a partition with more cells than the limit, before it is allocated."""
    if cells > MAX_CELLS:
        raise ValueError(f"{cause} needs {cells:,} cells, and the limit is {MAX_CELLS:,}")
