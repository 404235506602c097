"""The one road in: read, validate, link, commit."""
