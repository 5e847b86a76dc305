"""Ctrl-C during compiled code, which Python itself sees only once a kernel has returned."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.extending import intrinsic

from partreg.support.parallel import abandoned, may_use_threads, on_threads

# Fewer arithmetic steps than this take well under a second.
_LONG_WORK = 1 << 27


@intrinsic
def _is_set(typing: Any, flag: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # A plain read could be moved out of the loop that makes it.
        data = context.make_array(flag)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 1)

    return types.uint8(flag), generate


# In a kernel, reads a flag that another thread may set.
is_set: Any = _is_set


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
