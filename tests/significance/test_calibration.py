"""A reduced version of the `calibration` benchmark."""

import itertools

import pytest

from tests.significance.synthetic_data import (
    TESTS,
    has_false_alarm,
    is_planted_cluster_found,
    list_variations,
)


@pytest.mark.parametrize(("null_model", "method"), TESTS)
def test_false_positive_rate_is_bounded_under_null_model(null_model, method):
    """An exact test gives 2 alarms on average, and over 6 with probability 0.003."""
    variations = itertools.cycle(list_variations(null_model))
    alarms = [has_false_alarm(null_model, method, next(variations), seed, 19) for seed in range(40)]
    assert sum(alarms) <= 6


@pytest.mark.parametrize(("null_model", "method"), TESTS)
def test_planted_cluster_is_found(null_model, method):
    for variation in list_variations(null_model):
        outcomes = (is_planted_cluster_found(null_model, method, variation, n, 19) for n in (0, 1))
        assert any(outcomes), variation
