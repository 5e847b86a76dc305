"""From a model's options and data to its fitted value."""
