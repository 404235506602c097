"""Models on the warehouse: splits, training, scoring, the registry of trained models, and forecasts.

A case is one subject (a waypoint or a storm) at one issue time, as a row of a table. Its sample is the arrays that a
network reads for it. Each model's package gives these through a `ModelSpec`, and only `specs` imports those packages.
"""
