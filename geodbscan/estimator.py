"""The engine as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .api import dbscan
from .engine.cluster_assignment import find_nearest_clusters
from .engine.point_set import PointSet, create_validated_points
from .engine.surfaces import PLANE, SPHERE
from .errors import DataError
from .runtime import Progress
from .settings import Settings
from .settings.clustering import DEFAULT_MIN_SAMPLES


class GeoDBSCAN(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """DBSCAN on two columns: longitude and latitude in degrees, or x and y if planar.

    The parameters are those of `geodbscan.dbscan`.

    Attributes
    ----------
    labels_ : ndarray
        The cluster of each sample, or -1 for noise.
    core_sample_indices_ : ndarray
    components_ : ndarray
        A copy of the core samples.

    Examples
    --------
    >>> GeoDBSCAN(eps="2km", min_samples=2).fit_predict([[2.35, 48.85], [2.36, 48.85], [0, 51.5]])
    array([ 0,  0, -1])
    """

    def __init__(
        self,
        eps: float | str = 250,
        *,
        min_samples: int = DEFAULT_MIN_SAMPLES,
        metric: str = "haversine",
        border: str = "first",
        min_cluster_size: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.border = border
        self.min_cluster_size = min_cluster_size

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        samples = validate_data(self, X, dtype=np.float64, ensure_min_features=2)
        if samples.shape[1] != 2:
            raise DataError(f"X has {samples.shape[1]} features, but GeoDBSCAN takes two columns.")
        weights = (
            np.full(len(samples), sample_weight) if np.isscalar(sample_weight) else sample_weight
        )
        fit = dbscan(samples[:, 0], samples[:, 1], weight=weights, **self.get_params())
        self.labels_ = fit.labels.astype(np.intp)
        self.core_sample_indices_ = np.flatnonzero(fit.is_core)
        self.components_ = samples[self.core_sample_indices_]
        # `set_params` must not change what a fitted model predicts.
        self._fitted_settings = Settings.from_mapping({"eps": self.eps, "metric": self.metric})
        return self

    def predict(self, X: Any) -> Any:
        """Predict the label of the nearest core sample within the fitted `eps`, or else -1."""
        check_is_fitted(self)
        samples = validate_data(self, X, dtype=np.float64, reset=False)
        settings = self._fitted_settings
        assert settings.eps
        surface = SPHERE if settings.metric == "haversine" else PLANE
        core_points = PointSet(self.components_[:, 0], self.components_[:, 1], surface)
        query_points = create_validated_points(samples[:, 0], samples[:, 1], surface)
        core_labels = self.labels_[self.core_sample_indices_]
        labels = find_nearest_clusters(
            core_points, core_labels, query_points, settings.eps.meters, Progress()
        )
        return labels.astype(np.intp)

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_
