"""Immutable geometry: each partition assigns points to cells and describes them."""
