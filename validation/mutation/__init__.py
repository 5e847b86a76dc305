"""Mutation testing of the theory and the rules: ``python dev.py mutation``."""
