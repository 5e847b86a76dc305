"""Ctrl-C during compiled code, which Python itself sees only once a kernel has returned."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from partreg.core.support.parallel import abandoned, may_use_threads, on_threads

# Fewer arithmetic steps than this take well under a second.
_LONG_WORK = 1 << 27


def stoppable(kernel: Callable[..., Any], work: float, *arguments: Any) -> Any:
    """Call a kernel that takes a flag first, and returns early once that ``is_set``.

    If its ``work``, in arithmetic steps, is long, it runs on another thread while this one waits
    where Ctrl-C can reach it.
    """
    if work > _LONG_WORK and may_use_threads():
        (result,) = on_threads(lambda _: stoppable(kernel, 0, *arguments), [None])
        return result
    flag = abandoned.get()
    result = kernel(flag, *arguments)
    if flag[0]:
        raise CancelledError
    return result


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Unwrap the ``SystemError`` that Ctrl-C becomes while a kernel returns arrays in a tuple."""
    try:
        yield
    except SystemError as error:
        cause = error.__cause__
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise
