import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from geodbscan import GeoDBSCAN
from tests.factories import make_blob_offsets, offsets_to_lonlat


def test_sklearn_estimator_checks_pass_for_two_column_input():
    outcomes = check_estimator(GeoDBSCAN(0.5, metric="planar"), on_fail=None, on_skip=None)
    failures = [outcome for outcome in outcomes if outcome["status"] == "failed"]
    reasons = {
        outcome["check_name"]: f"{outcome['exception']} {outcome['exception'].__cause__}"
        for outcome in failures
    }
    assert {
        name: reason for name, reason in reasons.items() if "takes two columns" not in reason
    } == {}
    assert sum(outcome["status"] == "passed" for outcome in outcomes) >= 25


def test_weighted_fit_equals_sklearn_dbscan():
    rng = np.random.default_rng(0)
    xy = make_blob_offsets(rng, 300, 1).T
    weight = rng.integers(0, 3, 300)
    actual = GeoDBSCAN(0.4, metric="planar").fit(xy, sample_weight=weight)
    expected = DBSCAN(0.4).fit(xy, sample_weight=weight)
    for name in ("labels_", "core_sample_indices_", "components_"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))


def test_estimator_supports_clone_pipeline_and_pickle():
    lon, lat = offsets_to_lonlat(180, 0, *make_blob_offsets(np.random.default_rng(0), 200, 100))
    model = GeoDBSCAN("0.04km", min_samples=4).fit(np.c_[lon, lat])
    assert model.labels_.max() > 0
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["lon", "lat"])), clone(model))
    labels = pipeline.fit_predict(pd.DataFrame({"name": "x", "lat": lat, "lon": lon}))
    np.testing.assert_array_equal(labels, pickle.loads(pickle.dumps(model)).labels_)


def test_fit_rejects_three_columns():
    with pytest.raises(ValueError, match="two columns"):
        GeoDBSCAN().fit(np.zeros((5, 3)))


def test_predict_ignores_parameters_changed_after_fit():
    model = GeoDBSCAN(eps=100, min_samples=2).fit([[5, 50], [5, 50]])
    assert model.set_params(eps="100km").predict([[5.1, 50], [5, 50]]).tolist() == [-1, 0]
