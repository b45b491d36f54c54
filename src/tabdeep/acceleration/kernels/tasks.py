"""Running a graph of tasks on several threads. A task is an instruction table.

A task whose predecessors are complete is published in a queue that all threads take from. The
calling thread takes tasks too, so it never waits for one that no thread has started. An idle
worker reads only the queue, so a graph's memory may be freed as soon as its call returns.
"""

from typing import Any

import numpy as np

from tabdeep.acceleration.kernels.compilation import Kernel, inline
from tabdeep.acceleration.kernels.intrinsics import (
    add_atomic,
    as_pointer,
    call_address,
    exchange_atomic,
    load_atomic,
)
from tabdeep.acceleration.kernels.operands import SUCCESS, WORD_BYTES

# The words of the queue. Each slot holds the address of a ready task, or 0.
LOCK, CALL_COUNT, SLOT_COUNT, REMAINING, STATUS, INTERPRETER, SLOTS = 0, 1, 2, 8, 9, 10, 16
MAX_TASKS = 256
# The words of a task. The addresses of its successors follow.
TABLE, SLOT, PREDECESSOR_COUNT, PENDING, SUCCESSOR_COUNT, SUCCESSORS = range(6)
# A worker returns to Python after this many tasks, or this many loads from an empty queue.
_TASKS_PER_CALL, _MAX_IDLE_LOADS = 256, 2_000_000


@inline()
def _take_task(queue: Any) -> int:
    for slot in range(SLOTS, SLOTS + load_atomic(queue, SLOT_COUNT)):
        address = exchange_atomic(queue, slot, 0) if load_atomic(queue, slot) else 0
        if address:
            return address
    return 0


@inline()
def _run_ready_tasks(queue: Any) -> int:
    """Take a task, and follow it with one ready successor at a time, whose inputs are in cache."""
    address, task_count = _take_task(queue), 0
    while address:
        task, address = as_pointer(address, np.int64), 0
        if load_atomic(queue, STATUS) == SUCCESS:
            status = call_address(queue[INTERPRETER], (task[TABLE],))
            if status != SUCCESS:
                exchange_atomic(queue, STATUS, status)
        for index in range(SUCCESSORS, SUCCESSORS + task[SUCCESSOR_COUNT]):
            successor = as_pointer(task[index], np.int64)
            if add_atomic(successor, PENDING, -1) == 1:
                successor[PENDING] = successor[PREDECESSOR_COUNT]
                if address:
                    exchange_atomic(queue, SLOTS + successor[SLOT], task[index])
                else:
                    address = task[index]
        add_atomic(queue, REMAINING, -1)
        task_count += 1
    return task_count


@Kernel
def run_task_graph(address: int) -> int:
    """The fields are the queue, the task count, and the tasks in a topological order."""
    fields = as_pointer(address, np.int64)
    queue, task_count = as_pointer(fields[0], np.int64), fields[1]
    tasks = as_pointer(address + 2 * WORD_BYTES, np.int64)
    if exchange_atomic(queue, LOCK, 1) == 1:  # another thread's graph is using the queue
        for index in range(task_count):
            status = call_address(queue[INTERPRETER], (as_pointer(tasks[index], np.int64)[TABLE],))
            if status != SUCCESS:
                return status
        return SUCCESS
    add_atomic(queue, CALL_COUNT, 1)
    exchange_atomic(queue, REMAINING, task_count)
    exchange_atomic(queue, SLOT_COUNT, task_count)
    for index in range(task_count):
        if as_pointer(tasks[index], np.int64)[PREDECESSOR_COUNT] == 0:
            exchange_atomic(queue, SLOTS + index, tasks[index])
    while load_atomic(queue, REMAINING):
        _run_ready_tasks(queue)
    status = exchange_atomic(queue, STATUS, SUCCESS)
    exchange_atomic(queue, LOCK, 0)
    return status


@Kernel
def serve_queue(address: int) -> int:
    """A worker's loop. Returns the number of tasks that it ran."""
    queue = as_pointer(address, np.int64)
    task_count = idle_loads = 0
    while task_count < _TASKS_PER_CALL and idle_loads < _MAX_IDLE_LOADS:
        completed_count = _run_ready_tasks(queue)
        task_count += completed_count
        idle_loads = 0 if completed_count else idle_loads + 4 + load_atomic(queue, SLOT_COUNT)
    return task_count
