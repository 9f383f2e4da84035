"""Cluster names: from the gazetteer, from the features of a layer, or user-defined."""
