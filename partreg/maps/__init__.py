"""Two predictors: where the rows lie, and the map of the cells."""
