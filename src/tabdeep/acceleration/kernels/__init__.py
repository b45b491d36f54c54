"""The compiled code: the interpreter, and the kernels that its instructions call.

An instruction is a run of int64 words: its kernel's address, its length in bytes, and its fields.
A kernel takes the address of the fields and returns a status. Shapes, strides, dtypes and
addresses are all fields, so a new shape or algorithm compiles nothing.

No module here imports torch, so that `__main__` starts quickly.
"""
