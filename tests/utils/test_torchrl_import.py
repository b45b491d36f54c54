from helpers import make_small_settings, run_python


def test_train_keeps_the_multiprocessing_start_method_unset():
    settings = make_small_settings("dqn", frames=128, capture=False, figures=False, quiet=True)
    script = f"""
import multiprocessing, tabdeep
tabdeep.train(**{settings})
print(multiprocessing.get_start_method(allow_none=True))
"""
    assert run_python("-c", script).stdout == "None\n"
