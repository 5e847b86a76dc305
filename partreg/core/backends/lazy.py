"""Row-wise outputs for Dask DataFrames. Dask itself is imported only when one turns up."""

from collections.abc import Callable
from typing import Any

import pandas as pd


def is_lazy(data: Any) -> bool:
    """Tell whether something is a Dask collection."""
    return hasattr(type(data), "__dask_graph__")


def map_rows(frame: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
    """Return a Dask collection of a function of each block."""
    from partreg.core.backends.on_dask.passes import pack, run_packed

    # This first call checks the columns at once, and tells Dask the type of the output.
    empty = function(frame._meta)
    return frame.map_partitions(run_packed, pack(function), meta=empty)
