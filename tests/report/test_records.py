from helpers import ROOT

from tabdeep.config.config_files import read_run_config
from tabdeep.report.records import read_runs


def test_cached_settings_equal_parsed_settings():
    directories = sorted((ROOT / "tests/fixtures/format-1/study/runs").iterdir())
    settings = [run.settings for run in read_runs(directories)]
    assert settings == [read_run_config(directory / "config.yaml") for directory in directories]
    assert [values["seed"] for values in settings] == [0, 1, 0, 1]
