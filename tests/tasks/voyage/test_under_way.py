"""What is left of a passage. Along the equator, a degree is 60.04 nmi, or 6.004 h at 10 kt."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.errors import CyclaneError
from schemas.geo import distance_km
from schemas.period import HOUR
from tasks.voyage.passage import plan_passage
from tasks.voyage.request import VoyageRequest, parse_position, parse_speed_range
from tasks.voyage.under_way import ArrivedError, remaining_passage
from tests.tasks.voyage.made_up import NOW, ask, route, typhoon

DEGREE_H = 6.004
# Across the date line, with ten hours in port.
CALLING = route((0, 176), (0, 178), (0, -178), names=["", "Port", ""], stays_h=[0, 10, 0])
ROUND_TRIP = route((0, 150), (0, 155), (0, 150))


def rest(of, left_h=None, **request):
    departs_at = None if left_h is None else NOW - left_h * HOUR
    return remaining_passage(of, VoyageRequest(departs_at, speed_kt=10, **request), NOW)


def test_the_schedule_puts_the_ship_at_sea_and_not_back_in_port():
    # Three days out of 114E, the ship is at 126.6E, and meets the typhoon head on within a day.
    answer = ask(typhoon(), route((18, 114), (18, 134)), departs_at=NOW - 72 * HOUR)
    assert answer.is_under_way and answer.passage.departs_at == NOW and answer.shifted == {}
    assert answer.passage.route.points["longitude"][0] == pytest.approx(126.61, abs=0.02)
    assert answer.verdict == "avoid" and answer.planned.closest.time < NOW + 24 * HOUR


@given(st.floats(0.1, 45.9))
def test_the_rest_of_a_schedule_keeps_its_times_and_places(left_h):
    whole = plan_passage(CALLING, NOW - left_h * HOUR, 10)
    remaining = rest(CALLING, left_h).passage
    hours = np.linspace(0, remaining.duration_h, 30)
    assert abs(remaining.arrives_at - whole.arrives_at) < HOUR / 3600
    assert distance_km(*remaining.places(hours), *whole.places(hours + left_h)).max() < 0.01
    assert remaining.route.points["name"].iloc[-1] == "3"


def test_a_position_off_the_route_is_joined_to_the_end_of_its_leg():
    passage = rest(CALLING, position=(3, 178.001)).passage
    # The sides of a 3-4-5 triangle.
    assert passage.duration_h == pytest.approx(5 * DEGREE_H, rel=0.002) and len(passage.route.points) == 2
    assert "180 nmi off its route" in passage.route.notes[0] and "waypoint 3" in passage.route.notes[0]


def test_a_position_outranks_the_schedule_and_keeps_the_stays_ahead():
    passage = rest(CALLING, left_h=100, position=(0, 177)).passage
    assert passage.arrivals_h == pytest.approx([0, DEGREE_H, 5 * DEGREE_H + 10], rel=0.001)


@pytest.mark.parametrize(("left_h", "wait_h"), [(None, 10), (2 * DEGREE_H + 4, 6), (40, 10)])
def test_a_ship_in_port_stays_what_is_left_of_its_stay(left_h, wait_h):
    passage = rest(CALLING, left_h, position=(0, 177.99)).passage
    assert passage.departures_h[0] == pytest.approx(wait_h, abs=0.01)
    assert passage.duration_h == pytest.approx(wait_h + 4.01 * DEGREE_H, abs=0.02)


def test_a_position_at_the_berth_before_sailing_leaves_the_plan_alone():
    remaining = rest(CALLING, left_h=-12, position=(0, 176.01))
    assert not remaining.is_under_way and remaining.passage.departs_at == NOW + 12 * HOUR
    sailed_since = rest(CALLING, left_h=DEGREE_H, position=(0, 176.01), position_at=NOW - 30 * HOUR).passage
    assert sailed_since.route.points["longitude"][0] == pytest.approx(177, abs=0.001)


def test_a_ship_that_is_still_alongside_has_not_sailed():
    late = rest(CALLING, left_h=3, position=(0, 176.01))
    assert (
        not late.is_under_way and late.passage.departs_at == NOW and "still at the first" in late.passage.route.notes[0]
    )
    assert not rest(CALLING, left_h=50 / 3600).is_under_way
    with pytest.raises(ArrivedError):
        rest(ROUND_TRIP, left_h=59, position=(0, 150.01))


def test_a_position_on_the_wrong_side_of_an_island_gets_a_note():
    from_manila = route((14.4, 120.4), (16, 119), (22, 114.5))
    assert "crosses land" in rest(from_manila, position=(16, 123)).passage.route.notes[1]
    assert "land" not in str(rest(from_manila, position=(15, 119.3)).passage.route.notes)


@pytest.mark.parametrize(("left_h", "degrees_to_go"), [(None, 9), (5, 9), (50, 1)])
def test_on_a_round_trip_the_schedule_says_which_way_the_ship_is_going(left_h, degrees_to_go):
    assert rest(ROUND_TRIP, left_h, position=(0, 151)).passage.duration_h == pytest.approx(
        degrees_to_go * DEGREE_H, 0.001
    )


def test_an_old_position_is_reckoned_on():
    passage = rest(ROUND_TRIP, position=(0, 151), position_at=NOW - 2 * DEGREE_H * HOUR).passage
    assert passage.route.points["longitude"][0] == pytest.approx(153, abs=0.001)
    assert "12.0 h old" in passage.route.notes[1]


def test_a_passage_that_is_over_and_a_position_that_makes_no_sense_are_refused():
    with pytest.raises(ArrivedError, match="The passage ended on"):
        rest(CALLING, left_h=47)
    with pytest.raises(ArrivedError, match="is the route's end"):
        rest(CALLING, position=(0, -178.01))
    with pytest.raises(CyclaneError, match="nmi from the route; check its signs"):
        rest(ROUND_TRIP, position=(0, -151))
    with pytest.raises(CyclaneError, match="still to come"):
        rest(ROUND_TRIP, position=(0, 151), position_at=NOW + HOUR)


@pytest.mark.parametrize("text", ["-18.5,-65", "18.5S, 65W", "18°30'S,65°00'W", "-18.5,295"])
def test_positions_as_people_write_them(text):
    assert parse_position(text) == (-18.5, -65)


@pytest.mark.parametrize(
    "make",
    [
        *(lambda text=text: parse_position(text) for text in ("18.5", "18,5,65,2", "65W,18N", "nan,0", ",", "0,999")),
        lambda: parse_speed_range("fast"),
        lambda: VoyageRequest(speed_range_kt=parse_speed_range("16-8")),
        lambda: VoyageRequest(position=parse_position("125,18")),
        lambda: VoyageRequest(accept_percent=0),
        lambda: VoyageRequest(accept_percent=float("nan")),
    ],
)
def test_a_mistake_in_a_request_gets_a_sentence_with_its_cure(make):
    with pytest.raises(CyclaneError, match=r"; (give|write) "):
        make()
