"""Fitting a Dask DataFrame: the same kernels on each partition, and their sums merged."""
