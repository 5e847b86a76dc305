"""Covariances, degrees of freedom, bands and tests, read from any fit."""
