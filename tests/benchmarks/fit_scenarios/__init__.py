"""Fits the numbers in model/risk/fits.json, a module for each part."""
