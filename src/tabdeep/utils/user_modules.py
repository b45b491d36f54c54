"""Importing a `module:Name` or `path/to/file.py:Name`, and recording the ids that it registers."""

import hashlib
import importlib
import importlib.util
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from tabdeep.errors import InputError, UserCodeError
from tabdeep.utils.construction_seed import seed_construction
from tabdeep.utils.user_code import registered_objects, wrap_user_errors

# A module is imported once for all the runs of a process, so no run's seed applies.
IMPORT_SEED = 0

_file_modules: dict[Path, tuple[bytes, ModuleType]] = {}  # with the source that was executed

# By module name. Reloading a module replaces its ModuleSpec, which invalidates the record.
_registered_specs: dict[str, tuple[ModuleSpec | None, dict[str, EnvSpec]]] = {}


def find_user_object(name: str) -> Any:
    """Return the object that `module:Name` or `file.py:Name` stands for, or None."""
    if entry := registered_objects.get(name):
        return entry.load()
    module_name, _, attribute = name.rpartition(":")
    return getattr(import_user_module(module_name), attribute, None) if module_name else None


def import_user_class(name: str, base: type) -> Any:
    """Return the subclass of `base` that `name` stands for, or None if it is something else."""
    found = find_user_object(name)
    return found if isinstance(found, type) and issubclass(found, base) else None


def import_user_module(name: str) -> ModuleType:
    """Import a module by name, from the working directory too, or by the path of its file."""
    if name.endswith(".py"):
        return _import_file(Path(name).expanduser().resolve())
    if name in sys.modules:
        return importlib.import_module(name)
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(
            f"{name!r} is not a module name or a .py file. Write maze:Name or path/maze.py:Name."
        )
    _add_import_root(Path.cwd())  # which a console script lacks
    try:
        return _run_import(name, lambda: importlib.import_module(name))
    except UserCodeError as error:
        cause = error.__cause__
        if isinstance(cause, ModuleNotFoundError) and f"{name}.".startswith(f"{cause.name}."):
            raise InputError(f"There is no module {name} here or among those installed.") from None
        raise


def _add_import_root(directory: Path) -> None:
    if str(directory) not in sys.path:
        sys.path.append(str(directory))


@contextmanager
def _guard_import(name: str) -> Iterator[None]:
    with wrap_user_errors(f"Importing your module {name} failed"), seed_construction(IMPORT_SEED):
        yield


def _run_import(name: str, load: Callable[[], ModuleType]) -> ModuleType:
    previous_specs = dict(gymnasium.registry)
    with _guard_import(name):
        module = load()
    _record_specs(module, previous_specs)
    return module


def _import_file(path: Path) -> ModuleType:
    """Execute the file once for each content, as a module that shadows no other."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    source = path.read_bytes()
    if path not in _file_modules or _file_modules[path][0] != source:
        _add_import_root(path.parent)  # for the modules beside it
        path_hash = hashlib.sha256(bytes(path)).hexdigest()[:8]
        name = re.sub(r"\W", "_", f"{path.stem}_{path_hash}")
        module = _run_import(str(path), lambda: _execute_source(name, path, source))
        _file_modules[path] = source, module
    return _file_modules[path][1]


def _execute_source(name: str, path: Path, source: bytes) -> ModuleType:
    spec: Any = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    # Not through the loader, whose bytecode cache misses an edit within the same second.
    exec(compile(source, path, "exec"), vars(module))
    return module


def get_registered_specs(module: ModuleType, execute: bool = False) -> dict[str, EnvSpec]:
    """Return the Gymnasium specs that importing `module` registered, by id.

    They are unknown if the caller imported it first. With `execute`, a second instance of the
    module is then executed to find them.
    """
    name, module_spec = module.__name__, vars(module).get("__spec__")
    if name in _registered_specs and _registered_specs[name][0] is module_spec:
        return _registered_specs[name][1]
    if not (execute and name != "__main__" and module_spec and module_spec.loader):
        return {}
    _registered_specs[name] = module_spec, {}  # the module's own code may lead back here
    previous_specs = dict(gymnasium.registry)
    with warnings.catch_warnings(action="ignore"), _guard_import(name):
        module_spec.loader.exec_module(importlib.util.module_from_spec(module_spec))
    _record_specs(module, previous_specs)
    gymnasium.registry.update(previous_specs)
    return _registered_specs[name][1]


@contextmanager
def apply_registered_specs(module_name: str) -> Iterator[None]:
    """Within the block, `gymnasium.make` resolves the module's own ids to the module's classes."""
    is_file = module_name.endswith(".py")
    module = import_user_module(module_name) if is_file else sys.modules.get(module_name)
    specs = get_registered_specs(module) if module else {}
    previous_specs = {key: gymnasium.registry[key] for key in specs if key in gymnasium.registry}
    gymnasium.registry.update(specs)
    try:
        yield
    finally:
        gymnasium.registry.update(previous_specs)


def _record_specs(module: ModuleType, previous_specs: dict[str, EnvSpec]) -> None:
    specs = {
        key: spec for key, spec in gymnasium.registry.items() if spec is not previous_specs.get(key)
    }
    _registered_specs[module.__name__] = vars(module).get("__spec__"), specs
    # What a built-in id means must not depend on which modules earlier runs have named.
    for key in specs.keys() & previous_specs.keys():
        if str(previous_specs[key].entry_point).startswith("gymnasium."):
            gymnasium.registry[key] = previous_specs[key]
