"""Scores, baselines, and the papers' studies."""
