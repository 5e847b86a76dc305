"""Regression from an individual stable sequence."""
