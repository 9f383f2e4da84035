"""From settings to a clustering: suggested parameters, the algorithm, and hints."""
