"""Constructing a Gymnasium environment from an id, a class, a factory or an instance."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from tabdeep.config.env_kwargs import decode_value
from tabdeep.config.env_specs import GRIDWORLD_ID, find_spec, is_builtin_spec
from tabdeep.errors import InputError, UserCodeError
from tabdeep.utils.construction_seed import seed_construction
from tabdeep.utils.user_code import registered_objects, wrap_user_errors
from tabdeep.utils.user_modules import apply_registered_specs, find_user_object

Wrapper = Callable[[gymnasium.Env], gymnasium.Env]


def resolve_spec(name: str) -> EnvSpec:
    """Return the spec of an id, or of the class, factory or instance that `name` stands for."""
    target = find_user_object(name)
    if isinstance(target, gymnasium.Env):
        return EnvSpec("Instance", partial(_copy_instance, target))
    # A worker cannot see what `__main__` registered, so that must not count here either.
    is_in_memory = name in registered_objects and (name.startswith("__main__:") or "-" in name)
    spec = None if is_in_memory else find_spec(name)
    if callable(target) and (spec is None or is_builtin_spec(spec)):
        return EnvSpec("Factory", target)
    if spec is None:
        raise InputError(f"env {name}: {_explain_missing_spec(name)}")
    return spec


def _copy_instance(instance: gymnasium.Env) -> gymnasium.Env:
    return copy.deepcopy(instance)


def _explain_missing_spec(name: str) -> str:
    module_name, _, env_id = name.rpartition(":")
    try:
        gymnasium.spec(env_id)
    except gymnasium.error.Error as error:
        if module_name:
            return f"{module_name} has no class, function or registered id {env_id}. {error}"
        if isinstance(error, gymnasium.error.DeprecatedEnv | gymnasium.error.VersionNotFound):
            return str(error)
        return (
            f"{error} If a package or a module of yours registers it, write package:Id, "
            f"such as {env_id.replace('/', '-').partition('-')[0].lower()}:{env_id}."
        )
    return "it is not registered."


def import_wrappers(key: str, names: Sequence[str]) -> list[tuple[str, Wrapper]]:
    """Resolve the names in the setting `key`. Importing a package may also register its ids."""
    wrappers = [(name, find_user_object(name)) for name in names]
    for name, wrapper in wrappers:
        if not callable(wrapper):
            raise InputError(
                f"{key}: {name} is not a wrapper class or function. "
                "Write module:Name, such as gymnasium.wrappers:FlattenObservation."
            )
    return wrappers


@dataclasses.dataclass
class EnvFactory:
    """Constructs equal instances: `seed` seeds whatever each constructor draws at random.

    Attributes:
        arguments: The encoded `env_kwargs`.
    """

    name: str
    spec: EnvSpec
    arguments: dict[str, Any]
    seed: int

    def make_env(self, render_mode: str | None, max_steps: int | None) -> gymnasium.Env:
        """Construct an instance, with a TimeLimit wrapper if `max_steps` is given."""
        # Decoded for each instance, since a constructor may mutate its arguments.
        arguments = {key: decode_value(value) for key, value in self.arguments.items()}
        spec = dataclasses.replace(self.spec, order_enforce=False)
        module_name = self.name.rpartition(":")[0]
        try:
            with seed_construction(self.seed), apply_registered_specs(module_name):
                options = self._get_render_options(render_mode) | arguments
                env = gymnasium.make(spec, max_steps or -1, disable_env_checker=True, **options)
        except gymnasium.error.Error as error:
            raise InputError(f"env {self.name}: {error}") from None
        except (Exception, SystemExit) as error:
            raise self._convert_error(error, arguments) from error
        if render_mode and "render_mode" not in options:
            env.unwrapped.render_mode = render_mode
        return env

    def _get_parameters(self) -> dict[str, inspect.Parameter]:
        creator: Any = self.spec.entry_point
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
        return dict(inspect.signature(creator).parameters)

    def _get_render_options(self, render_mode: str | None) -> dict[str, Any]:
        parameters = self._get_parameters()
        if (parameter := parameters.get("render_mode")) is None:
            has_keywords = any(item.kind is item.VAR_KEYWORD for item in parameters.values())
            return {"render_mode": render_mode} if render_mode and has_keywords else {}
        is_required = parameter.default is parameter.empty
        return {"render_mode": render_mode} if render_mode or is_required else {}

    def _convert_error(self, error: BaseException, arguments: dict[str, Any]) -> Exception:
        if isinstance(error, TypeError) and "gymnasium.Env" in str(error):
            return InputError(
                f"env {self.name} must be a subclass of gymnasium.Env, or return an instance."
            )
        if arguments and isinstance(error, TypeError | KeyError | ValueError):
            return InputError(f"env_kwargs: {self.name} refused {arguments} with {error!r}.")
        if isinstance(error, TypeError) and (missing := self._list_required_arguments()):
            return InputError(
                f"env {self.name} requires the arguments {', '.join(missing)}. "
                f"Give them in env_kwargs, as in --env-kwargs '{{{missing[0]}: 5}}'."
            )
        return UserCodeError(f"Your environment {self.name} could not be made: {error!r}.")

    def _list_required_arguments(self) -> list[str]:
        return [
            name
            for name, parameter in self._get_parameters().items()
            if parameter.default is parameter.empty
            and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            and name not in ("render_mode", *self.spec.kwargs)
        ]

    def apply_wrappers(
        self, env: gymnasium.Env, wrappers: Sequence[tuple[str, Wrapper]]
    ) -> gymnasium.Env:
        """Apply the results of `import_wrappers`, innermost first."""
        for name, wrapper in wrappers:
            with wrap_user_errors(f"Your wrapper {name} failed"), seed_construction(self.seed):
                env = wrapper(env)
            if not isinstance(env, gymnasium.Env):
                raise InputError(f"The wrapper {name} returned {env!r}, not a gymnasium.Env.")
        return env


def iterate_layers(env: gymnasium.Env) -> Iterator[gymnasium.Env]:
    """Yield `env`, the environments that it wraps, and those that it delegates to."""
    pending, visited = [env], set()
    while pending:
        layer = pending.pop()
        if id(layer) not in visited:
            visited.add(id(layer))
            yield layer
            pending += [value for value in vars(layer).values() if isinstance(value, gymnasium.Env)]


def reject_normalization(name: str, env: gymnasium.Env) -> None:
    """Refuse wrappers with statistics for each instance, which evaluation and resume would lose."""
    for layer in iterate_layers(env):
        if isinstance(layer, NormalizeObservation) and layer.update_running_mean:
            raise InputError(
                f"env {name} uses NormalizeObservation, whose statistics are not stored with the "
                "agent. Remove the wrapper, and use --scale-inputs running (a table needs neither)."
            )
        if isinstance(layer, NormalizeReward):
            raise InputError(
                f"env {name} uses NormalizeReward, whose statistics are not stored with the run. "
                "Remove the wrapper, and use --normalize-rewards, or --reward-scale for a table."
            )


def get_spaces(name: str, env: gymnasium.Env) -> tuple[gymnasium.Space, gymnasium.Space]:
    for attribute in ("observation_space", "action_space"):
        if not isinstance(getattr(env, attribute, None), gymnasium.Space):
            raise InputError(f"env {name} must set {attribute} to one of gymnasium.spaces.")
    return env.observation_space, env.action_space


def find_step_limit(spec: EnvSpec, env: Any) -> int | None:
    """Return the limit that is inside an instance, or inside what a factory returns."""
    if spec.id == GRIDWORLD_ID:
        return env.unwrapped.max_steps
    wrappers = (layer for layer in iterate_layers(env) if isinstance(layer, gymnasium.Wrapper))
    time_limits = (vars(wrapper).get("_max_episode_steps") for wrapper in wrappers)
    return min(filter(None, time_limits), default=None)
