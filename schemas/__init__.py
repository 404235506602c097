"""What the data means: tables, units, keys, limits, settings."""
