"""How every file enters the warehouse: read, validate, link, commit."""
