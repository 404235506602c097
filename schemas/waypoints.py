"""The built-in waypoints: the MADiff paper's 48 in the West Pacific, and 32 in two other oceans."""

from itertools import product

CSV_HEADER = "waypoint_id,latitude,longitude,kind,holdout"

# The paper's Table 2. Each is longitude east, then latitude north, as printed there.
# fmt: off
COASTAL = (
    (111.25, 18.25), (116.25, 22.25), (121.00, 25.75), (123.00, 30.25), (122.50, 22.25), (122.00, 15.25),
    (126.00, 10.25), (139.75, 34.50), (132.25, 31.50), (110.00, 12.75), (143.00, 39.25), (135.50, 32.50),
)
OPEN_SEA = (
    (136.50, 31.50), (129.25, 7.75), (133.50, 25.75), (157.25, 33.25), (145.25, 35.50), (152.25, 11.50),
    (155.75, 24.00), (152.25, 36.25), (129.00, 20.00), (152.75, 35.25), (136.75, 12.75), (157.75, 16.25),
    (140.75, 29.50), (130.50, 15.75), (140.00, 15.50), (131.50, 6.25), (144.50, 22.50), (150.25, 13.50),
    (125.75, 22.25), (135.50, 20.50), (147.00, 31.75), (145.25, 23.75), (132.75, 11.50), (147.00, 5.50),
    (145.75, 11.00), (147.75, 18.50), (150.50, 9.75), (133.75, 9.00), (157.00, 35.75), (152.75, 24.50),
    (141.25, 13.50), (156.00, 27.25), (133.50, 17.25), (149.00, 36.50), (155.50, 32.25), (145.75, 8.00),
)
# fmt: on
# The paper trains on the first so many of each, and holds out the rest (its Table 3).
COASTAL_TRAINED = 8
OPEN_SEA_TRAINED = 24

# The paper shows its 4 coastal and 12 open waypoints in each of two other oceans only on a map, so these are ours:
# off ports and along the storms' usual paths. Each is latitude north, then longitude east.
ATLANTIC_COASTAL = ((25.75, -79.75), (28.5, -89.5), (34.75, -75.0), (18.75, -66.0))
ATLANTIC_OPEN_SEA = ((25.0, -90.0), (15.0, -75.0), (28.0, -72.0), *product((15.0, 22.5, 30.0), (-59.0, -52.0, -45.0)))
INDIAN_COASTAL = ((13.0, 80.75), (20.0, 87.25), (21.25, 91.25), (19.0, 72.25))
INDIAN_OPEN_SEA = tuple(product((10.0, 13.5, 17.0), (62.0, 68.0, 85.0, 90.0)))


def paper_waypoints_csv() -> str:
    """The paper's waypoints as a waypoints file, with CW09-12 and OW25-36 held out of training."""
    groups = (
        ("CW", "coastal", COASTAL, COASTAL_TRAINED),
        ("OW", "open", OPEN_SEA, OPEN_SEA_TRAINED),
    )
    lines = [CSV_HEADER]
    for prefix, kind, positions, trained_count in groups:
        for number, (longitude, latitude) in enumerate(positions, start=1):
            is_held_out = number > trained_count
            lines.append(f"{prefix}{number:02d},{latitude},{longitude},{kind},{is_held_out}")
    return "\n".join(lines) + "\n"


def transfer_waypoints_csv() -> str:
    """The Atlantic and Indian Ocean waypoints as a waypoints file, all held out of training."""
    groups = (
        ("ATC", "coastal", ATLANTIC_COASTAL),
        ("ATO", "open", ATLANTIC_OPEN_SEA),
        ("INC", "coastal", INDIAN_COASTAL),
        ("INO", "open", INDIAN_OPEN_SEA),
    )
    lines = [CSV_HEADER]
    for prefix, kind, positions in groups:
        for number, (latitude, longitude) in enumerate(positions, start=1):
            lines.append(f"{prefix}{number:02d},{latitude},{longitude},{kind},true")
    return "\n".join(lines) + "\n"
