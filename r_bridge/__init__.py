"""Calling partreg from R."""
