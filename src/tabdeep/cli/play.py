"""`tabdeep play`"""

from collections.abc import Sequence
from contextlib import closing

from tabdeep.cli.flags import Parser
from tabdeep.config import TaskSettings, setting, validate_settings
from tabdeep.config.fields import NonNegativeInt
from tabdeep.errors import InputError

DESCRIPTION = "Control a task with the arrow keys. Its actions must be directions."
EXAMPLES = """\
examples:
  tabdeep play --grid-size 20
  tabdeep play --env mountaincar"""


class PlaySettings(TaskSettings):
    """Episodes"""

    seed: NonNegativeInt = setting(0, "selects the episodes, as it does for evaluate", lt=2**63)


def run(arguments: Sequence[str]) -> None:
    parser = Parser("play", DESCRIPTION, EXAMPLES)
    options, values = parser.parse(arguments)
    if options.help:
        parser.show_help([PlaySettings])
        return
    _play_task(validate_settings(PlaySettings, values))


def _play_task(settings: PlaySettings) -> None:
    from tabdeep.envs.registration import make_task
    from tabdeep.rendering.window import require_display
    from tabdeep.visualization.episode_renderers import make_episode_renderer
    from tabdeep.visualization.manual_control import ManualControl, is_playable

    task = make_task(settings)
    if not is_playable(task):
        raise InputError(
            f"env: the actions of {task.name} are not directions, so the arrow keys cannot select "
            "them. Try gridworld or mountaincar."
        )
    require_display("Playing needs one.")
    max_steps = settings.max_steps or settings.eval_max_steps or task.max_steps
    with closing(make_episode_renderer(task, max_steps)) as renderer:
        ManualControl(renderer, settings.seed).run()
