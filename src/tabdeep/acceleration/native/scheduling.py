"""Grouping instructions into tasks that may run side by side.

The grouping depends on the instructions alone, and tasks that share memory are ordered, so every
thread count and every timing gives the same bits. Sets of positions are bit masks.
"""

from dataclasses import dataclass, field
from itertools import groupby

from tabdeep.acceleration.kernels.tasks import MAX_TASKS
from tabdeep.acceleration.native.instruction import Instruction
from tabdeep.acceleration.native.optimization import list_accesses

# In estimated nanoseconds. Below these, moving data between cores costs more than it saves.
MIN_TASK_COST = 4_000
MIN_PARALLEL_SAVING = 15_000
# The search for dependencies is quadratic.
MAX_PARALLEL_INSTRUCTIONS = 1_000


@dataclass(eq=False)
class Task:
    instructions: list[Instruction] = field(default_factory=list)
    predecessors: set[int] = field(default_factory=set)  # by index in the stage
    ancestors: int = 0  # includes the task itself


# Stages run one after another. A stage is a graph of tasks, in a topological order.
Stage = list[Task]


def schedule_instructions(instructions: list[Instruction]) -> list[Stage]:
    stages = []
    for is_barrier, group in groupby(instructions, key=lambda instruction: instruction.is_barrier):
        segment = list(group)
        cost = sum(instruction.cost for instruction in segment)
        is_large = cost > 2 * MIN_PARALLEL_SAVING and len(segment) <= MAX_PARALLEL_INSTRUCTIONS
        tasks = _group_into_tasks(segment) if is_large and not is_barrier else []
        saving = cost - _measure_critical_path(tasks)
        is_parallel = 1 < len(tasks) <= MAX_TASKS and saving >= MIN_PARALLEL_SAVING
        stages.append(tasks if is_parallel else [Task(segment, ancestors=1)])
    return stages


def _find_dependencies(instructions: list[Instruction]) -> list[set[int]]:
    dependencies: list[set[int]] = [set() for _ in instructions]
    for accesses in list_accesses(instructions).values():
        spans = [(a.position, a.region.start, a.region.start + a.region.size) for a in accesses]
        writes = [span for span, access in zip(spans, accesses, strict=True) if access.is_write]
        for position, start, stop in writes:
            for other, other_start, other_stop in spans:
                if other != position and start < other_stop and other_start < stop:
                    dependencies[max(position, other)].add(min(position, other))
    return dependencies


def _group_into_tasks(instructions: list[Instruction]) -> list[Task]:
    """A cheap instruction joins a task that already follows all that it depends on."""
    tasks: list[Task] = []
    task_indices: list[int] = []
    for instruction, positions in zip(instructions, _find_dependencies(instructions), strict=True):
        predecessors = {task_indices[position] for position in positions}
        ancestors = 0
        for index in predecessors:
            ancestors |= tasks[index].ancestors
        index = max(predecessors, default=-1)
        if index < 0 or ancestors != tasks[index].ancestors or instruction.cost >= MIN_TASK_COST:
            index = len(tasks)
            tasks.append(Task([], predecessors, ancestors | 1 << index))
        tasks[index].instructions.append(instruction)
        task_indices.append(index)
    return tasks


def _measure_critical_path(tasks: list[Task]) -> float:
    finish_times: list[float] = []
    for task in tasks:
        start_time = max((finish_times[index] for index in task.predecessors), default=0.0)
        finish_times.append(start_time + sum(item.cost for item in task.instructions))
    return max(finish_times, default=0.0)
