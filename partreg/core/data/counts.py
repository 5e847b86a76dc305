"""Columns that count things: frequency weights, and successes out of trials."""

import numpy as np

from partreg.core.data.expression import count_rows
from partreg.core.support.arrays import Floats

# Sums of weights are compared to 1 part in 1e12, which must still tell one row from the next.
MOST_COUNTED = 10**11
# A count that was computed, as a share times a total is, may be off by this fraction.
_ROUNDING = 1e-12


def whole_counts(role: str, name: str, values: Floats, advice: str = "") -> Floats:
    """Return a copy of some counts, which may be missing, or say which cannot be a count."""
    whole = np.rint(values)
    with np.errstate(invalid="ignore"):
        fractional = ~(np.abs(values - whole) <= _ROUNDING * whole) & ~np.isnan(values)
    for wrong, need, hint in ((values < 0, "0 or more", ""), (fractional, "whole numbers", advice)):
        if rows := int(np.count_nonzero(wrong)):
            raise ValueError(
                f"{role} must be {need}, but {name} is not in {count_rows(rows)}, such as "
                f"{values[wrong.argmax()]:.10g}{hint}"
            )
    return whole


def read_frequencies(name: str, values: Floats) -> Floats:
    """Return the number of rows that each row stands for."""
    advice = ". Relative or sampling weights go in weights="
    counts = whole_counts("frequency weights", name, values, advice)
    require_countable(name, float(np.nansum(counts)))
    return counts


def require_countable(name: str, rows: float) -> None:
    """Refuse more rows than can be told apart."""
    if rows > MOST_COUNTED:
        raise ValueError(f"{name} adds up to {rows:.3g} rows, and the limit is {MOST_COUNTED:.0e}")


def success_shares(response: str, successes: Floats, name: str, trials: Floats) -> Floats:
    """Return each row's share of successes, which is 0 where it has no trials."""
    advice = ". With trials=, the response is the number of successes, and not their share"
    successes = whole_counts("successes", response, successes, advice)
    if (above := successes > trials).any():
        raise ValueError(
            f"successes must not exceed trials, but {response} is above {name} in "
            f"{count_rows(int(above.sum()))}, such as {successes[above.argmax()]:.0f} out of "
            f"{trials[above.argmax()]:.0f}"
        )
    return successes / np.fmax(trials, 1)


def rows_counted(counts: Floats) -> int:
    """Return how many rows these stand for. One whose count is missing stands for itself."""
    return int(np.nan_to_num(counts, nan=1.0).sum())
