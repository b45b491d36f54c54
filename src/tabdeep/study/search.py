"""A hyperparameter search with Optuna's TPE sampler, on seeds that no study uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from tabdeep.config import PositiveInt, Settings, load_settings, merge_settings, setting
from tabdeep.config.fields import NonNegativeInt
from tabdeep.errors import InputError, RunError
from tabdeep.study import jobs
from tabdeep.study.pool import Pool, WorkerSettings
from tabdeep.study.runs import PRESET_KEYS
from tabdeep.study.search_space import Space, make_distributions, round_sample
from tabdeep.study.sources import check_study_sources
from tabdeep.study.spec import FIRST_TUNING_SEED
from tabdeep.study.warmup import fit_warmup
from tabdeep.utils.source_hashes import SOURCE_HASHES_KEY, SourceHashes

STARTUP_TRIAL_COUNT = 8  # sampled uniformly, before TPE uses the scores


class SearchSettings(WorkerSettings):
    """Search"""

    trials: PositiveInt = setting(30, "number of trials, the first with the preset; 30 if unset")
    seeds: PositiveInt = setting(3, "number of runs that score each trial; 3 if unset", le=1_000)
    search_seed: NonNegativeInt = setting(0, "seed of the sampler", lt=2**31)


@dataclass
class Search:
    optuna: Any
    base_values: dict[str, Any]  # the settings that a trial's values override
    space: Space
    options: SearchSettings
    trials: list[dict[str, Any]] = field(default_factory=list)
    explicit_names: set[str] = field(default_factory=set)  # from the caller, not from a preset
    source_hashes: SourceHashes = field(default_factory=dict)

    @property
    def config(self) -> dict[str, Any]:
        """Everything that must be unchanged when the search is resumed."""
        options = self.options.model_dump(include={"seeds", "search_seed"})
        return self.base_values | options | {"space": self.space}

    @property
    def seeds(self) -> range:
        return range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + self.options.seeds)

    @property
    def best_trial(self) -> dict[str, Any] | None:
        scored_trials = (trial for trial in self.trials if trial["score"] is not None)
        return max(scored_trials, key=lambda trial: trial["score"], default=None)

    def make_settings(self, values: Mapping[str, Any]) -> Settings:
        names = self.explicit_names | PRESET_KEYS
        explicit = {name: value for name, value in self.base_values.items() if name in names}
        return load_settings(merge_settings(explicit, values), defaults=self.base_values)

    def fit_settings(self, pool: Pool, values: Mapping[str, Any]) -> Settings:
        """Return the settings of a trial, with a warm-up that leaves every seed an update."""
        is_fixed = "warmup_frames" in {*self.explicit_names, *values}
        return fit_warmup(pool, self.make_settings(values), self.seeds, is_fixed)

    def suggest_values(self) -> dict[str, Any]:
        """Depends only on the stored trials, so a resumed search equals an uninterrupted one."""
        if not self.trials:
            return {}
        space = make_distributions(self.optuna, self.space, self.make_settings({}))
        seed = (self.options.search_seed * 1_000_003 + len(self.trials)) % 2**32
        sampler = self.optuna.samplers.TPESampler(seed=seed, n_startup_trials=STARTUP_TRIAL_COUNT)
        study = self.optuna.create_study(direction="maximize", sampler=sampler)
        for trial in self.trials[1:]:
            # A failure counts as the worst score, so the sampler avoids its region.
            value = -float("inf") if trial["score"] is None else trial["score"]
            study.add_trial(
                self.optuna.create_trial(params=trial["settings"], distributions=space, value=value)
            )
        sample = study.ask(space).params
        return {name: round_sample(sample[name], entry) for name, entry in self.space.items()}

    def run_trial(self, pool: Pool, values: dict[str, Any]) -> dict[str, Any]:
        """Train every seed with `values`, and return the trial's entry of trials.json."""
        try:
            job_values = self.fit_settings(pool, values).model_dump(mode="json")
            job_values[SOURCE_HASHES_KEY] = self.source_hashes
            futures = dict(
                pool.map_unordered(
                    lambda seed: pool.call(jobs.score_settings, job_values | {"seed": seed}),
                    self.seeds,
                )
            )
            returns = [futures[seed].result()["return_mean"] for seed in self.seeds]
        except (InputError, RunError) as error:
            check_study_sources(self.source_hashes)  # a source edit stops the search
            return {"settings": values, "score": None, "error": str(error)}
        return {"settings": values, "score": fmean(returns), "returns": returns}
