"""The outline of a cluster that is made of several parts."""

import numpy as np
import shapely

from ...data.arrays import Int32Array
from .layer_crs import to_multipolygon
from .polygons import ClusterPolygons


def merge_outlines(parts: ClusterPolygons, part_labels: Int32Array) -> ClusterPolygons:
    """Unite the outlines of the `parts` that have the same entry in `part_labels`."""
    labels, first_parts, part_counts = np.unique(part_labels, return_index=True, return_counts=True)
    shapes = parts.shapes[first_parts]
    areas = np.bincount(part_labels, parts.areas).astype(np.float64)
    for label in labels[part_counts > 1]:
        part_shapes = parts.shapes[part_labels == label]
        shapes[label] = shapely.orient_polygons(to_multipolygon(shapely.union_all(part_shapes)))
        areas[label] *= shapes[label].area / shapely.area(part_shapes).sum()  # Parts may overlap.
    rings = parts.rings._replace(clusters=part_labels[parts.rings.clusters])
    return ClusterPolygons(
        shapes,
        areas,
        parts.min_areas[first_parts],
        rings.take(np.argsort(rings.clusters, kind="stable")),
        np.bincount(part_labels, parts.is_global) > 0,
    )
