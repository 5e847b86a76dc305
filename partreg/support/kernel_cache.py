"""A disk cache for kernels that is keyed on everything compiled into them.

numba's own looks only at a kernel's file, so it misses a change to a subroutine or a constant
that another file defines.
"""

import hashlib
import pickle
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _describe(value: Any, seen: set[Any]) -> Any:
    """Return what a value contributes to machine code, in a form with a stable ``repr``."""
    if isinstance(value, Dispatcher):
        return sorted(value.targetoptions.items()), _describe(value.py_func, seen)
    # An intrinsic wraps the function that generates its code.
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, FunctionType) and _is_ours(value.__module__):
        return value.__qualname__ if value in seen else _describe_function(value, seen)
    if isinstance(value, ModuleType | CodeType):
        return getattr(value, "__name__", "")
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_describe(item, seen) for item in value]
    if callable(value):
        return getattr(value, "__name__", ""), getattr(value, "_fields", ())
    return pickle.dumps(value, protocol=4)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == __name__.partition(".")[0]


def _describe_function(function: FunctionType, seen: set[Any]) -> Any:
    """Describe the code that is loaded, which an upgrade may already have replaced on disk."""
    seen.add(function)
    codes = list(_nested(function.__code__))
    names = sorted({name for code in codes for name in code.co_names})
    scopes, read = [function.__globals__], []
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            read.append(value)
            ours = isinstance(value, ModuleType) and _is_ours(value.__name__)
            if ours and not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))
    own = [(code.co_code, code.co_names, code.co_varnames, code.co_consts) for code in codes]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    return _describe((*own, function.__defaults__, *enclosed, *read), seen)


class KernelCache(FunctionCache):
    """Names a kernel's files for a digest of its code, its subroutines and their constants."""

    def __init__(self, kernel: Dispatcher) -> None:
        super().__init__(kernel.py_func)
        self._kernel = kernel

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # numba's key includes a closure's subroutines, which pickle differently in each process.
        if self._kernel.py_func.__closure__:
            return sig, codegen.magic_tuple()
        return super()._index_key(sig, codegen)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Look for compiled code, as numba does on a first call, before it saves any."""
        # Only now is every name that the kernel uses defined.
        digest = hashlib.sha256(repr(_describe(self._kernel, set())).encode()).hexdigest()
        name = f"{self._impl.filename_base}.{digest[:16]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, digest)
        # numba's own method first sets up the whole compiler, which takes longer than the rest of
        # a first fit. Machine code needs only the runtime, and compiling sets up what it needs.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
