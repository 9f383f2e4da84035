"""HDBSCAN as users meet it: suggested minimums, and hints."""

from dataclasses import replace

from ..algorithms.hdbscan import Hdbscan
from ..data.arrays import Int64Array
from ..errors import SettingError
from ..formatting import mention_option
from ..hint import Hint
from ..settings import Settings
from ..settings.configs import HdbscanConfig
from . import hints
from .method import Method, MethodOutput
from .suggestions import compute_default_min_samples


class HdbscanMethod(Method):
    def complete_settings(self) -> Settings:
        requested = self.requested
        if requested.min_cluster_size == 1:
            method = mention_option("method", "hdbscan")
            raise SettingError(
                f"{mention_option('min_cluster_size')} must be 2 or more with {method}."
            )
        default = compute_default_min_samples(len(self.prepared))
        min_samples = requested.min_samples or min(default, requested.min_cluster_size or default)
        min_cluster_size = requested.min_cluster_size or max(2 * int(min_samples), default)
        if not (requested.min_samples and requested.min_cluster_size):
            self.notices.append(
                f"Using a minimum of {min_samples:,} points and clusters of at least "
                f"{min_cluster_size:,}, as a starting point."
            )
        return replace(requested, min_samples=min_samples, min_cluster_size=min_cluster_size)

    def fit(self) -> MethodOutput:
        config = HdbscanConfig.from_settings(self.settings)
        merge_within = self.prepared.metric.to_metric_units(config.merge_within)
        algorithm = Hdbscan(
            config.min_samples, config.min_cluster_size, config.selects_leaves, merge_within
        )
        clustering = algorithm.fit(self.input.search, self.progress)
        if clustering.labels.max() < 0:
            return MethodOutput(clustering)
        tree = algorithm.get_spanning_tree(self.input.search, self.progress)
        return MethodOutput(clustering, spanning_tree=tree)

    def find_hint(self, cluster_sizes: Int64Array) -> Hint | None:
        prepared = self.prepared
        hint = prepared.get_cached(hints.suggest_time_of_day) or self.input.distance.find_hint(
            self.progress
        )
        if hint:
            return hint
        if len(cluster_sizes):
            return prepared.get_cached(hints.suggest_significance_test)
        config = HdbscanConfig.from_settings(self.settings)
        half_size = config.min_cluster_size // 2
        if half_size > max(min(len(prepared), config.min_samples) // 2, 2):
            changes = {"min_cluster_size": half_size}
            return Hint("All points are noise.", "Allow smaller clusters", changes)
        return hints.suggest_lower_minimum(prepared, config.min_samples)

    def format_caption(self) -> str:
        caption = f"HDBSCAN, clusters of at least {self.settings.min_cluster_size:,}"
        return f"{caption} {self.settings.distance.radius_suffix}".strip()


METHOD = HdbscanMethod
