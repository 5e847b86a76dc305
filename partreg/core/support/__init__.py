"""What every other package uses: array types, checks of options, kernels and threads."""
