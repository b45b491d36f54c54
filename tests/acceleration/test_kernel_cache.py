from helpers import run_python

SCRIPT = """
import runpy, sys
runpy.run_module("tabdeep.acceleration.kernels", run_name="__main__")
from tabdeep.acceleration.kernels.adam import step_adam
print("compiled" in vars(step_adam), "torch" in sys.modules)
"""


def test_background_process_compiles_the_kernels_without_torch():
    assert run_python("-c", SCRIPT).stdout.split() == ["True", "False"]
