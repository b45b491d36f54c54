"""Selecting among a method's candidate settings, guarded against the winner's curse.

Every candidate is trained on one screening seed. If the best one leads the preset by more than
evaluation noise, both are trained on fresh confirmation seeds. It replaces the preset only if it
leads there too, where the selection cannot have biased its score.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from tabdeep.study.spec import FIRST_TUNING_SEED

CONFIRMATION_SEED_COUNT = 2
MIN_LEAD_STANDARD_ERRORS = 2


class SeedResult(BaseModel):
    """The final evaluation of one candidate on one seed, or the error that it raised."""

    return_mean: float | None = None
    standard_error: float = 0.0
    error: str | None = None


class Trial(BaseModel):
    settings: dict[str, Any]  # the overrides of the preset
    score: float | None = None  # the return on the screening seed
    confirmation_score: float | None = None  # the mean return on the confirmation seeds
    error: str | None = None
    results: dict[int, SeedResult] = {}  # by seed

    def get_returns(self, seeds: Sequence[int]) -> list[float] | None:
        """Return the mean return on each of `seeds`, or None if any is missing or failed."""
        results = [self.results.get(seed, SeedResult()) for seed in seeds]
        returns = [result.return_mean for result in results if result.return_mean is not None]
        return returns if len(returns) == len(seeds) else None


class MethodTuning(BaseModel):
    """One entry of `tuning` in study.json. The first trial is the preset."""

    env: str
    panel: str
    label: str
    algo: str
    varied: dict[str, Any]
    folder: str  # of one of the method's runs, which identifies the method
    frames: int | None
    seeds: list[int] = [FIRST_TUNING_SEED + index for index in range(1 + CONFIRMATION_SEED_COUNT)]
    trials: list[Trial]
    chosen: int = 0
    finished: bool = False

    def list_pending_jobs(self) -> list[tuple[int, int]]:
        """Return the (trial index, seed) pairs that the current stage still needs."""
        screening_jobs = [(index, self.seeds[0]) for index in range(len(self.trials))]
        if pending := self._filter_pending(screening_jobs):
            return pending
        challenger = self._find_challenger()
        indices = [0, challenger] if challenger else []
        return self._filter_pending([(index, seed) for seed in self.seeds[1:] for index in indices])

    def record_result(self, index: int, seed: int, result: SeedResult) -> None:
        trial = self.trials[index]
        trial.results = dict(sorted((trial.results | {seed: result}).items()))
        trial.error = next((item.error for item in trial.results.values() if item.error), None)
        trial.score = trial.results[self.seeds[0]].return_mean
        returns = trial.get_returns(self.seeds[1:])
        trial.confirmation_score = fmean(returns) if returns else None

    def select_trial(self) -> int:
        """Return the index of the trial to use, once no job is pending."""
        challenger = self._find_challenger()
        return challenger if challenger and self._leads_preset(challenger, self.seeds[1:]) else 0

    def _filter_pending(self, jobs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        return [(index, seed) for index, seed in jobs if seed not in self.trials[index].results]

    def _find_challenger(self) -> int | None:
        scores = {
            index: trial.score for index, trial in enumerate(self.trials) if trial.score is not None
        }
        best = max(scores, key=scores.__getitem__, default=0)
        return best if best and self._leads_preset(best, self.seeds[:1]) else None

    def _leads_preset(self, index: int, seeds: Sequence[int]) -> bool:
        """Whether trial `index` has a significantly higher mean return on `seeds` than trial 0."""
        trials = self.trials[index], self.trials[0]
        returns, preset_returns = (trial.get_returns(seeds) for trial in trials)
        if returns is None or preset_returns is None:
            return returns is not None
        errors = [trial.results[seed].standard_error for trial in trials for seed in seeds]
        noise = MIN_LEAD_STANDARD_ERRORS * math.hypot(*errors)
        total, preset_total = sum(returns), sum(preset_returns)
        return total - preset_total > noise and not math.isclose(total, preset_total)
