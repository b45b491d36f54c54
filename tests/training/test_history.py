import numpy as np

from tabdeep.data.episode_statistics import EPISODE_DTYPE
from tabdeep.training import history


def test_episode_log_keeps_every_nth_episode_beyond_its_capacity(monkeypatch):
    monkeypatch.setattr(history, "MAX_EPISODES", 8)
    log, episodes = history.EpisodeLog(), np.zeros(60, EPISODE_DTYPE)
    episodes["length"] = np.arange(1, 61)
    for chunk in np.split(episodes, [3, 4, 9, 40, 41]):
        log.add(chunk)
    expected = [8, 16, 24, 32, 40, 48, 56]
    assert log.records["length"].tolist() == list(log.episode_numbers) == expected
