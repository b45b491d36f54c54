"""The settings that every implementation trains with, mostly those of the `classic` presets."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, ClassVar, Literal


@dataclass(frozen=True)
class Task:
    name: str
    gymnasium_id: str
    inputs: int
    actions: int


GRIDWORLD = Task("gridworld", "tabdeep:tabdeep/GridWorld-v0", inputs=7, actions=4)
MOUNTAINCAR = Task("mountaincar", "MountainCar-v0", inputs=2, actions=3)


@dataclass(frozen=True, kw_only=True)
class Workload:
    algo: ClassVar[str]
    target_ratio: float = 2  # to the frames a second of rejax, or of the plain loop
    task: Task
    gamma: float
    learning_rate: float
    cycle_frames: int = 1  # collected between one round of updates and the next
    warmup_frames: int = 0  # collected before the first update
    untimed_frames: int  # a baseline's timed window opens after these
    # tabdeep trains to a budget, not a clock: it gets this many frames for each second asked for.
    budget: int
    overrides: dict[str, Any] = field(default_factory=dict)  # of tabdeep's `classic` preset


@dataclass(frozen=True, kw_only=True)
class TableWorkload(Workload):
    algo = "qlearning"
    epsilon_decay: float  # each episode
    epsilon_end: float
    step_limit: int
    random_start: bool = False
    rule: str = "q-learning"  # names the plain loop's agent


@dataclass(frozen=True, kw_only=True)
class NetworkWorkload(Workload):
    hidden: tuple[int, ...]
    activation: Literal["relu", "tanh"]
    minibatch: int
    max_grad_norm: float
    num_envs: int = 16
    normalize: bool = False  # observations and rewards, by running statistics

    @property
    def cycle_steps(self) -> int:
        return self.cycle_frames // self.num_envs

    @property
    def heads(self) -> tuple[int, ...]:
        """The number of outputs of each network that is trained."""
        return (self.task.actions,)

    def get_layer_shapes(self, outputs: int) -> list[tuple[int, int]]:
        return list(pairwise((self.task.inputs, *self.hidden, outputs)))

    @property
    def parameters(self) -> int:
        return sum(
            (rows + 1) * cols for head in self.heads for rows, cols in self.get_layer_shapes(head)
        )

    @property
    def forward_flops(self) -> int:
        weights = sum(
            rows * cols for head in self.heads for rows, cols in self.get_layer_shapes(head)
        )
        return 2 * weights * self.minibatch

    @property
    def update_flops(self) -> int:
        """Nominal: a backward pass takes two products for each of the forward pass."""
        return 3 * self.forward_flops


@dataclass(frozen=True, kw_only=True)
class PPO(NetworkWorkload):
    algo = "ppo"
    epochs: int
    gae_lambda: float
    entropy: float
    value_clip: float | None = None
    clip: float = 0.2
    value_weight: float = 0.5

    @property
    def minibatches(self) -> int:
        return self.cycle_frames // self.minibatch

    @property
    def cycle_updates(self) -> int:
        return self.epochs * self.minibatches

    @property
    def heads(self) -> tuple[int, ...]:
        return (self.task.actions, 1)


@dataclass(frozen=True, kw_only=True)
class DQN(NetworkWorkload):
    algo = "dqn"
    cycle_updates: int
    replay: int
    target_frames: int  # between copies to the target network
    epsilon_end: float
    # Short, so that the timed window sees mostly greedy actions, as most of a full run does.
    epsilon_frames: int = 1_000

    @property
    def target_updates(self) -> int:
        return self.target_frames * self.cycle_updates // self.cycle_frames

    @property
    def update_flops(self) -> int:
        return super().update_flops + self.forward_flops  # the target network's pass

    def compute_epsilon(self, frames: int) -> float:
        return max(self.epsilon_end, 1 - (1 - self.epsilon_end) * frames / self.epsilon_frames)


GRIDWORLD_TABLE = TableWorkload(
    task=GRIDWORLD,
    gamma=0.99,
    learning_rate=0.1,
    epsilon_decay=0.998,
    epsilon_end=0.05,
    step_limit=200,
    untimed_frames=500,
    budget=1_000_000,
)
MOUNTAINCAR_TABLE = replace(
    GRIDWORLD_TABLE,
    task=MOUNTAINCAR,
    gamma=0.95,
    epsilon_decay=0.9995,
    epsilon_end=0.01,
    step_limit=120,
    random_start=True,
)
ONE_FRAME_BATCHES = {"num_envs": 1, "batch_frames": 1}
# The classic MountainCar table on Gymnasium's own class, which has no such preset.
PYTHON_MOUNTAINCAR = {
    "env": "gymnasium.envs.classic_control:MountainCarEnv",
    "preset": "textbook",
    "max_steps": 120,
    "bins": 20,
    "initial_spread": 1.0,
    "gamma": 0.95,
    "learning_rate": 0.1,
    "epsilon": 1.0,
    "final_epsilon": 0.01,
    "epsilon_decay": 0.9995,
}
PLANNING_STEPS, N_STEP, TRACE_DECAY, TILINGS, TILES = 10, 4, 0.9, 8, 8


def make_textbook_workload(rule: str, **overrides: Any) -> TableWorkload:
    """One environment and an update every step, on MountainCar, with a constant ε of 0.1."""
    shared = {"gamma": 1.0, "learning_rate": 0.1}
    settings = {"preset": "textbook", "bins": 20, "epsilon": 0.1, "max_steps": 200}
    return replace(
        MOUNTAINCAR_TABLE,
        rule=rule,
        epsilon_decay=0.0,
        epsilon_end=0.1,
        step_limit=200,
        random_start=False,
        budget=200_000,
        overrides=settings | shared | overrides,
        **shared,
    )


WORKLOADS: dict[str, Workload] = {
    "gridworld-ppo": PPO(
        target_ratio=3,
        task=GRIDWORLD,
        hidden=(256, 256, 256),
        activation="relu",
        cycle_frames=16 * 2_048,
        epochs=10,
        minibatch=1_024,
        learning_rate=3e-4,
        gamma=0.99,
        gae_lambda=0.95,
        entropy=0.02,
        value_clip=0.2,
        max_grad_norm=0.5,
        untimed_frames=0,  # a cycle takes seconds, in which the cost of first calls is lost
        budget=65_536,
    ),
    "gridworld-dqn": DQN(
        task=GRIDWORLD,
        hidden=(256, 256, 256),
        activation="relu",
        cycle_frames=16,
        cycle_updates=1,
        minibatch=256,
        learning_rate=5e-4,
        gamma=0.97,
        replay=100_000,
        warmup_frames=2_000,
        target_frames=2_000,
        epsilon_end=0.05,
        max_grad_norm=10,
        untimed_frames=2_400,
        budget=32_000,
    ),
    "mountaincar-dqn": DQN(
        task=MOUNTAINCAR,
        hidden=(256, 256),
        activation="relu",
        cycle_frames=16,
        cycle_updates=8,
        minibatch=128,
        learning_rate=4e-3,
        gamma=0.98,
        replay=10_000,
        warmup_frames=1_000,
        target_frames=600,
        epsilon_end=0.07,
        max_grad_norm=10,
        untimed_frames=1_120,
        budget=8_000,
        # The preset has one environment, but rejax cannot take several steps between its updates.
        overrides={"num_envs": 16},
    ),
    "mountaincar-ppo": PPO(
        task=MOUNTAINCAR,
        hidden=(64, 64),
        activation="tanh",
        cycle_frames=16 * 16,
        epochs=4,
        minibatch=64,
        learning_rate=3e-4,
        gamma=0.99,
        gae_lambda=0.98,
        entropy=0.0,
        normalize=True,
        max_grad_norm=0.5,
        untimed_frames=1_024,
        budget=256_000,
    ),
    "table-wide": replace(
        GRIDWORLD_TABLE,
        budget=12_000_000,
        overrides={"preset": "tuned"},
    ),
    "table-gridworld": GRIDWORLD_TABLE,
    "table-mountaincar": MOUNTAINCAR_TABLE,
    "table-single": replace(GRIDWORLD_TABLE, target_ratio=5, overrides=ONE_FRAME_BATCHES),
    "table-single-python": replace(
        MOUNTAINCAR_TABLE,
        target_ratio=0.7,
        budget=100_000,
        overrides=ONE_FRAME_BATCHES | PYTHON_MOUNTAINCAR,
    ),
    "monte-carlo": make_textbook_workload("monte-carlo", algo="monte-carlo"),
    "dyna-q": make_textbook_workload("dyna-q", algo="dyna-q", planning_steps=PLANNING_STEPS),
    "n-step-sarsa": make_textbook_workload("n-step-sarsa", algo="sarsa", n_step=N_STEP),
    "sarsa-lambda": make_textbook_workload("sarsa-lambda", algo="sarsa", trace_decay=TRACE_DECAY),
    "tiled-sarsa-lambda": make_textbook_workload(
        "tiled-sarsa-lambda",
        algo="sarsa",
        trace_decay=TRACE_DECAY,
        model="tiles",
        tilings=TILINGS,
        bins=TILES,
    ),
}
