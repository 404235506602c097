"""File formats that sources read."""
