"""Exact cuts of one distribution into intervals."""
