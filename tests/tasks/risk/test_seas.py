"""From a warning's text to the seas of its storm's scenarios."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from model.risk.seas import draw_seas
from schemas.period import Period
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.seas import reported_seas, seas_input, seas_of
from tests.helpers import DATA, load, load_text, needs_data
from warehouse.query import connect

CYCLE = datetime(2023, 9, 10, 6)
ADVISORY = """\
HURRICANE MADEUP FORECAST/ADVISORY NUMBER   7
NWS NATIONAL HURRICANE CENTER MIAMI FL       AL302023
{sent:%H%M} UTC SUN SEP 10 2023
HURRICANE CENTER LOCATED NEAR 25.0N  45.0W AT {sent:%d/%H%M}Z
ESTIMATED MINIMUM CENTRAL PRESSURE  976 MB
MAX SUSTAINED WINDS  80 KT WITH GUSTS TO  95 KT.
34 KT.......120NE 120SE 100SW 100NW.
{seas}
REPEAT...CENTER LOCATED NEAR 25.0N  45.0W AT {sent:%d/%H%M}Z
AT {cycle:%d/%H%M}Z CENTER WAS LOCATED NEAR 25.0N  44.7W
FORECAST VALID 11/0600Z 25.0N  47.0W
MAX WIND  80 KT...GUSTS  95 KT.
NEXT ADVISORY AT {due:%d/%H%M}Z
$$
"""
WIDE = "12 FT SEAS..480NE 480SE 420SW 420NW."


def advise(home, seas, cycle=CYCLE):
    times = {"cycle": cycle, "sent": cycle + timedelta(hours=3), "due": cycle + timedelta(hours=9)}
    load_text(home, "advisory", ADVISORY.format(seas=seas, **times))


def storm_at(home, at):
    with connect(home) as connection:
        (storm,) = StormHistory(home, connection, Period(at, at), uses_tcdm=False).known(Viewpoint.replay(at)).storms
    return storm


def chances_now(storm):
    """Of 4 m, 60 and 330 nmi north of the centre."""
    first_hours = storm.scenarios.first_hours(np.array([26.0, 30.5]), np.full(2, -45.0), 4.0, seas_of(storm))
    return (first_hours == 0).mean(axis=0)


def test_an_advisorys_radii_widen_the_seas_and_without_them_the_storm_still_has_its_own(home):
    advise(home, "12 FT SEAS..  0NE   0SE   0SW   0NW.")
    unreported = storm_at(home, CYCLE + timedelta(hours=4))
    assert "none are reported" in seas_input(unreported).source
    near, far = chances_now(unreported)
    assert near > 0.85 and far < 0.2

    advise(home, WIDE, CYCLE + timedelta(hours=6))
    reported = storm_at(home, CYCLE + timedelta(hours=10))
    assert chances_now(reported)[1] > 2.5 * far
    assert seas_input(reported).source.startswith("NHC radii") and seas_input(reported).age_h == 1
    assert (seas_of(reported).peak_m == seas_of(storm_at(home, reported.at)).peak_m).all()

    # The next advisory lacks the line, which does not say that the seas have gone down.
    advise(home, "", CYCLE + timedelta(hours=12))
    assert chances_now(storm_at(home, CYCLE + timedelta(hours=16)))[1] > 2 * far


def test_radii_for_4_m_keep_their_height_and_their_quadrants(home):
    advise(home, "4 M SEAS....300NE 200SE   0SW 100NW.")
    reported = reported_seas(storm_at(home, CYCLE + timedelta(hours=5)))
    assert (reported.hour, reported.height_m) == (-2, 4)
    assert reported.radii_km == pytest.approx([555.6, 370.4, 0, 185.2])


@needs_data
def test_a_real_jtwc_warning_gives_its_highest_seas(home):
    load(home, "advisory", DATA / "live" / "jtwc" / "wp0926web.txt")
    with connect(home) as connection:
        ((cycle,),) = connection.sql("SELECT max(issued_at) FROM advisories").fetchall()
    storm = storm_at(home, cycle + timedelta(hours=4))
    assert seas_input(storm).source.startswith("JTWC highest seas") and seas_input(storm).age_h == 4
    errorless = draw_seas(storm.scenarios, None, reported_seas(storm))
    assert np.median(errorless.peak_m[:, 0]) == pytest.approx(54 * 0.3048, rel=0.1)
    assert np.median(seas_of(storm).peak_m[:, 0]) >= 54 * 0.3048
