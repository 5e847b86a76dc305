"""The fit behind bands, curve intervals and tests, whose bias is small beside its error."""
