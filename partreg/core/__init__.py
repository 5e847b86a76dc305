"""What every task stands on: data, back ends, partitions, solvers, covariances and files."""
