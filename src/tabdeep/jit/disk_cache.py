"""Numba's disk cache, made optional: an entry that cannot be read or written is recompiled."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted

from tabdeep.jit.kernel import Kernel
from tabdeep.jit.snapshot import VOLATILE_PREFIX

CHECKSUM_BYTES = 32


def enable_disk_cache(dispatcher: Any) -> None:
    is_volatile = dispatcher.py_func.digest.startswith(VOLATILE_PREFIX)
    if dispatcher is not dispatcher.py_func and not is_volatile:  # the same without the JIT
        with suppress(RuntimeError, OSError):  # numba found no writable directory
            dispatcher._cache = _OptionalCache(dispatcher.py_func)


def get_cache_directory(kernel: Kernel) -> Path | None:
    path = kernel.stats.cache_path if is_jitted(kernel.dispatcher) else None
    return Path(path) if path else None


class _ChecksummedFile(IndexDataCacheFile):
    """Corrupt machine code would still unpickle, and then crash the process."""

    def _dump(self, value: Any) -> bytes:
        data = super()._dump(value)
        return data + hashlib.sha256(data).digest()  # pickle ignores trailing bytes

    def _load_data(self, name: str) -> Any:
        data = Path(self._data_path(name)).read_bytes()
        if hashlib.sha256(data[:-CHECKSUM_BYTES]).digest() != data[-CHECKSUM_BYTES:]:
            return None
        return super()._load_data(name)


class _OptionalCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # The function's name holds its digest, so the source file's stamp adds nothing.
        self._cache_file = _ChecksummedFile(self.cache_path, self._impl.filename_base, None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            result = super().load_overload(signature, context)
        except Exception:  # unpickling a corrupt index can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that save at once can give one data file to different signatures.
        return result if result and result.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # the address of a large global array
            with suppress(Exception):
                super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> tuple:
        return signature, codegen.magic_tuple(), _get_field_names(signature)


def _get_field_names(argument_types: Any) -> tuple:
    """A named tuple's class is pickled by name, which would hide a reordering of its fields."""
    return tuple(
        (getattr(argument, "fields", None), _get_field_names(argument.types))
        for argument in argument_types
        if hasattr(argument, "types")
    )
