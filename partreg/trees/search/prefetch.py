"""Fetching the values of sorted rows before a scan reaches them."""

from typing import Any

from partreg.core.support.arrays import Integers
from partreg.core.support.instructions import prefetch
from partreg.core.support.parallel import subroutine

TILE = 64
# Reading more rows than this in sorted order misses the cache on nearly every one.
_CACHED_ROWS = 2_000_000


@subroutine(inline="always")
def look_ahead(values: Any, rows: Integers, start: int) -> None:
    """Start loading the values of the rows two tiles on from ``start``."""
    if len(values) > _CACHED_ROWS:
        for i in range(start + 2 * TILE, min(start + 3 * TILE, len(rows))):
            prefetch(values, rows[i])
