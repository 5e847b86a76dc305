"""Portfolio sorts: cells formed afresh in each period, and the spread between their ends."""
