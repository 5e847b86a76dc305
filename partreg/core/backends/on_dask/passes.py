"""One pass over a Dask DataFrame, on whichever scheduler is active."""

import pickle
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import cached_property, reduce
from typing import Any

import cloudpickle
import dask
import pandas as pd
from dask.base import get_scheduler
from tqdm.auto import tqdm
from tqdm.dask import TqdmCallback

from partreg.core.support.parallel import add_items, one_thread, serial_blas

_FAN_IN = 8
# A bar appears on a terminal once a pass has taken this many seconds.
_PROGRESS = {"delay": 2, "leave": False, "disable": None, "desc": "partreg"}
_sending: ContextVar[bool] = ContextVar("sending", default=False)


def _call_with(flag: ContextVar[bool], function: Callable[..., Any], *arguments: Any) -> Any:
    context = copy_context()
    context.run(flag.set, True)
    return context.run(function, *arguments)


def pack(function: Callable[..., Any]) -> bytes:
    """Serialise a function for workers, leaving out any frame that it refers to."""
    return _call_with(_sending, cloudpickle.dumps, function)


@serial_blas
def run_packed(block: pd.DataFrame, packed: bytes, *arguments: Any) -> Any:
    """Run a packed function on a block, in this thread alone."""
    return _call_with(one_thread, pickle.loads(packed), block, *arguments)


def _merge(packed: bytes, *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return reduce(pickle.loads(packed), present) if present else None


class Frame:
    """A Dask DataFrame that is read a block at a time. ``dask`` is the frame itself."""

    def __init__(self, frame: Any) -> None:
        self.dask = frame

    def __getstate__(self) -> dict[str, Any]:
        return {"dask": None if _sending.get() else self.dask}

    @cached_property
    def blocks(self) -> Sequence[Any]:
        """The blocks, as tasks."""
        return self.dask.to_delayed()

    def reduce(
        self, function: Callable[[pd.DataFrame, int], Any], merge: Callable[..., Any] = add_items
    ) -> Any:
        """Merge what a function returns for each block and its number, ignoring None.

        The tree of merges is fixed, so the result does not depend on which tasks finish first.
        """
        packed, merger = dask.delayed(pack(function), traverse=False), pack(merge)
        level = [dask.delayed(run_packed)(block, packed, n) for n, block in enumerate(self.blocks)]
        merges: list[Any] = []
        while len(level) > 1 or not merges:
            groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
            level = [dask.delayed(_merge)(merger, *group) for group in groups]
            merges += level
        client = getattr(get_scheduler(), "__self__", None)
        if not hasattr(client, "submit"):
            with TqdmCallback(**_PROGRESS):
                return level[0].compute()
        return _compute_on_cluster(client, merges)


def _compute_on_cluster(client: Any, merges: list[Any]) -> Any:
    from distributed import as_completed

    futures = client.compute(merges)
    last, finished = futures[-1], as_completed(futures)
    # Dropping the other futures lets workers free each merge as soon as it has been used.
    del futures
    for future in tqdm(finished, total=len(merges), **_PROGRESS):
        if future.status == "error":
            future.result()
    return last.result()
