"""What numba lacks for working on raw memory: pointers, indirect calls and atomic operations."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# Numba's type stubs count the typing context as an argument that callers pass.
intrinsic: Any = extending.intrinsic
_WORD = ir.IntType(64)
VECTOR_LENGTH = 8


@intrinsic
def as_pointer(_: Any, address: Any, scalar_type: Any) -> Any:
    """`address` as a pointer that can be indexed, such as `as_pointer(address, np.int64)[2]`."""
    pointer_type = types.CPointer(scalar_type.instance_type)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        # LLVM may rewrite the address `base + offset` as a pointer `offset` advanced by `base`.
        # Where inlining then makes the offset 0, it would delete the access as a null dereference.
        # llvmlite's own `add` does not know this attribute.
        set.add(builder.function.attributes, "null_pointer_is_valid")
        return builder.inttoptr(args[0], context.get_value_type(pointer_type))

    return pointer_type(types.int64, scalar_type), generate


@intrinsic(prefer_literal=True)
def allocate_stack(_: Any, byte_count: Any) -> Any:
    """The address of `byte_count` bytes, a constant, on the calling thread's stack."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory = cgutils.alloca_once(builder, ir.IntType(8), size=byte_count.literal_value)
        memory.align = 64
        return builder.ptrtoint(memory, _WORD)

    return types.int64(byte_count), generate


@intrinsic
def call_address(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address` with a tuple of int64 values, and return its int64."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        function_type = ir.FunctionType(_WORD, [_WORD] * len(arguments))
        function = builder.inttoptr(args[0], function_type.as_pointer())
        return builder.call(function, cgutils.unpack_tuple(builder, args[1]))

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), generate


@intrinsic(prefer_literal=True)
def call_specialized(typing: Any, function: Any, case: Any, case_count: Any, arguments: Any) -> Any:
    """Call `function(case, *arguments)`, inlined once for each case below a constant count.

    In each copy `case` is a constant, so branches on it leave the loops, which then vectorise.
    """
    signature = function.get_call_type(typing, (types.int64, *arguments), {})

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        call = context.get_function(function, signature)
        values = cgutils.unpack_tuple(builder, args[3])
        end = builder.append_basic_block()
        switch = builder.switch(args[1], end)
        for constant in map(_WORD, range(case_count.literal_value)):
            block = builder.append_basic_block()
            switch.add_case(constant, block)
            builder.position_at_end(block)
            call(builder, [constant, *values])
            builder.branch(end)
        builder.position_at_end(end)
        return context.get_dummy_value()

    return types.none(function, types.int64, case_count, arguments), generate


def _get_input_scope(module: Any) -> Any:
    domain = module.add_metadata(["kernel"])
    return module.add_metadata([module.add_metadata(["inputs", domain])])


@intrinsic
def load_input(_: Any, pointer: Any, index: Any) -> Any:
    """`pointer[index]`, promising that no earlier `store_output` in this call wrote there.

    Without the promise, LLVM takes a scalar loop whenever an operation is in place.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = builder.load(builder.gep(args[0], [args[1]]))
        value.set_metadata("alias.scope", _get_input_scope(builder.module))
        return value

    return pointer.dtype(pointer, types.int64), generate


@intrinsic
def store_output(_: Any, pointer: Any, index: Any, value: Any) -> Any:
    """`pointer[index] = value`: see `load_input`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        store = builder.store(args[2], builder.gep(args[0], [args[1]]))
        store.set_metadata("noalias", _get_input_scope(builder.module))
        return context.get_dummy_value()

    return types.none(pointer, types.int64, pointer.dtype), generate


@intrinsic
def copy_permuted(_: Any, target: Any, source: Any, indices: Any, offset: Any, start: Any) -> Any:
    """`target[offset + i] = source[start + indices[offset + i] % n]`, for i below n.

    n is VECTOR_LENGTH, and the pointers are to int32. With AVX2 this is one permutation.
    """
    vector_type = ir.VectorType(ir.IntType(32), VECTOR_LENGTH)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def locate(pointer: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [index]), vector_type.as_pointer())

        values = result = builder.load(locate(args[1], args[4]), align=4)
        lanes = builder.load(locate(args[2], args[3]), align=4)
        lanes = builder.and_(lanes, vector_type([VECTOR_LENGTH - 1] * VECTOR_LENGTH))
        for lane in map(_WORD, range(VECTOR_LENGTH)):
            value = builder.extract_element(values, builder.extract_element(lanes, lane))
            result = builder.insert_element(result, value, lane)
        builder.store(result, locate(args[0], args[3]), align=4)
        return context.get_dummy_value()

    return types.none(target, source, indices, types.int64, types.int64), generate


@intrinsic
def load_atomic(_: Any, pointer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "seq_cst", 8)

    return types.int64(pointer, types.int64), generate


def _define_atomic_update(operation: str) -> Any:
    """An intrinsic that updates `pointer[index]` with `value`, and returns the previous value."""

    def update_atomic(_: Any, pointer: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            word = builder.gep(args[0], [args[1]])
            return builder.atomic_rmw(operation, word, args[2], "seq_cst")

        return types.int64(pointer, types.int64, types.int64), generate

    return intrinsic(update_atomic)


exchange_atomic = _define_atomic_update("xchg")
add_atomic = _define_atomic_update("add")
