"""MADiff: the wind at a waypoint. Equation numbers are those of the paper (see docs/madiff.md)."""
