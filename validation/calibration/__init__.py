"""Do the 95% claims hold? Every output is simulated under every hazard that can apply to it."""
