"""Partition families and their bounds. R's numbers are doubles, so long integers need care."""

import math
import sys
from decimal import Decimal
from typing import Any

from partreg import theory


def _make(name: str, options: dict[str, Any]) -> Any:
    if name == "Piecewise":
        options = {**options, "family": _make(**options["family"])}
    return getattr(theory, name)(**options)


def check(subject: dict[str, Any]) -> None:
    """Refuse a family, or a class of piecewise functions, whose options are wrong."""
    _make(**subject)


def evaluate(subject: dict[str, Any], name: str, digits: bool = False, **options: Any) -> Any:
    """Return a count or a bound as the nearest double, or as all its ``digits``."""
    value = getattr(_make(**subject), name)(**options)
    if digits:
        # str() refuses integers of more than 4,300 digits.
        return f"{Decimal(value):f}"
    return math.inf if value > sys.float_info.max else float(value)
