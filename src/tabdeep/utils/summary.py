"""The schema of summary.json, shared by its writers and readers.

A field with a default may be absent from the file: a run that has not finished has no results,
and a run stored in format 1 has none of the later fields.
"""

from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat

Status = Literal["running", "interrupted", "failed", "unfinished", "done"]


class Record(BaseModel, extra="allow", defer_build=True):
    """A JSON object. Unknown keys are kept, so rewriting a file loses nothing."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, without the fields that were never set."""
        return self.model_dump(mode="json", exclude_unset=True)


class OptimumRecord(Record):
    value: FiniteFloat
    kind: str


class EvaluationRecord(Record):
    """The result of an evaluation, also the content of eval.json."""

    episodes: int
    seed: int | None = None
    sample: bool = False
    max_steps: int | None = None
    return_mean: FiniteFloat
    return_std: float | None = None
    return_ci95: tuple[float, float] | None = None
    optimum: OptimumRecord | None = None
    info: dict[str, float | None] = {}  # the mean over episodes of each `info` metric
    cut_rate: float | None = None  # fraction of episodes truncated by the fallback step limit
    unseen_state_rate: float | None = None  # fraction of steps in states that training never saw
    random_return: float | None = None  # of the uniform policy over legal actions
    sampled_return: float | None = None  # of the behaviour policy

    @property
    def metrics(self) -> dict[str, float]:
        """The episode length, the success rate and the task's own metrics."""
        extras = self.model_extra or {}
        return {name: value for name, value in extras.items() if isinstance(value, int | float)}


class BestRecord(Record):
    """The agent in best.safetensors."""

    frames: int
    evaluation: EvaluationRecord


class ModelInfo(Record):
    kind: str  # table, tiles or network
    parameters: int
    bytes: int  # the size of agent.safetensors
    action_seconds: float | None = None  # the latency of one greedy action
    binned_dimensions: int | None = None  # dimensions whose distinct values a table merges


class FirstSuccess(Record):
    episode: int
    frames: int


class RunSummary(Record):
    status: Status
    error: str | None = None
    algo: str | None = None
    env: str | None = None
    seed: int | None = None
    frames: int = 0
    episodes: int = 0
    train_seconds: float = 0.0
    stopped_early: bool = False  # by a callback
    evaluation: EvaluationRecord | None = None
    best: BestRecord | None = None
    transfer: dict[str, EvaluationRecord] = {}  # evaluations on changed tasks, by label
    agent: ModelInfo | None = None
    goal_reached: bool | None = None  # None if the task does not define success
    first_success: FirstSuccess | None = None
    episodes_stride: int = 1  # episodes.csv holds one episode in this many
    seconds: dict[str, float] = {}  # by phase of the training loop
    notes: list[str] = []  # what was decided from the probe of the environment
    run_id: str | None = None
    versions: dict[str, Any] = {}
    source_hashes: dict[str, str] = {}  # of the user's code
