"""Formulas and frames, read into one validated sample with one row mask."""
