"""The optimal mean return of a task, against which scores are compared."""

import hashlib
import json
from contextlib import suppress
from typing import Literal, NamedTuple

from tabdeep.envs.compiled import CompiledTask
from tabdeep.envs.task import Task
from tabdeep.evaluation import grid_solver
from tabdeep.evaluation.backward_induction import solve_transition_model
from tabdeep.jit import get_cached_kernel
from tabdeep.jit.disk_cache import get_cache_directory
from tabdeep.utils.files import write_text


class Optimum(NamedTuple):
    value: float
    kind: Literal["exact", "numerical", "upper bound"]


def compute_optimal_return(task: Task, max_steps: int) -> Optimum | None:
    """Return the best mean return within `max_steps`, or None if the task cannot be solved."""
    if (model := task.get_transition_model()) is not None:
        return Optimum(solve_transition_model(model, max_steps), "exact")
    if isinstance(task, CompiledTask) and task.is_solvable_on_grid:
        return Optimum(_solve_on_grid_with_cache(task, max_steps), "numerical")
    if (bound := task.compute_return_bound(max_steps)) is not None:
        return Optimum(bound, "upper bound")
    return None


def _solve_on_grid_with_cache(task: CompiledTask, max_steps: int) -> float:
    """Solving takes a second, so the result is stored in numba's cache directory."""
    directory = get_cache_directory(get_cached_kernel(task.dynamics.step))
    if directory is None or task.layout is not None:
        return grid_solver.solve_on_grid(task, max_steps)
    inputs = task.dynamics.digest, task.spaces, task.max_steps, grid_solver.SOURCE
    key = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    path = directory / f"optimum-{key}-{max_steps}.txt"
    with suppress(OSError, ValueError, TypeError):
        (value,) = json.loads(path.read_text(encoding="utf-8"))  # a truncated list does not parse
        return value
    value = grid_solver.solve_on_grid(task, max_steps)
    with suppress(OSError):
        write_text(path, json.dumps([value]))
    return value
