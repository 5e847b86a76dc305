"""A disk cache for kernels that is keyed on everything compiled into them.

numba's own looks only at a kernel's file, so it misses a change to a subroutine or a constant
that another file defines. This one leans on numba's private names and on a disk, so any failure
counts as a miss, and the kernel is compiled.
"""

import hashlib
import os
import pickle
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
from numba.extending import is_jitted

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _describe(value: Any, seen: set[Any]) -> Any:
    """Return what a value contributes to machine code, in a form with a stable ``repr``."""
    if is_jitted(value):
        return _describe((*sorted(value.targetoptions.items()), value.py_func), seen)
    if isinstance(value, set | frozenset):
        # The order of a set differs from one process to the next.
        return sorted(repr(_describe(item, seen)) for item in value)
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


class KernelCache:
    """Takes the place of a kernel's cache, with one checked file for each digest and signature."""

    def __init__(self, kernel: Any) -> None:
        from numba.core.caching import CompileResultCacheImpl

        self._kernel, self._store = kernel, CompileResultCacheImpl(kernel.py_func)
        self.cache_path = self._store.locator.get_cache_path()

    def _file(self, signature: Any, codegen: Any) -> Path:
        # Only by its first call is every name that the kernel uses defined.
        key = _describe(self._kernel, set()), signature, codegen.magic_tuple(), numba.__version__
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return Path(self.cache_path, f"{self._store.filename_base}.{digest[:16]}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the kernel's machine code, or None if there is none that is whole."""
        with suppress(Exception):
            from numba.core.runtime import rtsys

            stored = self._file(signature, context.codegen()).read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            # Damaged machine code would crash the process, which no handler can catch.
            if checksum == hashlib.sha256(content).digest():
                # numba's own cache sets up the whole compiler, which takes longer than the rest of
                # a first fit. Machine code needs only the runtime.
                rtsys.initialize(context)
                return self._store.rebuild(context, pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep machine code for later processes, if it can be kept."""
        with suppress(Exception):
            from numba.core.serialize import dumps

            if self._store.check_cachable(compiled):
                content = dumps(self._store.reduce(compiled))
                file = self._file(signature, compiled.codegen)
                file.parent.mkdir(parents=True, exist_ok=True)
                draft = file.with_suffix(f".{uuid.uuid4().hex[:16]}")
                try:
                    draft.write_bytes(hashlib.sha256(content).digest() + content)
                    os.replace(draft, file)
                finally:
                    draft.unlink(missing_ok=True)


def cached(kernel: Any) -> Any:
    """Return a kernel that keeps its machine code on disk, if this numba and this disk allow."""
    with suppress(Exception):
        # A cache that numba asks for more than these would fail at the first call.
        asked = {name for name in dir(kernel._cache) if not name.startswith("_")}
        if asked <= {*dir(KernelCache), "cache_path", "enable", "disable", "flush"}:
            kernel._cache = KernelCache(kernel)
    return kernel
