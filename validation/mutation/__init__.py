"""Mutation testing of the theory and the rules: ``python -m validation.mutation``."""
