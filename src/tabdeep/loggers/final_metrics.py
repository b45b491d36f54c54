"""The final evaluation of a run, as scalar metrics."""

from tabdeep.utils.summary import RunSummary

# These configure an evaluation, and are not its results.
EVALUATION_PARAMETERS = ("episodes", "seed", "sample", "max_steps")


def get_final_metrics(summary: RunSummary) -> dict[str, float]:
    """Return each number as `evaluation/NAME`, and each `info` metric as `evaluation/info/KEY`."""
    if summary.evaluation is None:
        return {}
    info = {f"info/{key}": value for key, value in summary.evaluation.info.items()}
    return {
        f"evaluation/{name}": value
        for name, value in (summary.evaluation.to_dict() | info).items()
        if name not in EVALUATION_PARAMETERS and isinstance(value, int | float)
    }
