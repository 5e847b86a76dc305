"""A treatment's effect in each cell, and its average."""
