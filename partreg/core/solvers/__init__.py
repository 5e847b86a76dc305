"""Fits in the cells of a partition. Each gives its scores, bread and leverage."""
