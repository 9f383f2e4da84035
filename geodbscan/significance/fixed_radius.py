"""The test of DBSCAN: each replicate goes through the same search, at several radii."""

from dataclasses import dataclass, replace

import numpy as np

from ..algorithms.algorithm import Clustering
from ..algorithms.dbscan import Dbscan
from ..algorithms.limited_dbscan import LimitedDbscan
from ..data.arrays import AnyArray, BoolArray, Float64Array
from ..runtime import Progress, run_in_chunks
from .likelihood import ScanStatistics
from .monte_carlo import SIMULATION_STAGE, MonteCarloTest
from .null_model import RADIUS_FACTORS, NullModel, Replicate, Zones


@dataclass(frozen=True)
class FixedRadiusTest(MonteCarloTest):
    """DBSCAN against a null model, under the distance of that model's searches."""

    algorithm: Dbscan
    model: NullModel
    min_ratio: float = 0.0  # A core point must also have this many times what it expects.

    def fit_observed(self, progress: Progress) -> tuple[Clustering, ScanStatistics]:
        observed = self.model.observed
        algorithm = self._require_ratio(self.algorithm, observed, progress)
        clustering = algorithm.fit(observed.search, progress)
        clustering = _keep_clusters_with(clustering, self.model.find_required_points(observed))
        assert clustering.is_core is not None
        cores = np.flatnonzero(clustering.is_core)
        statistics = ScanStatistics.create_empty()
        if len(cores):
            zones = Zones(observed, algorithm.eps, cores, clustering.labels[cores])
            scores = self.model.score_zones(zones, True, progress).scores
            statistics = self.model.score_zones(zones, False, progress)._replace(scores=scores)
        return self.model.map_to_rows(clustering, statistics)

    def score_zone(self, points: AnyArray, progress: Progress) -> ScanStatistics:
        """Score the one zone within eps of the prepared `points`."""
        cores = np.unique(self.model.map_from_rows(points))
        labels = np.zeros(len(cores), np.int32)
        zones = Zones(self.model.observed, self.algorithm.eps, cores, labels)
        return self.model.score_zones(zones, False, progress)

    def simulate_max_scores(
        self, replicate_count: int, seed: int, progress: Progress
    ) -> Float64Array:
        max_scores = np.empty(replicate_count)
        silent_progress = progress.create_silent_child()

        def simulate_range(start: int, stop: int) -> None:
            for number in range(start, stop):
                rng = np.random.default_rng([seed, number])
                replicate = self.model.resample(rng, self.algorithm.eps)
                max_scores[number] = self.compute_max_score(replicate, silent_progress)

        def simulate_all() -> Float64Array:
            progress.begin_stage(SIMULATION_STAGE)
            run_in_chunks(simulate_range, replicate_count, progress, 1, 1)
            return np.sort(max_scores)

        # Replicates have a border rule of their own.
        key = replace(self.algorithm, border="noise"), self.min_ratio, replicate_count, seed
        return self.model.cache.get_or_compute("replicates", simulate_all, key)

    def compute_max_score(self, replicate: Replicate, progress: Progress) -> float:
        """Compute the maximum score over all clusters at all of `RADIUS_FACTORS`.

        In plain DBSCAN, noise at one radius plays no part at a smaller one, and is dropped.
        """
        search = replicate.search
        point_indices = np.arange(len(search))
        required_mask = self.model.find_required_points(replicate)
        is_limited = isinstance(self.algorithm, LimitedDbscan)
        is_monotonic = not (self.min_ratio or is_limited)
        max_score = 0.0
        for factor in reversed(RADIUS_FACTORS):
            drops_noise = is_monotonic and factor > RADIUS_FACTORS[0]
            needs_members = required_mask is not None or is_limited
            border = "first" if drops_noise or needs_members else "noise"
            algorithm = replace(self.algorithm, eps=self.algorithm.eps * factor, border=border)
            clustering = self._require_ratio(algorithm, replicate, progress).fit(search, progress)
            labels, is_core, _ = _keep_clusters_with(clustering, required_mask)
            assert is_core is not None
            if is_core.any():
                zones = Zones(replicate, algorithm.eps, point_indices[is_core], labels[is_core])
                scores = self.model.score_zones(zones, True, progress).scores
                max_score = max(max_score, scores.max())
            elif drops_noise:
                break
            if drops_noise:
                members = np.flatnonzero(clustering.labels >= 0)
                search = search.subset(members)
                point_indices = point_indices[members]
                required_mask = None if required_mask is None else required_mask[members]
        return max_score

    def _require_ratio(self, algorithm: Dbscan, replicate: Replicate, progress: Progress) -> Dbscan:
        """Raise each point's minimum to `min_ratio` times what it expects."""
        if not self.min_ratio:
            return algorithm
        expected = self.model.compute_expected(replicate, algorithm.eps, progress)
        min_samples = np.maximum(algorithm.min_samples, self.min_ratio * expected)
        return replace(algorithm, min_samples=min_samples)


def _keep_clusters_with(clustering: Clustering, required_mask: BoolArray | None) -> Clustering:
    """Keep the clusters that have a point of `required_mask`, or all without one."""
    if required_mask is None:
        return clustering
    labels = np.arange(clustering.labels.max() + 1)
    return clustering.keep_clusters(np.isin(labels, clustering.labels[required_mask]))
