"""The sources of a street map: an OpenStreetMap extract, or raster tiles."""
