"""Rankings as clauses, such as "a (9.00) scores higher than b (7.00)"."""

from collections.abc import Callable, Mapping

import numpy as np

from tabdeep.report.formatting import (
    count_distinguishing_digits,
    format_float,
    format_list,
    format_methods,
)
from tabdeep.report.grouping import Method
from tabdeep.report.ranking import Ranking, rank_costs, rank_returns
from tabdeep.report.statistics import Array
from tabdeep.report.time_to_threshold import TimeToThreshold

# With more methods than this, a clause names the first of each list and counts the others.
MAX_NAMED_METHODS = 4


def format_return_ranking(
    samples: Mapping[Method, Array], margin: float, predicate: str, paired: bool = False
) -> str:
    """Rank mean returns. `predicate` links the best method to those significantly worse."""
    ranking = rank_returns(samples, margin, paired=paired)
    means = {method: float(sample.mean()) for method, sample in samples.items()}
    digits = count_distinguishing_digits(
        means[ranking.best], [means[method] for method in ranking.significantly_worse]
    )
    predicates = {
        f"is equivalent within ±{format_float(margin)} to": ranking.equivalent,
        "shows no clear difference from": ranking.inconclusive,
        predicate: ranking.significantly_worse,
    }
    return _format_ranking(ranking, lambda method: format_float(means[method], digits), predicates)


def format_cost_ranking(
    times: Mapping[Method, TimeToThreshold], unit: str, format_cost: Callable[[float], str]
) -> str:
    """Rank median costs in `unit`, which is "frames" or "seconds"."""
    costs = {method: getattr(time, unit) for method, time in times.items()}

    def format_median(method: Method) -> str:
        time, median = times[method], float(np.median(costs[method]))
        parts = [f"median {format_cost(median)}"] if np.isfinite(median) else []
        if time.reached_count < time.seed_count:
            parts.append(f"reached by {time.reached_count} of {time.seed_count} seeds")
        return ", ".join(parts)

    ranking = rank_costs(costs)
    # With few seeds the rank test decides nothing, even against a method that never succeeds.
    unreached = [method for method in ranking.inconclusive if not times[method].reached_count]
    undecided = [method for method in ranking.inconclusive if method not in unreached]
    predicates = {
        f"shows no clear difference in {unit} from": undecided,
        f"needs fewer {unit} than": ranking.significantly_worse,
        "reached it, unlike": unreached,
    }
    return _format_ranking(ranking, format_median, predicates)


def format_leads(
    samples_by_condition: dict[str, dict[Method, Array]], margin: float, template: str
) -> str:
    """Rank the methods under each condition, and merge the conditions with the same result."""
    conditions_by_lead: dict[str, list[str]] = {}
    for condition, samples in samples_by_condition.items():
        if len(samples) > 1:
            ranking = rank_returns(samples, margin, comparison_count=len(samples_by_condition))
            conditions_by_lead.setdefault(_format_lead(ranking), []).append(condition)
    return "; ".join(
        f"{lead} {template.format(format_list(conditions))}"
        for lead, conditions in conditions_by_lead.items()
    )


def _format_lead(ranking: Ranking) -> str:
    if not ranking.equivalent and not ranking.inconclusive:
        return f"{ranking.best.name} leads"
    # A tie between two networks must not hide a table that is far worse.
    if worse := sorted(ranking.significantly_worse, key=lambda method: method.name):
        return f"{format_methods(worse)} {'trails' if len(worse) == 1 else 'trail'}"
    return "no method clearly leads"


def _format_ranking(
    ranking: Ranking, format_value: Callable[[Method], str], predicates: dict[str, list[Method]]
) -> str:
    max_count = 3 if sum(map(len, predicates.values())) < MAX_NAMED_METHODS else 2
    clauses = [
        f"{predicate} {format_methods(methods, format_value, max_count)}"
        for predicate, methods in predicates.items()
        if methods
    ]
    return f"{format_methods([ranking.best], format_value)} {', and '.join(clauses)}"
