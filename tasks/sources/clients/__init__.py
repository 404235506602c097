"""Clients for the outside services."""
