"""A model's part of an agent file, and rebuilding the model from it."""

from typing import Any

from tabdeep.checkpoint.model_attributes import get_model_attributes, set_model_attributes
from tabdeep.checkpoint.reflection import get_qualified_name
from tabdeep.config import get_settings_class, import_algorithm_class, validate_settings
from tabdeep.envs.spaces import Spaces
from tabdeep.errors import InputError
from tabdeep.models.custom import build_custom_model
from tabdeep.models.custom_forward import has_custom_forward
from tabdeep.models.factory import TABLE_SHAPES
from tabdeep.models.mlp import MLP, MLPSpec
from tabdeep.models.q_table import QTable
from tabdeep.utils.user_code import check_trusted
from tabdeep.utils.user_modules import import_user_class


def describe_model(model: QTable | MLP) -> dict[str, Any]:
    """Return what `restore_model` needs, as JSON values and tensors."""
    is_built_in = type(model) in (QTable, MLP)
    return {
        "spaces": model.spaces.model_dump(),
        "shape": model.shape.model_dump(),
        "model": model.state_dict(),
        "model_class": None if is_built_in else get_qualified_name(type(model)),
        "custom_forward": has_custom_forward(model),
        "model_attributes": get_model_attributes(model),
    }


def restore_model(
    content: dict[str, Any], algo: str | None, model_class: str | type | None
) -> QTable | MLP:
    """Build the stored model from the code that the caller names, or else from a built-in class.

    Args:
        content: An agent file's content: the result of `describe_model`, and `settings`.
        algo, model_class: As `algo` and `model` of `tabdeep.load`.
    """
    spaces = validate_settings(Spaces, content["spaces"])
    if algo is not None and algo.lower() != content["settings"]["algo"].lower():
        raise InputError(f"its algo is {content['settings']['algo']!r}, not {algo!r}")
    if content["shape"].get("is_custom"):
        model = _build_custom_model(content, spaces, model_class)
    else:
        model = _build_table_or_mlp(content, spaces, algo, model_class)
    model.load_state_dict(content["model"])
    if type(model) not in (QTable, MLP) or content["custom_forward"]:
        set_model_attributes(model, content["model_attributes"])
    return model


def _build_custom_model(content: dict[str, Any], spaces: Spaces, model_class: Any) -> Any:
    if model_class is None:
        model_class = content["settings"]["model"]
        check_trusted("model", model_class, "it")
    model = build_custom_model(model_class, spaces)
    if not _has_stored_class(model, content):
        raise InputError(f"its model is {content['model_class']}, not {type(model).__qualname__}")
    return model


def _build_table_or_mlp(
    content: dict[str, Any], spaces: Spaces, algo: str | None, model_class: Any
) -> Any:
    shape_class: Any = TABLE_SHAPES.get(content["shape"]["kind"], MLPSpec)
    base: Any = MLP if shape_class is MLPSpec else QTable
    shape = validate_settings(shape_class, content["shape"])
    stored_model = content["settings"].get("model")
    if model_class is not None and model_class != stored_model:
        model = _build_subclass(model_class, base, spaces, shape)
    elif algo is not None and ":" in algo:
        check_trusted("model", stored_model or "", "it")
        settings_class = get_settings_class(algo, stored_model)
        settings = validate_settings(settings_class, content["settings"] | {"device": "cpu"})
        model = import_algorithm_class(algo)(settings, spaces).model
    else:
        model = base(spaces, shape)
    _check_same_behavior(model, base, content)
    return model


def _build_subclass(model_class: Any, base: type, spaces: Spaces, shape: Any) -> Any:
    subclass: Any = (
        import_user_class(model_class, base) if isinstance(model_class, str) else model_class
    )
    if not (isinstance(subclass, type) and issubclass(subclass, base)):
        raise InputError(f"model must be a subclass of {base.__name__}, got {model_class!r}")
    try:
        return subclass(spaces, shape)  # type: ignore[call-arg]
    except TypeError as error:
        raise InputError(
            f"{subclass.__name__}(spaces, shape) failed: {error}. Pass algo instead of model, so "
            "that the algorithm builds it"
        ) from None


def _has_stored_class(model: Any, content: dict[str, Any]) -> bool:
    # The module may differ: a class from a script's __main__ is imported by its file's name.
    return content["model_class"].rpartition(":")[2] == type(model).__qualname__


def _check_same_behavior(model: Any, base: Any, content: dict[str, Any]) -> None:
    """Raise InputError if `model` would act differently from the stored one."""
    stored_class, algo = content["model_class"], content["settings"]["algo"]
    is_same = not content["custom_forward"] or has_custom_forward(model)
    if stored_class is not None and type(model) is base:
        is_same &= model.state_dict().keys() == content["model"].keys()
    elif stored_class is not None:
        is_same &= _has_stored_class(model, content)
    if not is_same:
        options = [f"--algo {algo} (in Python, algo={algo!r})"] if ":" in algo else []
        options += [f"model={stored_class!r} to tabdeep.load"] if stored_class else []
        raise InputError(
            f"its model is {stored_class or 'a modified ' + base.__name__}, which needs your code "
            f"to act. If you trust it, pass {', or '.join(options) or 'model to tabdeep.load'}"
        )
