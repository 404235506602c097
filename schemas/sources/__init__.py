"""What the views must know of a source. Each module here has one `COVERAGE` rule, which the catalog finds itself."""
