"""`init_from`: starting a new run from the weights of a trained agent."""

from pathlib import Path
from typing import Any

from tabdeep import checkpoint
from tabdeep.config import validate_settings
from tabdeep.envs.compatibility import find_mismatch
from tabdeep.envs.spaces import Spaces
from tabdeep.envs.task import Task
from tabdeep.errors import InputError
from tabdeep.policy.agent import is_finite
from tabdeep.training.trainer import Trainer
from tabdeep.utils import run_files
from tabdeep.utils.shell import format_command

MAX_MESSAGE_LENGTH = 400


class WarmStart:
    """The content of an agent file. Reading it needs none of the code that trained the agent."""

    def __init__(self, init_from: str) -> None:
        self.path = run_files.get_agent_path(Path(init_from).expanduser())
        self.content = checkpoint.read_checkpoint(self.path, "agent")

    def adapt_task(self, task: Task) -> None:
        """Give `task` the agent's spaces, so that the new model bins and scales as that one did."""
        with checkpoint.wrap_checkpoint_errors(self.path):
            spaces = validate_settings(Spaces, self.content["spaces"])
            compare_bounds = self.content["shape"].get("scale_inputs") != "none"
        if mismatch := find_mismatch(spaces, task.spaces.align_with(spaces), compare_bounds):
            raise self._make_mismatch_error(f"{task.name}. {mismatch}")
        task.spaces = spaces.model_copy(update={"masked": task.spaces.masked})

    def load_weights(self, trainer: Trainer) -> None:
        """Copy the weights. The optimizer, the replay buffer and a critic start afresh."""
        with checkpoint.wrap_checkpoint_errors(self.path):
            mismatch = self._find_model_mismatch(trainer)
            if mismatch is None:
                try:
                    trainer.algorithm.load_weights(self.content["model"])
                except RuntimeError as error:  # torch lists the keys and shapes that differ
                    mismatch = " ".join(str(error).split())[:MAX_MESSAGE_LENGTH].rstrip(".")
            if not is_finite(trainer.agent.model):
                raise InputError("it holds weights that are NaN or infinite")
        if mismatch:
            raise self._make_mismatch_error(f"this run: {mismatch}.")

    def _make_mismatch_error(self, details: str) -> InputError:
        message = f"init_from: {self.path} does not fit {details}"
        if (config_path := self.path.with_name(run_files.CONFIG_FILE)).is_file():
            flag = format_command(["--config", str(config_path)])
            message += f" To use that run's settings as well, add {flag}."
        return InputError(message)

    def _find_model_mismatch(self, trainer: Trainer) -> str | None:
        model = trainer.agent.model
        outputs = [
            "a policy's logits" if epsilon is None else "Q-values"
            for epsilon in (self.content["epsilon"], trainer.agent.epsilon)
        ]
        if outputs[0] != outputs[1]:
            return f"it holds {outputs[0]}, and {trainer.settings.algo} learns {outputs[1]}"
        if (kind := self.content["shape"]["kind"]) != model.shape.kind:
            return f"its model is of kind {kind}, and this run's is of kind {model.shape.kind}"
        if self.content["shape"].get("is_custom", False) != hasattr(model.shape, "is_custom"):
            stored_model = self.content["settings"].get("model")
            return f"its model is {stored_model}, and this run's is {trainer.settings.model}"
        stored: Any = validate_settings(type(model.shape), self.content["shape"])
        differences = [
            f"its {name} is {value!r:.60}, and this run's is {getattr(model.shape, name)!r:.60}"
            for name, value in stored
            if value != getattr(model.shape, name)
        ]
        return "; ".join(differences) or None
