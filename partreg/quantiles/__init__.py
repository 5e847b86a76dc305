"""The distribution of y in a cell: its quantiles, its CDF, and limits for a new y."""
