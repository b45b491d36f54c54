"""Hashes of the user's source files, so that results of different code are never combined.

Modules are located and parsed, never imported. Hashes are keyed by what the caller gave: a module
name, the path of a file, or the `module:Name` of an object in memory.
"""

import ast
import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from tabdeep.errors import InputError
from tabdeep.utils.object_hashes import is_library_path
from tabdeep.utils.user_code import (
    ENTRY_POINT_PREFIX,
    get_entry_point_module,
    list_specs,
    register_entry_point,
    registered_objects,
)

SourceHashes = dict[str, str]
SOURCE_HASHES_KEY = "source_hashes"
ENTRY_POINT_PATTERN = re.compile(r"([\w.]+):[\w./-]+")


def compute_source_hashes(*names: str) -> SourceHashes:
    """Hash the code behind settings such as `env` and `algo`, with its local imports."""
    pending = [name.rpartition(":")[0] for name in names]
    specs = [spec for name in names for spec in list_specs(name.rpartition(":")[2])]
    pending += map(get_entry_point_module, specs)
    keys = [*names, *(ENTRY_POINT_PREFIX + name for name in names)]
    hashes = {key: registered_objects[key].hash for key in keys if key in registered_objects}
    visited: set[str] = set()
    while pending:
        module = pending.pop()
        if module in visited:
            continue
        visited.add(module)
        if not module.endswith(".py"):
            pending.append(module.rpartition(".")[0])  # importing a module runs its package too
        if path := _find_local_source(module):
            hashes[module] = _hash_source(path)
            pending += (_prefer_sibling(name, module) for name in _find_imports(path, module))
    return dict(sorted(hashes.items()))


def check_sources_unchanged(hashes: Mapping[str, str], context: str, advice: str) -> None:
    """Raise InputError naming each file or object whose hash differs from its entry in `hashes`."""
    check_ids_registered(hashes)
    paths = {module: _find_local_source(module) for module in hashes}
    edited = [
        str(path) for module, path in paths.items() if path and _hash_source(path) != hashes[module]
    ]
    edited += [
        name
        for name, entry in registered_objects.items()
        if hashes.get(name, entry.hash) != entry.hash
    ]
    if edited:
        raise InputError(f"{', '.join(edited)} changed since {context}. {advice}")


def check_ids_registered(hashes: Mapping[str, str]) -> None:
    """Raise InputError if an id that stood for a user's class no longer does."""
    for key in hashes.keys() - registered_objects.keys():
        if (env := key.removeprefix(ENTRY_POINT_PREFIX)) != key:
            register_entry_point(env)
            if key not in registered_objects:
                raise InputError(
                    f"env {env} stood for a class of yours in this run, and here it does not. "
                    "Register that class under the id again first."
                )


def _find_local_source(module: str) -> Path | None:
    """The source file of `module`, unless it belongs to Python, tabdeep or an installed library."""
    if module.endswith(".py") and Path(module).expanduser().is_file():
        return Path(module).expanduser()
    parts = module.split(".")
    if parts[0] in ("__main__", "tabdeep") or not all(part.isidentifier() for part in parts):
        return None
    for directory in _iterate_import_roots(parts[0]):
        base = directory.joinpath(*parts)
        for path in filter(Path.is_file, (base / "__init__.py", base.with_suffix(".py"))):
            return None if is_library_path(path) else path
    return None


def _iterate_import_roots(package: str) -> Iterator[Path]:
    yield from (Path(entry).absolute() for entry in [*sys.path, ""])
    # An editable install is found by an import hook. A top-level lookup imports nothing.
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(package)
        if spec and spec.has_location and spec.origin:
            directory = Path(spec.origin).parent
            yield directory.parent if spec.submodule_search_locations else directory


def _parse_source(path: Path) -> ast.Module:
    """The module's statements. A syntax error is left for the import to report."""
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _is_main_block(node: ast.stmt) -> bool:
    return (
        isinstance(node, ast.If)
        and not node.orelse
        and ast.unparse(node.test) == "__name__ == '__main__'"
    )


def _hash_source(path: Path) -> str:
    """Line endings do not count, and nor does the `__main__` block, which an import skips."""
    lines = path.read_bytes().splitlines()
    for node in filter(_is_main_block, reversed(_parse_source(path).body)):
        del lines[node.lineno - 1 : node.end_lineno]
    return hashlib.sha256(b"\n".join(lines)).hexdigest()


def _prefer_sibling(name: str, importer: str) -> str:
    """A file that was given by its path imports from its own directory."""
    if not importer.endswith(".py"):
        return name
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        base = Path(importer).parent.joinpath(*parts[:length])
        for path in (base / "__init__.py", Path(f"{base}.py")):
            if path.expanduser().is_file():
                return path.as_posix()
    return name


def _find_imports(path: Path, module: str) -> Iterator[str]:
    """Candidate module names: imports at any depth, and `module:Name` strings (entry points)."""
    module = path.stem if module.endswith(".py") else module
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    statements = [node for node in _parse_source(path).body if not _is_main_block(node)]
    for node in ast.walk(ast.Module(statements, [])):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(name, names, level):
                with suppress(ImportError):
                    parent = importlib.util.resolve_name("." * level + (name or ""), package)
                    yield from (f"{parent}.{alias.name}" for alias in names)
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield name
            case ast.Constant(str(text)) if entry_point := ENTRY_POINT_PATTERN.fullmatch(text):
                yield entry_point[1]
