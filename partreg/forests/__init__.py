"""Many trees grown on random subsamples, and what their average estimates."""
