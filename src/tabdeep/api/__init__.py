"""The entry points `train` and `evaluate`."""

import tabdeep.utils.torchrl_import  # noqa: F401
