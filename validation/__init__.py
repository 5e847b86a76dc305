"""Checks of partreg against independent references, and its simulations and benchmarks."""
