"""How isolated each point is."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Float64Array, Int32Array
from ..runtime import Progress
from .store import ResultStore, StoredValue


class OutlierScores(NamedTuple):
    """By point, in the metric's units. A distance that does not exist is infinite."""

    k_distances: Float64Array
    scores: Float64Array  # The k-distance over eps.
    nearest_labels: (
        Int32Array  # For noise: the nearest cluster of the same group, at any time; or -1.
    )
    nearest_distances: Float64Array


@StoredValue
def get_outlier_scores(store: ResultStore, progress: Progress) -> OutlierScores:
    search = store.input.search
    k_distances = search.compute_core_distances(store.settings.min_samples or 1, progress)
    scores = k_distances / store.eps if store.eps else np.where(k_distances > 0, np.inf, 0.0)
    progress.begin_stage("Finding the nearest clusters")
    nearest_distances, nearest_indices = search.find_nearest(store.labels >= 0, progress)
    nearest_labels = np.append(store.labels, np.int32(-1))[nearest_indices]
    return OutlierScores(k_distances, scores, nearest_labels, nearest_distances)
