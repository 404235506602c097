"""The chances beside the gales that buoys measured, and why the two differ."""
