"""Choosing cells as an earlier version did, for the fits that it saved with R's ``saveRDS``.

Such a fit holds its rows and options, and is run again when it is opened. So any change to the
cells that a rule makes in memory must leave the earlier way available here.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Version 0.1.0 drew no limited sample, left gaps in cluster codes, and let a cluster predict a
# row whose leverage is 1.
as_first_release: ContextVar[bool] = ContextVar("as_first_release", default=False)


@contextmanager
def choosing_as(version: str | None) -> Iterator[None]:
    """Within this block, choose cells as the given version did. None means this one."""
    token = as_first_release.set(version == "0.1.0")
    try:
        yield
    finally:
        as_first_release.reset(token)
