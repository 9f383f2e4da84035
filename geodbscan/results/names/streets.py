"""Street corners: the named line nearest to a position, and the nearest one that meets it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ...data.arrays import AnyArray, Float64Array
from ...data.arrow import Column, to_numpy
from .text import TEXT_DTYPE, concatenate_text

_JUNCTION_TOLERANCE = 2.0  # Between two lines that meet, in the units of the shapes.


def append_cross_streets(
    streets: Column, centers: AnyArray, max_distances: Float64Array, lines: AnyArray, names: Column
) -> Column:
    """Turn each of `streets` into "A at B", where B meets it within `max_distances` of its center.

    `centers` are Shapely points, and `lines` have `names`. A street without a junction is kept.
    """
    encoded = pc.dictionary_encode(pa.chunked_array(names).combine_chunks().cast(TEXT_DTYPE))
    line_codes = to_numpy(encoded.indices.fill_null(-1))
    street_codes = to_numpy(pc.index_in(streets.cast(TEXT_DTYPE), encoded.dictionary).fill_null(-2))
    clusters, nearby_lines = shapely.STRtree(lines).query(centers, "dwithin", max_distances)
    is_own = line_codes[nearby_lines] == street_codes[clusters]
    own_streets = np.full(len(centers), None)
    shapely.geometrycollections(
        lines[nearby_lines[is_own]], indices=clusters[is_own], out=own_streets
    )
    is_other = ~is_own & (line_codes[nearby_lines] >= 0)
    clusters = clusters[is_other]
    nearby_lines = nearby_lines[is_other]
    links = shapely.shortest_line(own_streets[clusters], lines[nearby_lines])
    distances = shapely.distance(links, centers[clusters])
    is_junction = (shapely.length(links) <= _JUNCTION_TOLERANCE) & (
        distances <= max_distances[clusters]
    )
    junctions = np.flatnonzero(is_junction)
    junctions = junctions[np.argsort(-distances[junctions], kind="stable")]
    cross_codes = np.full(len(centers), -1)
    cross_codes[clusters[junctions]] = line_codes[nearby_lines[junctions]]  # The nearest is last.
    cross_streets = encoded.dictionary.take(pa.array(cross_codes, mask=cross_codes < 0))
    return pc.coalesce(concatenate_text(streets, " at ", cross_streets), streets.cast(TEXT_DTYPE))
