"""The first sentence of the answer: one method to use, and the reason."""

import numpy as np

from tabdeep.report.baselines import get_margin, is_no_better_than_random
from tabdeep.report.caveats import describe_unequal_scoring, describe_unequal_timing
from tabdeep.report.formatting import format_float, format_fraction, format_methods
from tabdeep.report.grouping import Comparison, Method
from tabdeep.report.learning_speed import rank_learning_speed
from tabdeep.report.ranking import Ranking, rank_costs, rank_scores
from tabdeep.report.significance import (
    compute_pairwise_alpha,
    is_equivalent,
    is_significantly_greater,
)

# From the simplest kind of model to the most complex.
MODEL_KIND_NAMES = {"table": "the table", "tiles": "tile coding", "network": "a network"}
MAX_UNSTATED_SHORTFALL = 0.25  # as a fraction of the margin


def format_recommendation(comparison: Comparison) -> str:
    """Return a sentence that names the task, so that a study's answers can be concatenated."""
    return f"On {comparison.title}, {_describe_obstacle(comparison) or _recommend(comparison)}."


def _describe_obstacle(comparison: Comparison) -> str:
    """Return why no method can be recommended, or an empty string."""
    methods = comparison.scored
    if not methods:
        return "no run has a final score"
    if len(methods) == 1:
        score = format_float(methods[0].mean_score)
        return f"only {methods[0].name} has a score: a mean return of {score}"
    if reason := describe_unequal_scoring(comparison):
        scores = format_methods(methods, lambda method: format_float(method.mean_score))
        return f"the mean returns of {scores} are not comparable: {reason}"
    if is_no_better_than_random(comparison):
        return "use none of these yet: no method scores clearly above the random policy"
    if all(method.group.has_no_success for method in methods):
        return "use none of these yet: no method reached the goal in its final evaluation"
    if all(len(method.group.scores) == 1 for method in methods):
        return "one seed each is too few for a recommendation: run again with --seeds 5"
    return ""


def _recommend(comparison: Comparison) -> str:
    ranking = rank_scores(comparison)
    choice, competitor, advantage = _break_tie(comparison, ranking)
    name = _format_choice(comparison, choice)
    equivalence = competitor and _describe_equivalence(comparison, choice, competitor)
    if equivalence and choice not in ranking.inconclusive:
        return f"use {name}: {equivalence}{advantage or ', so either will do'}"
    if competitor and advantage:
        return f"use {name} for now: a similar mean return to {competitor.name}{advantage}"
    if competitor or ranking.inconclusive:
        lead = "the highest" if choice is ranking.best else "nearly the highest"
        other = (competitor or ranking.inconclusive[0]).name
        return f"use {name} for now: {lead} mean return, but no clear difference from {other}"
    return f"use {name}: it scores higher than {format_methods(ranking.significantly_worse)}"


def _describe_equivalence(comparison: Comparison, choice: Method, competitor: Method) -> str:
    """Return "" unless the two are equivalent, which does not rule out a real shortfall."""
    samples, margin = (competitor.group.scores, choice.group.scores), get_margin(comparison).value
    alpha = compute_pairwise_alpha(len(comparison.scored))
    if not is_equivalent(*samples, margin, alpha, comparison.is_paired):
        return ""
    shortfall = competitor.mean_score - choice.mean_score
    if shortfall <= MAX_UNSTATED_SHORTFALL * margin and not is_significantly_greater(
        *samples, alpha
    ):
        return f"the same return as {competitor.name}"
    return (
        f"nearly the same return as {competitor.name} "
        f"({format_float(shortfall)} lower, within the margin of {format_float(margin)})"
    )


def _break_tie(comparison: Comparison, ranking: Ranking) -> tuple[Method, Method | None, str]:
    """Choose within the margin: by learning speed or else training time, then by simplicity.

    Returns:
        The chosen method, the best-scoring method that it was preferred to if there is one, and
        its advantage over that method as the end of a sentence, which may be empty.
    """
    min_score = ranking.best.mean_score - get_margin(comparison).value
    candidates = [
        method
        for method in comparison.scored
        if method.mean_score >= min_score and method not in ranking.significantly_worse
    ]
    speeds = rank_learning_speed(comparison, candidates)
    slow_learners = speeds.significantly_worse if speeds else []
    if speeds and slow_learners:
        candidates = [speeds.best, *speeds.equivalent, *speeds.inconclusive]
    slower = slow_learners or _find_slow_trainers(comparison, candidates)
    choice = min((method for method in candidates if method not in slower), key=_get_complexity)
    # Prefer a competitor with another kind of model, because that is the report's question.
    competitor = max(
        slower or (method for method in candidates if method is not choice),
        key=lambda method: (method.model_kind != choice.model_kind, method.mean_score),
        default=None,
    )
    if competitor is None:
        return choice, None, ""
    advantage = _describe_time_saving(comparison, choice, competitor) if slower else ""
    if not advantage and slow_learners:
        unit = "fewer episodes" if comparison.has_equal_episode_budgets else "less time"
        advantage = f", and it learns in {unit}"
    if not advantage and _get_complexity(choice) < _get_complexity(competitor):
        advantage = ", and a simpler model"
    return choice, competitor, advantage


def _find_slow_trainers(comparison: Comparison, methods: list[Method]) -> list[Method]:
    """Return those of `methods` whose whole run takes significantly longer than the quickest's."""
    if describe_unequal_timing(comparison):
        return []
    seconds = {method: method.group.train_seconds for method in methods}
    return rank_costs(seconds).significantly_worse


def _describe_time_saving(comparison: Comparison, choice: Method, competitor: Method) -> str:
    if competitor not in _find_slow_trainers(comparison, [choice, competitor]):
        return ""
    fraction = np.median(choice.group.train_seconds) / np.median(competitor.group.train_seconds)
    return f" in {format_fraction(fraction)} of the training time" if fraction > 0 else ""


def _get_complexity(method: Method) -> int:
    kinds = list(MODEL_KIND_NAMES)
    return kinds.index(method.model_kind) if method.model_kind in kinds else len(kinds)


def _format_choice(comparison: Comparison, method: Method) -> str:
    """Name the kind of model too, unless all methods have the same kind."""
    kinds = {other.model_kind for other in comparison.scored}
    if len(kinds) == 1 or method.model_kind not in MODEL_KIND_NAMES:
        return method.name
    return f"{MODEL_KIND_NAMES[method.model_kind]} ({method.name})"
