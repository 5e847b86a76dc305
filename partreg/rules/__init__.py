"""Rules that look at the data and make a partition, one to a file."""
