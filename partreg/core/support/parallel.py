"""Compiled kernels, and the threads that run them over fixed chunks of rows.

Chunks never depend on the number of threads and are merged in order, so neither do results.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ContextDecorator, suppress
from contextvars import ContextVar
from functools import cache, cached_property, reduce
from typing import Any, TypeVar

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from partreg.core.support.kernel_cache import cached

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK_ROWS = 1 << 16
_DENSE_ENTRIES = 1 << 19
_THREAD_NAME = "partreg"
# Set where another scheduler already keeps the cores busy.
one_thread: ContextVar[bool] = ContextVar("one_thread", default=False)
_NEVER = np.zeros(1, dtype=np.uint8)
# A flag that is set once nobody waits for what this thread is computing.
abandoned: ContextVar[np.ndarray] = ContextVar("abandoned", default=_NEVER)


def kernel(function: Any = None, **options: Any) -> Any:
    """Compile a function that Python calls, release the GIL in it, and cache it on disk.

    Call each kernel with one set of argument types, as each further set is compiled again.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    return cached(subroutine(function, **options))


def subroutine(function: Any = None, **options: Any) -> Any:
    """Compile a function that only kernels call. It is cached as part of them."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    decorate = numba.njit(**{name: v for name, v in options.items() if _is_offered(name)})
    return decorate if function is None else decorate(function)


@cache
def _is_offered(option: str) -> bool:
    """Tell whether numba takes an option. Its two private ones only save time."""
    if option not in ("_nrt", "no_cfunc_wrapper"):
        return True
    with suppress(Exception):
        return hasattr(numba.core.cpu.CPUTargetOptions, option)
    return False


# For a subroutine that allocates nothing and returns no array. It counts no references to its
# arrays, for which threads that share them would wait on each other at every call.
borrowing = subroutine(_nrt=False)


def thread_count() -> int:
    """Return the number of threads to use, which ``NUMBA_NUM_THREADS`` limits."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(process: int) -> futures.Executor:
    # One pool for each process id, because R forks without running Python's fork hooks.
    return futures.ThreadPoolExecutor(thread_count(), thread_name_prefix=_THREAD_NAME)


class _SerialBlas(ContextDecorator):
    """Keeps BLAS to one thread, for as long as any thread is inside.

    After even a small product its threads spin on the cores that the kernels need, which made
    whole fits take half as long again.
    """

    def __init__(self) -> None:
        self._lock, self._depth = threading.Lock(), 0

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._depth:
                self._limits = self._libraries.limit(limits=1)
            self._depth += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()


def may_use_threads() -> bool:
    """Tell whether this thread may hand work to the pool, as the pool's own may not."""
    return not (one_thread.get() or threading.current_thread().name.startswith(_THREAD_NAME))


def in_order(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield ``function(item)`` for each item in turn, computing them on threads."""
    if len(items) < 2 or thread_count() < 2 or not may_use_threads():
        return map(function, items)
    return on_threads(function, items)


def on_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield results from the pool. Leaving early, as on Ctrl-C, abandons the work."""
    pending: deque[futures.Future[Result]] = deque()
    flag = np.zeros(1, dtype=np.uint8)

    def task(item: Item) -> Result:
        abandoned.set(flag)
        return function(item)

    try:
        # Python refuses work for a pool once the main thread has ended. The caller does the rest.
        with suppress(RuntimeError):
            pool = _pool(os.getpid())
            for item in items:
                pending.append(pool.submit(task, item))
        rest = items[len(pending) :]
        while pending:
            yield pending.popleft().result()
        yield from map(function, rest)
    finally:
        for future in pending:
            future.cancel()
        flag[0] = 1


def run_all(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return ``function(item)`` for each item, computed on threads."""
    return list(in_order(function, items))


def add_items(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """Add two tuples item by item."""
    return tuple(mine + theirs for mine, theirs in zip(first, second, strict=True))


def add_up(results: Iterator[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Add tuples item by item, in order."""
    return reduce(add_items, results)


def slices_of(rows: int, size: int) -> list[slice]:
    """Split rows into runs of a size, of which the last may be shorter."""
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def chunks(rows: int, cells: int = 0, width: int = 1) -> list[slice]:
    """Split rows of ``width`` values into chunks that outweigh a result of ``cells`` entries."""
    size = max(CHUNK_ROWS // (1 + width // 4), 4 * cells)
    return slices_of(rows, size) or [slice(0, 0)]


def in_pieces(rows: int, width: int) -> list[slice]:
    """Split rows so that a dense piece of the given width stays small."""
    return slices_of(rows, max(_DENSE_ENTRIES // max(width, 1), 1))


def shared_out(runs: list[slice], rows: int, entries: int) -> list[list[slice]]:
    """Group the runs of so many rows into tasks that each outweigh a result of some entries."""
    tasks = min(len(chunks(rows, entries)), len(runs))
    return [runs[len(runs) * k // tasks : len(runs) * (k + 1) // tasks] for k in range(tasks)]
