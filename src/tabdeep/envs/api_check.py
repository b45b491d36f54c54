"""One trial `reset` and `step`, which find an outdated API and the source of action masks."""

import inspect
from dataclasses import dataclass
from typing import Any, Literal

import gymnasium
import numpy as np

from tabdeep.envs.spaces import Spaces
from tabdeep.envs.wrappers import MASK_KEY, IndexedActions, get_method_mask
from tabdeep.errors import InputError

MaskSource = Literal["action_masks()", "info['action_mask']"]

RESET_SIGNATURE = "reset(self, *, seed=None, options=None) -> (observation, info)"
STEP_SIGNATURE = "step(self, action) -> (observation, reward, terminated, truncated, info)"


@dataclass
class Conventions:
    """How an environment provides masks, and takes MultiDiscrete actions."""

    mask_source: MaskSource | None = None
    takes_tuples: bool = False  # it hashes or compares its action, which an array does not allow


def check_api(name: str, env: gymnasium.Env, spaces: Spaces, use_masks: bool) -> Conventions:
    """Raise InputError if `env` has the API of the old Gym, and return its conventions.

    Any other failure is left to training, which reports it in the run's summary.
    """
    has_method = use_masks and env.has_wrapper_attr("action_masks")
    trial = _Trial(name, spaces, use_masks, "action_masks()" if has_method else None)
    if trial.succeeds(env):
        return Conventions(trial.mask_source)
    if spaces.action_sizes and trial.succeeds(env, as_tuple=True):
        return Conventions(trial.mask_source, takes_tuples=True)
    # A wrapper that unpacks an outdated result raises an error that does not name the cause.
    if env is not env.unwrapped:
        _Trial(name, spaces, use_masks=False).succeeds(env.unwrapped, ("seed", "options"))
    return Conventions(trial.mask_source)


@dataclass
class _Trial:
    name: str
    spaces: Spaces
    use_masks: bool
    mask_source: MaskSource | None = None

    def succeeds(
        self, env: gymnasium.Env, keywords: tuple[str, ...] = ("seed",), as_tuple: bool = False
    ) -> bool:
        """Whether `reset`, which must accept `keywords`, and then `step` raise no error."""
        try:
            self._run(env, keywords, as_tuple)
        except InputError:
            raise
        except (Exception, SystemExit):
            return False
        return True

    def _run(self, env: gymnasium.Env, keywords: tuple[str, ...], as_tuple: bool) -> None:
        try:
            inspect.signature(env.reset).bind(**dict.fromkeys(keywords))
        except TypeError:
            problem = f"reset() must take {' and '.join(keywords)}"
            raise self._make_error(problem, RESET_SIGNATURE) from None
        result: Any = env.reset(seed=0)
        if not (_has_length(result, 2) and isinstance(result[1], dict | None)):
            raise self._make_error("reset() must return a pair", RESET_SIGNATURE)
        mask = self._read_mask(env, result[1]) if self.use_masks else None
        if mask is not None and not mask.any():
            return
        action = self.spaces.first_action + (0 if mask is None else int(mask.argmax()))
        indexed = IndexedActions(env, self.spaces, as_tuple) if self.spaces.action_sizes else env
        result = indexed.step(action)
        if not _has_length(result, 5):
            count = len(result) if isinstance(result, tuple | list) else 1
            raise self._make_error(f"step() must return 5 values, not {count}", STEP_SIGNATURE)
        if self.use_masks and not result[2]:
            self._read_mask(env, result[4])

    def _read_mask(self, env: gymnasium.Env, info: dict[str, Any] | None) -> np.ndarray | None:
        if self.mask_source == "action_masks()":
            mask = get_method_mask(env.get_wrapper_attr("action_masks"))
        elif (mask := (info or {}).get(MASK_KEY)) is not None:
            self.mask_source = "info['action_mask']"
        try:
            return None if mask is None else self.spaces.flatten_mask(mask)
        except ValueError as error:
            raise InputError(
                f"env {self.name}: {error}. Correct {self.mask_source}, or use --action-mask off."
            ) from None

    def _make_error(self, problem: str, signature: str) -> InputError:
        return InputError(f"env {self.name}: {problem}. Gymnasium's signature is {signature}.")


def _has_length(result: Any, length: int) -> bool:
    return isinstance(result, tuple | list) and len(result) == length
