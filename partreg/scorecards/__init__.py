"""A response of 0 and 1: weights of evidence, and calibration."""
