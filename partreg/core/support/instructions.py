"""Processor instructions for kernels, which Python has no words for."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _instruction(in_python: Callable[..., Any]) -> Callable[[Any], Any]:
    """Define an intrinsic, and what stands for it under ``NUMBA_DISABLE_JIT``."""
    is_plain = numba.config.DISABLE_JIT  # type: ignore[attr-defined]
    return lambda definition: in_python if is_plain else intrinsic(definition)


@_instruction(lambda array, index: None)
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading ``array.flat[index]`` into the cache. The array is contiguous."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), ir.IntType(8).as_pointer())
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        # For reading, into the second-level cache, as data.
        builder.call(function, [address, int32(0), int32(2), int32(1)])

    return types.void(array, index), generate


@_instruction(lambda flag: flag[0])
def is_set(typing: Any, flag: Any) -> Any:
    """Read a flag that another thread may set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # A plain read could be moved out of the loop that makes it.
        data = context.make_array(flag)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 1)

    return types.uint8(flag), generate


@_instruction(lambda word: (int(word) & -int(word)).bit_length() - 1)
def lowest_bit(typing: Any, word: Any) -> Any:
    """Return the place of the lowest bit that is set in a word other than 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return word(word), generate
