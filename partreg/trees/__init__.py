"""Regression trees, grown greedily or proved optimal."""
