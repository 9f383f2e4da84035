"""DBSCAN's terms, each in a sentence."""

CORE_POINT = (
    "A core point has at least the minimum number of points within the radius, itself included."
)
BORDER_POINT = (
    "A border point is within the radius of a core point, but has too few neighbors itself."
)
NOISE = "Noise is within the radius of no core point. These are the anomalies."
CLUSTER = "A cluster is a set of core points that reach each other, with their border points."
SMALL_CLUSTERS = (
    "A cluster can be smaller than the minimum: a border point that two clusters reach counts "
    "for both, but belongs to only one."
)
