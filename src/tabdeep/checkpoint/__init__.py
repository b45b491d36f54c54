"""Storing agents and runs: the file format, its migrations, and users' attributes."""

from tabdeep.checkpoint.file_format import (
    FORMAT,
    read_checkpoint,
    wrap_checkpoint_errors,
    write_checkpoint,
)

__all__ = ["FORMAT", "read_checkpoint", "wrap_checkpoint_errors", "write_checkpoint"]
