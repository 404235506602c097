"""Common lanes of the North Atlantic and the East Pacific, from pilot to pilot. They are sketches, not for sailing."""

GALVESTON = [(29.3, -94.6), (28.8, -94.0)]
MISSISSIPPI = [(28.85, -89.45)]
NEW_YORK = [(40.4, -73.8)]
COLON = [(9.5, -79.9)]
SAN_JUAN = [(18.5, -66.1)]
LOS_ANGELES = [(33.65, -118.2)]
YUCATAN_CHANNEL = [(21.8, -85.7)]
FLORIDA_STRAITS = [(24.1, -83.0), (24.05, -81.5), (24.6, -80.2), (25.7, -79.7)]
HATTERAS = [(35.0, -74.8)]
GULF_STREAM = [(28.0, -79.6), (31.0, -79.0)]
BAJA_CALIFORNIA = [(22.3, -110.3), (24.2, -112.7), (27.7, -116.0), (32.0, -117.7)]

LANES = {
    "Houston to New York": [*GALVESTON, *FLORIDA_STRAITS, *GULF_STREAM, *HATTERAS, (39.5, -73.5), *NEW_YORK],
    "New Orleans to Savannah": [*MISSISSIPPI, *FLORIDA_STRAITS, (28.0, -79.6), (31.9, -80.6)],
    "New Orleans to Panama": [*MISSISSIPPI, *YUCATAN_CHANNEL, (16.3, -80.6), (13.5, -79.4), *COLON],
    "Houston to Trinidad": [*GALVESTON, *YUCATAN_CHANNEL, (18.5, -82.0), (16.2, -78.0), (12.5, -64.0), (10.8, -61.7)],
    "Houston to Veracruz": [*GALVESTON, (19.3, -96.0)],
    "Houston to Tampa": [*GALVESTON, (27.8, -91.0), (27.6, -83.0)],
    "Miami to Cozumel": [(25.75, -80.05), *FLORIDA_STRAITS[2::-1], (21.6, -86.0), (20.7, -86.7)],
    "New York to Panama": [*NEW_YORK, (23.9, -73.9), (22.7, -74.6), (20.2, -73.8), (18.2, -75.5), *COLON],
    "New York to Bermuda": [*NEW_YORK, (32.7, -64.6), (32.4, -64.55)],
    "New York to the Channel": [*NEW_YORK, (40.2, -69.0), (42.0, -50.0), (47.0, -30.0), (49.5, -6.0)],
    "Norfolk to Gibraltar": [(36.9, -75.7), (37.0, -60.0), (36.0, -25.0), (35.95, -6.2)],
    "Savannah to Halifax": [(31.9, -80.6), *HATTERAS, (40.5, -66.5), (44.4, -63.4)],
    "Jacksonville to San Juan": [(30.4, -81.3), (27.7, -76.0), (22.5, -70.3), *SAN_JUAN],
    "Philadelphia to San Juan": [(38.7, -74.9), *SAN_JUAN],
    "Panama to San Juan": [*COLON, (10.0, -79.6), (18.5, -67.6), (18.8, -66.9), *SAN_JUAN],
    "Panama to Los Angeles": [
        *[(8.8, -79.5), (7.0, -79.6), (6.8, -82.0), (15.0, -96.5), (17.5, -103.0)],
        *BAJA_CALIFORNIA,
        *LOS_ANGELES,
    ],
    "Manzanillo to Los Angeles": [(19.05, -104.4), (18.9, -105.2), *BAJA_CALIFORNIA, *LOS_ANGELES],
    "Los Angeles to Honolulu": [*LOS_ANGELES, (33.4, -119.0), (33.4, -121.0), (21.6, -157.2), (21.2, -157.7)],
}
