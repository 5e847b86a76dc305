"""The counts that the families share."""

import math
from typing import Any

# Terms times bits in an exact sum: a few seconds' work, and a fraction of a millisecond's.
_MOST_WORK = 5e9
_LITTLE_WORK = 1e6


def _log_binomial_sum_bound(total: int, most: int) -> float:
    if 2 * most >= total:
        return total * math.log(2)
    if most == 0:
        return 0.0
    rest = total - most
    # Stirling's formula in this form has none of the cancellation of three log-gammas.
    entropy = most * math.log(total / most) + rest * math.log1p(most / rest)
    last_term = entropy + math.log(total / rest / (2 * math.pi * most)) / 2
    # The earlier terms fall at least geometrically, and they make up at most half of all choices.
    return min(last_term + math.log((rest + 1) / (rest + 1 - most)), (total - 1) * math.log(2))


def _bits(total: int, most: int) -> float:
    return _log_binomial_sum_bound(total, most) / math.log(2)


def binomial_sum(total: int, most: int) -> int:
    """Return the number of ways to choose at most ``most`` of ``total`` things."""
    most = min(most, total)
    bits = _bits(total, most)
    if most * bits > _MOST_WORK:
        raise ValueError(
            f"the exact count is a sum of {most + 1:,} terms with up to "
            f"{bits * math.log10(2):,.0f} digits. Use log_partitioning_bound"
        )
    term = ways = 1
    for chosen in range(most):
        term = term * (total - chosen) // (chosen + 1)
        ways += term
    return ways


def log_binomial_sum(total: int, most: int) -> float:
    """Return the log of ``binomial_sum`` if that is quick, or else a bound within log 2 of it."""
    if min(most, total) * _bits(total, most) <= _LITTLE_WORK:
        return math.log(binomial_sum(total, most))
    return _log_binomial_sum_bound(total, most)


def log_sign_patterns(polynomials: int, degree: int, unknowns: int) -> float:
    """Return the log of Warren's bound on the sign patterns of polynomials, zeros included."""
    if polynomials < unknowns:
        return polynomials * math.log(3)
    return unknowns * (1 + math.log(8 * degree * polynomials) - math.log(unknowns))


def cells_across(length: Any, width: Any) -> Any:
    """Return the most half-open intervals of a grid that a closed interval can meet."""
    return 1 - (-length // width)
