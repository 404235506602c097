"""Conversions of units. The models import no other folder, so they keep their own."""

MS_PER_KNOT = 1852 / 3600
