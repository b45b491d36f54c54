"""The confidence interval of a mean."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def compute_t_interval(samples: ArrayLike) -> tuple[float, float] | None:
    """Return the 95% Student t interval of the mean, or None for fewer than two samples."""
    values = np.asarray(samples, dtype=np.float64)
    count = len(values)
    if count < 2:
        return None
    # scipy.stats gives the same quantile, but takes several times as long to import.
    margin = stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count)
    return float(values.mean() - margin), float(values.mean() + margin)
