"""Monte Carlo tests of clusters against null models."""
