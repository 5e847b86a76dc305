"""Regression on data-dependent partitions."""
