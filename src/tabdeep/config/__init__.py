"""Typed settings, layered from a preset, a YAML file and flags. Nothing here imports torch."""

from tabdeep.config.algorithms import (
    ALGORITHM_REGISTRY,
    DQNSettings,
    PPOSettings,
    TableSettings,
    ValueSettings,
    get_settings_class,
    import_algorithm_class,
    list_settings_classes,
)
from tabdeep.config.fields import (
    Category,
    Positive,
    PositiveInt,
    UnitInterval,
    get_setting_names,
    setting,
    validate_settings,
)
from tabdeep.config.layers import load_settings, merge_settings
from tabdeep.config.models import MODEL_REGISTRY, NetworkSettings
from tabdeep.config.presets import get_configs_directory, has_own_preset
from tabdeep.config.settings import Settings
from tabdeep.config.task import TaskSettings
from tabdeep.config.yaml_files import parse_yaml, read_yaml, write_yaml

__all__ = [
    "ALGORITHM_REGISTRY",
    "MODEL_REGISTRY",
    "Category",
    "DQNSettings",
    "NetworkSettings",
    "PPOSettings",
    "Positive",
    "PositiveInt",
    "Settings",
    "TableSettings",
    "TaskSettings",
    "UnitInterval",
    "ValueSettings",
    "get_configs_directory",
    "get_setting_names",
    "get_settings_class",
    "has_own_preset",
    "import_algorithm_class",
    "list_settings_classes",
    "load_settings",
    "merge_settings",
    "parse_yaml",
    "read_yaml",
    "setting",
    "validate_settings",
    "write_yaml",
]
