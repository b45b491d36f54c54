"""Import this before TorchRL, whose import sets the process's multiprocessing start method."""

import importlib
import multiprocessing

_start_method = multiprocessing.get_start_method(allow_none=True)
importlib.import_module("torchrl")
multiprocessing.set_start_method(_start_method, force=True)
