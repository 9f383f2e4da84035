"""The Monte Carlo p-value of each cluster."""

import numpy as np

from ..data.arrays import Float64Array
from ..runtime import Progress
from ..significance.monte_carlo import compute_p_values
from .store import ResultStore, StoredValue


@StoredValue
def get_p_values(store: ResultStore, progress: Progress) -> Float64Array:
    """Get the p-values, which are NaN without simulations and for an edited cluster."""
    settings = store.settings
    statistics = store.output.statistics
    test = store.output.test
    if not (test and statistics and settings.simulations and store.cluster_count):
        return np.full(store.cluster_count, np.nan)
    null_scores = test.simulate_max_scores(settings.simulations, settings.seed, progress)
    p_values = compute_p_values(statistics.scores, null_scores)
    return np.where(np.isnan(statistics.scores), np.nan, p_values)


def is_simulation_pending(store: ResultStore) -> bool:
    """Check whether p-values are requested and not yet computed."""
    return bool(store.settings.simulations) and not get_p_values.is_ready(store)
