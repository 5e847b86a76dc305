"""Automatic sizes: by a plug-in formula for intervals, and otherwise by leave-out risk."""

from partreg.rules.size_search.cross_validation import search_size

__all__ = ["search_size"]
