"""Sustained winds of different agencies. They are stored as published, and converted only here."""

# The least wind of each of CMA's grades from 1 to 6.
GRADES_MS = (10.8, 17.2, 24.5, 32.7, 41.5, 51.0)
# The wind averaged over so many minutes, as a share of the 1-minute wind: Harper et al. (2010), WMO/TD-1555, at sea.
SHARE_BY_MINUTES = {1: 1.0, 2: 0.99, 3: 0.99, 10: 0.93}
# Knapp and Kruk (2010). CMA differs from the US agencies in method far more than in averaging period.
CMA_SHARE = 0.871


def share_of_one_minute(agency: str, averaging_min: int) -> float:
    """What the agency reports, as a share of the US agencies' 1-minute wind for the same storm."""
    return CMA_SHARE if agency == "CMA" else SHARE_BY_MINUTES[averaging_min]
