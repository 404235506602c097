"""`cyclane evaluate risk`: the chances, replayed from stored advisories and scored against analysed wind radii."""
