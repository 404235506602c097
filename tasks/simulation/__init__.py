"""Simulated storms, and loopback stand-ins for the services, for the demo and the tests."""
