"""Edge-to-edge distances between points, lines and polygons."""
