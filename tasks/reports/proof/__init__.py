"""The report of `cyclane evaluate risk`."""
