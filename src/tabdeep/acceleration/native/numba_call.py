"""Calling a numba function from an instruction table, with stored arguments.

Numba compiles `f(a, b)` to `int32 f(result*, exception**, members of a, members of b)`. The members
are stored here as 64-bit words, and a trampoline loads them. So `f` itself is not compiled again.
"""

import ctypes
import pickle
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from llvmlite import binding, ir
from numba.extending import is_jitted

from tabdeep.acceleration.kernels.operands import CALL_ERROR
from tabdeep.acceleration.native.builder import require
from tabdeep.jit.kernel import convert_argument

# The words that receive the result and the exception. The arguments follow.
_RESULT, _EXCEPTION, _ARGUMENTS = range(3)


class _ExceptionInfo(ctypes.Structure):
    """The start of numba's `excinfo`: its own pickle of (class, arguments, source location)."""

    _fields_ = [("data", ctypes.c_void_p), ("size", ctypes.c_int32)]


class Trampoline:
    """An executor kernel whose fields are the address of a numba function and that of its words."""

    def __init__(self, parameter_types: tuple[str, ...]) -> None:
        loads = "\n".join(
            f"%p{index} = getelementptr i64, ptr %words, i64 {index}\n"
            f"%a{index} = load {name}, ptr %p{index}"
            for index, name in enumerate(("i64", "i64", *parameter_types))
        )
        arguments = "".join(f", {name} %a{i}" for i, name in enumerate(parameter_types, _ARGUMENTS))
        source = f"""define i64 @call(ptr %fields) {{
            %function = load ptr, ptr %fields
            %second_field = getelementptr i64, ptr %fields, i64 1
            %words = load ptr, ptr %second_field
            {loads}
            %code = call i32 %function(ptr %p{_RESULT}, ptr %p{_EXCEPTION}{arguments})
            %has_raised = icmp sgt i32 %code, 0
            %status = select i1 %has_raised, i64 {CALL_ERROR}, i64 0
            ret i64 %status
        }}"""
        target = binding.Target.from_triple(binding.get_process_triple())
        machine = target.create_target_machine(opt=1, jit=True)
        self.engine = binding.create_mcjit_compiler(binding.parse_assembly(source), machine)
        self.engine.finalize_object()
        self.address = self.engine.get_function_address("call")


_get_trampoline = cache(Trampoline)


def _flatten_value(value: Any) -> Iterator[Any]:
    """The members that numba passes for `value`."""
    if isinstance(value, np.ndarray):  # the first two are its owners, which keep no count here
        yield from (0, 0, value.size, value.itemsize, value.ctypes.data)
        yield from (*value.shape, *value.strides)
    elif isinstance(value, tuple):
        for item in value:
            yield from _flatten_value(item)
    else:
        require(
            value is None or isinstance(value, int | float | np.bool_ | np.integer | np.floating)
        )
        yield 0 if value is None else value


def _encode_word(member: Any) -> bytes:
    return np.array(member).tobytes().ljust(8, b"\0")


class NumbaCall:
    """Raises `UnsupportedOperation` unless each argument is an array, a number or a tuple of these.

    Attributes:
        scalar_slots: Each 0-d tensor argument, and the word to copy its value to before the call.
    """

    def __init__(self, dispatcher: Any, arguments: Sequence[Any]) -> None:
        values = [convert_argument(argument) for argument in arguments]
        members: list[Any] = [0] * _ARGUMENTS
        scalar_positions = []
        for argument, value in zip(arguments, values, strict=True):
            if isinstance(argument, torch.Tensor) and not argument.ndim:
                scalar_positions.append((argument, len(members)))
            members += _flatten_value(value)
        require(is_jitted(dispatcher))
        compiled = dispatcher.overloads.get(tuple(map(dispatcher.typeof_pyval, values)))
        require(compiled)
        convention, signature = compiled.target_context.call_conv, compiled.signature
        types = convention.get_function_type(signature.return_type, signature.args).args
        require(len(types) == len(members))
        self.trampoline = _get_trampoline(
            tuple("i64" if isinstance(t, ir.PointerType) else str(t) for t in types[_ARGUMENTS:])
        )
        self.function_address = compiled.library.get_pointer_to_function(
            compiled.fndesc.llvm_func_name
        )
        data = bytearray(b"".join(map(_encode_word, members)))
        self.words = torch.frombuffer(data, dtype=torch.int64).clone()
        self.scalar_slots = [
            (scalar, self.words[position : position + 1].view(scalar.dtype)[0])
            for scalar, position in scalar_positions
        ]

    def raise_error(self) -> None:
        info = _ExceptionInfo.from_address(int(self.words[_EXCEPTION]))
        error_type, arguments, _ = pickle.loads(ctypes.string_at(info.data, info.size))
        raise error_type(*arguments or ())
