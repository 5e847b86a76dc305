"""Per-cell statistics that merge across chunks of rows."""
