"""Statistics in nested dyadic cells, and the ways to choose among their levels."""
