"""DBSCAN as users meet it: a suggested radius, a minimum cluster size, and hints."""

from dataclasses import replace

import numpy as np

from ..algorithms.dbscan import Dbscan
from ..algorithms.limited_dbscan import LimitedDbscan
from ..data.arrays import Int64Array
from ..formatting import format_percentage
from ..hint import Hint
from ..runtime import Progress
from ..settings import Length, Settings
from ..settings.clustering import DEFAULT_MIN_SAMPLES
from ..settings.configs import DbscanConfig
from ..settings.units import round_to_significant_digits
from ..significance.fixed_radius import FixedRadiusTest
from . import hints, suggestions
from .clustering_input import ClusteringInput
from .method import Method, MethodOutput

_CHAINED_SHARE = 0.8  # Of all points, in one cluster.
_SUGGESTED_DIAMETER = 4  # Times eps.


def run_dbscan(
    clustering_input: ClusteringInput, config: DbscanConfig, progress: Progress
) -> tuple[MethodOutput, int]:
    """Cluster with `config`. Also return how many clusters were under its minimum size."""
    metric = clustering_input.prepared.metric
    eps = metric.to_metric_units(config.eps)
    algorithm = Dbscan(eps, config.min_samples, config.border)
    if config.max_diameter:
        max_diameter = metric.to_metric_units(config.max_diameter)
        algorithm = LimitedDbscan(eps, config.min_samples, config.border, max_diameter)
    test = statistics = None
    if clustering_input.null_model:
        test = FixedRadiusTest(algorithm, clustering_input.null_model, config.min_ratio)
        clustering, statistics = test.fit_observed(progress)
    else:
        clustering = algorithm.fit(clustering_input.search, progress)
    if config.min_cluster_size == 1:
        return MethodOutput(clustering, statistics, test), 0
    keep_mask = clustering.count_members() >= config.min_cluster_size
    statistics = statistics and statistics.select_clusters(keep_mask)
    output = MethodOutput(clustering.keep_clusters(keep_mask), statistics, test)
    return output, int(np.count_nonzero(~keep_mask))


def count_clusters_and_noise(
    clustering_input: ClusteringInput, config: DbscanConfig, eps: float, progress: Progress
) -> tuple[int, float]:
    """Return the cluster count and the share of noise at another `eps`, in metric units."""
    output, _ = run_dbscan(clustering_input, replace(config, eps=Length(eps)), progress)
    labels = output.clustering.labels
    return int(labels.max()) + 1, np.count_nonzero(labels < 0) / len(labels)


class DbscanMethod(Method):
    _dropped_cluster_count = 0

    def complete_settings(self) -> Settings:
        requested = self.requested
        if requested.eps:
            return replace(requested, min_samples=requested.min_samples or DEFAULT_MIN_SAMPLES)
        search = self.input.search
        min_samples = requested.min_samples or suggestions.suggest_min_samples(
            search, self.progress
        )
        radius = suggestions.suggest_radius(search, min_samples, requested.scale, self.progress)
        eps = self.prepared.metric.to_length(radius)
        choices = f"a suggested radius of {self.prepared.metric.format_length(eps)}"
        if not requested.min_samples:
            amount = (
                f"weight of {min_samples:,}" if requested.weight else f"of {min_samples:,} points"
            )
            choices += f" and a minimum {amount}"
        self.notices.append(f"Using {choices}, as a starting point.")
        return replace(requested, eps=eps, min_samples=min_samples)

    @property
    def _config(self) -> DbscanConfig:
        return DbscanConfig.from_settings(self.settings)

    def fit(self) -> MethodOutput:
        output, self._dropped_cluster_count = run_dbscan(self.input, self._config, self.progress)
        return output

    def find_hint(self, cluster_sizes: Int64Array) -> Hint | None:
        prepared = self.prepared
        hint = (
            hints.suggest_planar_metric(prepared, self._config.eps)
            or prepared.get_cached(hints.suggest_time_of_day)
            or self.input.distance.find_hint(self.progress)
        )
        if hint:
            return hint
        if not len(cluster_sizes):
            return self._explain_all_noise()
        return prepared.get_cached(hints.suggest_significance_test) or self._explain_chaining(
            int(cluster_sizes.max())
        )

    def _explain_all_noise(self) -> Hint | None:
        config = self._config
        if self._dropped_cluster_count:
            problem = f"Every cluster has fewer than {config.min_cluster_size:,} points."
            return Hint(problem, "Drop the size filter", {"min_cluster_size": None})
        if self.settings.prospective:
            problem = "No cluster reaches the data's last day."
            changes = {"prospective": None, "simulations": self.settings.simulations}
            return Hint(problem, "Look at all dates", changes)
        if config.max_diameter:
            width = self.prepared.metric.format_length(config.max_diameter)
            problem = f"All points are noise, with clusters of at most {width} across."
            return Hint(problem, "Drop the limit", {"max_diameter": None})
        if config.min_ratio:
            problem = (
                f"All points are noise, with {config.min_ratio:g} times the expected to reach."
            )
            return Hint(problem, "Drop the ratio", {"min_ratio": None})
        min_samples = config.min_samples
        if self.prepared.points.total_weight < min_samples or not self.requested.eps:
            return hints.suggest_lower_minimum(self.prepared, min_samples)
        amount = (
            f"a weight of {min_samples:,}" if self.settings.weight else f"{min_samples:,} points"
        )
        radius = self.prepared.metric.format_length(config.eps)
        problem = f"All points are noise: none has {amount} within {radius}."
        return Hint(problem, "Use a suggested radius", {"eps": None})

    def _explain_chaining(self, max_cluster_size: int) -> Hint | None:
        points = self.prepared.points
        eps = self._config.eps
        has_too_few_points = points.total_weight < 2 * self._config.min_samples
        if not eps.value or max_cluster_size < _CHAINED_SHARE * len(points) or has_too_few_points:
            return None
        percentage_text = format_percentage(max_cluster_size, len(points))
        problem = f"One cluster chains {percentage_text} of the points together."
        hint = Hint(problem, "Look for hot spots", {"eps": None, "scale": "hotspots"})
        if not self.requested.eps and self.settings.scale == "hotspots":
            half_eps = Length(round_to_significant_digits(eps.value / 2), eps.unit)
            hint = Hint(problem, "Halve the radius", {"eps": half_eps})
        if self.settings.max_diameter:
            return hint
        diameter = Length(round_to_significant_digits(_SUGGESTED_DIAMETER * eps.value), eps.unit)
        return hint._replace(alternative=Hint("", "Limit their width", {"max_diameter": diameter}))

    def format_caption(self) -> str:
        config = self._config
        eps_text = self.prepared.metric.format_length(config.eps)
        radius = f"{eps_text} {self.settings.distance.radius_suffix}"
        caption = f"DBSCAN, at least {config.min_samples:,} within {radius.strip()}"
        if self.settings.time_eps:
            caption += f" and {self.settings.time_eps}"
        if config.min_ratio:
            caption += f", and {config.min_ratio:g} times what is expected"
        if config.max_diameter:
            caption += f", at most {self.prepared.metric.format_length(config.max_diameter)} wide"
        return caption


METHOD = DbscanMethod
