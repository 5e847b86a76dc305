"""Discontinuities at a break: local polynomials on each side, and their bandwidths."""
