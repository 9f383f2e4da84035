"""The clustering algorithms, each written once against `NeighborSearch`."""
