"""Where the data lives: Delta commits, the DuckDB catalog, scenes."""
