"""Simulated storms, and loopback stand-ins that serve them as the real services would."""
