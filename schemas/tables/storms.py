"""The tables that describe a storm's clouds and surroundings, for TCDM."""

from dataclasses import replace

from schemas.definition import Column, Table
from schemas.tables.observations import LATITUDE, LOAD_ID, LONGITUDE, STORM_ID, TIME

FRAME_CHANNELS = ("ir", "wv", "vis", "pmw")
_CHANNELS_IN_WORDS = ("infrared", "water vapour", "visible", "rain rate")
_MISSING_FRACTION_COLUMNS = tuple(
    Column(f"{channel}_missing_fraction", "DOUBLE", f"The share of {words} pixels missing.", limits=(0, 1))
    for channel, words in zip(FRAME_CHANNELS, _CHANNELS_IN_WORDS, strict=True)
)

FRAMES = Table(
    "frames",
    "One 201 x 201 image at 0.07 degrees round a storm's centre, for each source and time.",
    key=("source", "track_id", "time"),
    columns=(
        STORM_ID,
        Column("source", "VARCHAR", "The source that loaded it.", choices=("tcir", "gridsat-storms", "cmorph")),
        Column("track_id", "VARCHAR", "TCIR's id for the storm; for other sources, storm_id."),
        TIME,
        replace(LATITUDE, comment="The centre pixel's, degrees north."),
        replace(LONGITUDE, comment="The centre pixel's, degrees east, in [-180, 180)."),
        *_MISSING_FRACTION_COLUMNS,
        Column("scene", "VARCHAR", "The GeoTIFF with those four bands, relative to the home; NULL if all are empty."),
        LOAD_ID,
    ),
    step_h=3,
    allows_strays=True,
)

# Each predictor's label in an lsdiag file, what its integers are divided by, and its column.
SHIPS_LABELS = {
    "SHRD": (10, Column("shear_kt", "DOUBLE", "SHRD: the 850-200 hPa shear, knots.", limits=(0, 200))),
    "SHTD": (1, Column("shear_heading_deg", "DOUBLE", "SHTD: where that shear points; 90 is east.", limits=(0, 360))),
    "RSST": (10, Column("sea_temperature_c", "DOUBLE", "RSST: the sea's surface, degrees Celsius.", limits=(-3, 40))),
    "COHC": (1, Column("ocean_heat_kj_cm2", "DOUBLE", "COHC: climatological ocean heat, kJ/cm2.", limits=(0, 400))),
    "VMPI": (1, Column("potential_wind_kt", "DOUBLE", "VMPI: maximum potential intensity, knots.", limits=(0, 300))),
    "RHLO": (1, Column("low_humidity_percent", "DOUBLE", "RHLO: humidity at 850-700 hPa.", limits=(0, 110))),
    "RHMD": (1, Column("middle_humidity_percent", "DOUBLE", "RHMD: humidity at 700-500 hPa.", limits=(0, 110))),
    "RHHI": (1, Column("high_humidity_percent", "DOUBLE", "RHHI: humidity at 500-300 hPa.", limits=(0, 110))),
    "T200": (10, Column("upper_temperature_c", "DOUBLE", "T200: at 200 hPa, degrees Celsius.", limits=(-90, -20))),
    "U200": (10, Column("upper_east_wind_kt", "DOUBLE", "U200: eastward wind at 200 hPa, knots.", limits=(-200, 250))),
    "Z850": (1e7, Column("vorticity_per_s", "DOUBLE", "Z850: at 850 hPa, per second.", limits=(-1e-4, 1e-4))),
    "D200": (1e7, Column("divergence_per_s", "DOUBLE", "D200: at 200 hPa, per second.", limits=(-1e-4, 1e-4))),
}
PREDICTORS = tuple(column for _, column in SHIPS_LABELS.values())

ENVIRONMENTS = Table(
    "environments",
    "SHIPS predictors round each storm, at hour 0 only: later hours follow the verifying track.",
    key=("track_id", "time"),
    columns=(STORM_ID, Column("track_id", "VARCHAR", "The ATCF id, such as WP152010."), TIME, *PREDICTORS, LOAD_ID),
    step_h=6,
    allows_strays=True,
)
