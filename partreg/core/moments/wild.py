"""The range of a variable without its wild values, such as a code of 999 for missing."""

import numpy as np

from partreg.core.support.arrays import Floats

# A value is wild if it lies beyond a gap this many times the range of the values before the gap.
# Long tails rarely have such a gap.
_GAP = 5.0
_MOST_WILD = 0.1
_ROWS_FOR_MIDDLE = 1 << 14


def tame_range(values: Floats) -> tuple[float, float]:
    """Return the least and the greatest value that is not wild."""
    some = np.sort(values[:: len(values) // _ROWS_FOR_MIDDLE + 1])
    outer = int(_MOST_WILD * len(some))
    low, high = some[outer], some[-1 - outer]
    least, most = float(values.min()), float(values.max())
    if max(most / 2 - high / 2, low / 2 - least / 2) / _GAP <= high / 2 - low / 2:
        return least, most
    below, above = values.compress(values < low), values.compress(values > high)
    return -_tame_end(-below, -high, -low), _tame_end(above, low, high)


def _tame_end(tail: Floats, low: float, high: float) -> float:
    """Return the last value before the first wide gap above the middle, which ends at ``high``."""
    ordered = np.append(high, np.sort(tail))
    spans = ordered[:-1] / 2 - low / 2
    wide = (np.diff(ordered / 2) / _GAP > spans) & (spans > 0)
    # Where the middle is one value, the first steps from it say little about the others' scale.
    wide[: len(tail) // 2 if low == high else 0] = False
    return float(ordered[wide.argmax() if wide.any() else -1])
