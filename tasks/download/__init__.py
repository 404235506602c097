"""Fetching from the services: the requests of a plan, and the live feeds."""
