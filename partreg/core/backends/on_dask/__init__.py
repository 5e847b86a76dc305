"""The back end for Dask DataFrames. Only a fit on one imports it."""
