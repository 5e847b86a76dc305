"""Rows in memory and on Dask, behind one interface."""
