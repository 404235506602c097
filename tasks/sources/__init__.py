"""One module per source, all of the shape in `base`, listed in `registry`."""
