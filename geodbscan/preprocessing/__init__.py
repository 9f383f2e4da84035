"""From a layer to the points that take part: row filters, attributes and the metric."""
