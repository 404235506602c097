"""Advice on made-up storms, checked by sailing each plan through the scenarios by plainer means."""

import json
from dataclasses import replace

import numpy as np
import pytest

from model.risk.exposure import Scenarios
from schemas.geo import distance_km
from schemas.period import HOUR
from schemas.units import KM_PER_NMI
from tasks.risk.state import State
from tasks.sources.geography import DATA
from tasks.voyage.advice import advice_json, advice_sentences, advice_table, advise
from tasks.voyage.advice.footprints import carried_on
from tasks.voyage.advice.judge import ScenarioJudge
from tasks.voyage.advice.sea_room import has_sea_room
from tasks.voyage.advice.words import admitting_percent
from tests.tasks.voyage.advice.made_up import AT, arrival_h, chance, passage, storm, weather_of

# A hurricane runs west along 25N, and crosses the ship's meridian after 42 h, when the ship would be near.
WESTWARD = (25, -45), (0, -4)
CROSSING = (18, -52), (33, -52)


@pytest.fixture(scope="module")
def weather():
    return weather_of(storm(*WESTWARD))


@pytest.fixture(scope="module")
def advice(weather):
    return advise(weather, passage(*CROSSING), 34, 0.05, speed_range_kt=(4, 22))


def by_kind(advice):
    return {plan.kind: plan for plan in advice.plans}


def places_of(sailed):
    return sailed.route.points[["latitude", "longitude"]].to_numpy()


def test_each_plan_is_under_the_accepted_chance_and_says_what_it_costs(weather, advice):
    planned = passage(*CROSSING)
    assert chance(weather, planned, 0, arrival_h(planned)) > 0.8
    assert {"wait", "speed", "detour"} <= set(by_kind(advice))
    assert advice.best.delay_h == min(plan.delay_h for plan in advice.plans)
    for plan in advice.plans:
        assert chance(weather, plan.passage, 0, arrival_h(plan.passage)) <= 0.05
        assert plan.chances[64] <= plan.chances[50] <= plan.chances[34] <= 0.05
        assert plan.delay_h == pytest.approx(arrival_h(plan.passage) - arrival_h(planned))
        assert plan.extra_nmi == pytest.approx(plan.passage.distance_nmi - planned.distance_nmi)
        assert places_of(plan.passage)[[0, -1]].tolist() == [list(place) for place in CROSSING]
        speeds_kt = plan.passage.legs_km / KM_PER_NMI / (plan.passage.arrivals_h[1:] - plan.passage.departures_h[:-1])
        assert (speeds_kt > 3.999).all() and (speeds_kt < 22.001).all()


def test_the_wait_is_about_as_short_as_trying_every_hour_finds(weather, advice):
    planned = passage(*CROSSING)
    shortest_h = next(hours for hours in range(24, 72) if chance(weather, planned.shifted(hours), 0, 120) <= 0.05)
    assert shortest_h - 1 <= by_kind(advice)["wait"].delay_h <= shortest_h + 4


def test_a_passage_under_the_accepted_chance_gets_no_advice(weather):
    advice = advise(weather, passage(*CROSSING, leaves_h=70), 34, 0.05)
    assert not advice.is_needed and advice.best is None
    assert (advice_sentences(advice), advice_json(advice), advice_table(advice).rows) == ([], None, [])


def test_a_higher_limit_costs_less_and_no_range_means_no_faster(weather):
    gale, hurricane = (advise(weather, passage(*CROSSING), wind_kt, 0.05) for wind_kt in (34, 60))
    assert gale.speed_range_kt == (7.2, 12)
    assert 0 < hurricane.best.delay_h < gale.best.delay_h
    assert hurricane.best.chances[60] <= 0.05 < hurricane.best.chances[34]


def test_a_plan_that_passes_only_where_it_was_chosen_is_not_offered():
    """The first quarter of the scenarios, which choose, have the storm 6 degrees ahead of the rest."""
    known = storm(*WESTWARD)
    longitude = known.scenarios.longitude.copy()
    longitude[:250] -= 6
    vars(known)["scenarios"] = Scenarios(longitude, known.scenarios.vortex)
    weather = weather_of(known)
    advice = advise(weather, passage(*CROSSING), 34, 0.05)
    assert advice.plans
    for plan in advice.plans:
        assert chance(weather, plan.passage, 0, 120, scenarios=slice(250, None)) <= 0.05


def test_the_ship_is_not_told_to_wait_where_the_storm_will_come(weather):
    """Its port lies on the track, so leaving after the storm would look safe to a count that began then."""
    planned = passage((25, -55), (25, -35), speed_kt=14)
    assert chance(weather, planned.shifted(100), 100, 120) < 0.05 < chance(weather, planned.shifted(100), 0, 100)
    advice = advise(weather, planned, 34, 0.05)
    assert "wait" not in by_kind(advice) and advice.best.detour


def test_racing_to_a_port_just_before_the_storm_does_not_pass(weather):
    planned = passage((17, -53), (25, -53), speed_kt=10)
    racing = passage((17, -53), (25, -53), speed_kt=20)
    assert chance(weather, racing, 0, arrival_h(racing)) < 0.05 < chance(weather, planned, 0, arrival_h(planned))
    advice = advise(weather, planned, 34, 0.05, speed_range_kt=(8, 20))
    assert advice.plans and all(plan.delay_h > 0 for plan in advice.plans)


def test_putting_the_danger_off_past_the_forecast_does_not_pass():
    """The storm lies still on the route, four days out. A day's wait would take the meeting past 120 h."""
    weather = weather_of(storm((25, -45), (0, 0)))
    planned = passage((25, -70), (25, -30))
    assert chance(weather, planned.shifted(48), 0, 120) < 0.05 < chance(weather, planned, 0, 120)
    advice = advise(weather, planned, 34, 0.05)
    assert advice.plans and all(plan.detour for plan in advice.plans)
    (sentence,) = advice.best.score.unassessed
    left_nmi = advice.best.passage.distance_nmi - 12 * 120
    assert f"last {left_nmi:,.0f} nmi, after 06 Sep 00:00 UTC, are beyond the forecast" in sentence
    assert sentence in advice_sentences(advice) and advice_json(advice)["plans"][0]["status"] == "partial"


def test_past_the_forecast_a_storm_goes_on_as_it_was_going(weather):
    (known,) = weather.known.storms
    two_days_on = carried_on(known.scenarios)
    assert np.median(two_days_on.longitude[:, 48]) == pytest.approx(-45 - 4 * 7, abs=0.5)
    assert 1 < two_days_on.latitude[:, 48].std() / known.scenarios.latitude[:, 120].std() < 2
    assert (two_days_on.vortex.maximum_ms[:, 48] == known.scenarios.vortex.maximum_ms[:, 120]).all()


def test_a_plan_keeps_out_of_doubt_that_the_passage_as_planned_keeps_out_of():
    """A lost depression's circle covers the best way round, but does not reach the route in time."""
    planned = passage((21, -52), (29, -52), speed_kt=16)
    hurricane = storm((25, -49.5), (0, -4), gale_nmi=60)
    free = advise(weather_of(hurricane), planned, 34, 0.05)
    weather = weather_of(hurricane, storm((29, -72), (0, 0), wind_kt=20, gale_nmi=0, state=State.OVERDUE, number=10))

    def is_in_doubt(sailed):
        leads_h = np.arange(0, arrival_h(sailed) + 24)
        (from_h,) = weather.known.doubts_at(*sailed.places(leads_h - (sailed.departs_at - AT) / HOUR)).values()
        return (from_h <= leads_h).any()

    assert not is_in_doubt(planned) and any(is_in_doubt(plan.passage) for plan in free.plans)
    advice = advise(weather, planned, 34, 0.05)
    assert not any(is_in_doubt(plan.passage) for plan in advice.plans)
    assert advice.plans or "in doubt" in " ".join(advice_sentences(advice))


def test_where_the_whole_sea_is_in_doubt_the_plans_say_so():
    weather = weather_of(storm(*WESTWARD), gaps={"NA": "no feed was read"})
    advice = advise(weather, passage(*CROSSING), 34, 0.05)
    assert advice.plans and all(plan.score.assessed_until == AT for plan in advice.plans)
    assert "as far as can be assessed" in advice_sentences(advice)[0]
    assert "Not assessed after 01 Sep 00:00 UTC" in advice_table(advice).rows[0][0]


def test_with_no_way_out_it_says_so_and_what_would_admit_a_plan(weather):
    inside = advise(weather, passage((25, -46), (33, -52)), 34, 0.05)
    assert not inside.plans and "likely to meet that wind" in advice_sentences(inside)[-1]
    assert advice_json(inside)["kinds_without_plan"] == ["wait", "speed", "detour", "combined"]

    slow = passage((25, -48.6), (25, -40), speed_kt=6)
    cornered = advise(weather, slow, 34, 0.01)
    named = cornered.least_dangerous
    assert cornered.best is None and 0.01 < named.score.chance < chance(weather, slow, 0, 120)
    assert advice_sentences(cornered)[1].startswith("The least dangerous is still over that")
    percent = admitting_percent(named.score.chance)
    assert advice_sentences(cornered)[-1] == f"Accept {percent}% to be offered such plans."
    assert advise(weather, slow, 34, percent / 100).plans


def test_a_ship_with_land_on_both_sides_runs_back_to_sea_room_and_stands_off():
    """The storm comes west through the Straits of Florida, and over the place that the ship would leave from."""
    weather = weather_of(storm((25, -78), (0, -3), gale_nmi=70))
    planned = passage((24.1, -83), (24.05, -81.5), (24.6, -80.2), (25.7, -79.7), (28, -79.6), (31, -79), (31.9, -80.6))
    (plan,) = advise(weather, planned, 34, 0.1).plans
    assert plan.wait.place == plan.detour.turns and plan.detour.turns.longitude < -83
    assert chance(weather, plan.passage, 0, 120) <= 0.1 and chance(weather, planned.shifted(119), 0, 120) > 0.5
    assert all(place in places_of(plan.passage).tolist() for place in places_of(planned).tolist())


def test_a_plan_that_fails_only_on_all_the_scenarios_is_given_their_chance():
    """Only the quarter that choose have the storm near the ship."""
    known = storm(*WESTWARD)
    longitude = known.scenarios.longitude.copy()
    longitude[250:] += 40
    vars(known)["scenarios"] = Scenarios(longitude, known.scenarios.vortex)
    planned = passage(*CROSSING)
    score = ScenarioJudge(weather_of(known), planned, 34, 0.05).score(planned)
    assert not score.passes and 0.2 < score.chance <= 0.25


def test_where_every_plan_ends_in_a_gale_the_ship_is_not_left_to_steam_into_it():
    """The destination lies under a great storm that does not move."""
    weather = weather_of(storm((25, -45), (0, 0), gale_nmi=500))
    planned = passage((25, -57), (25, -45), speed_kt=30)
    advice = advise(weather, planned, 34, 0.05)
    named = advice.least_dangerous
    assert advice.best is None and named.score.chance > 0.8
    assert chance(weather, named.passage, 0, 48) < 0.05 and chance(weather, planned, 0, 24) > 0.99
    no_safer = replace(advice, planned_chance=named.score.chance)
    assert advice_sentences(no_safer)[2].startswith("It only puts the danger off")
    assert "only puts" not in " ".join(advice_sentences(advice))


def test_a_round_trip_is_not_made_safe_by_leaving_out_where_it_goes(weather):
    advice = advise(weather, passage((18, -52), (26, -52), (26, -52), (18, -52.5)), 34, 0.05)
    assert advice.plans and all([26, -52] in places_of(plan.passage).tolist() for plan in advice.plans)


def test_a_ship_under_way_stands_off_at_sea_and_does_not_leave_later(weather):
    plan = by_kind(advise(weather, passage(*CROSSING), 34, 0.05, is_under_way=True))["wait"]
    assert plan.passage.departs_at == AT and plan.wait.is_at_sea
    assert (plan.passage.departures_h - plan.passage.arrivals_h).sum() == pytest.approx(plan.wait.hours)


def test_a_detour_leaves_and_rejoins_the_route_and_keeps_its_stays_and_pilotage(weather):
    places = (17.9, -52), (18, -52), (19, -52), (31, -52), (33, -52)
    planned = passage(*places, stays=("", "", "03:00", "05:00"), is_great_circle=True)
    # The first leg takes an hour longer, as if in a harbour.
    later_h = np.array([0, 1, 1, 1, 1])
    planned = replace(planned, arrivals_h=planned.arrivals_h + later_h, departures_h=planned.departures_h + later_h)
    advice = advise(weather, planned, 34, 0.05, speed_range_kt=(8, 16))
    assert any(plan.detour for plan in advice.plans) and any(plan.speed for plan in advice.plans)
    for plan in advice.plans:
        names = plan.passage.route.points["name"].tolist()
        stays_h = dict(zip(names, plan.passage.departures_h - plan.passage.arrivals_h, strict=True))
        assert [name for name in names if name.startswith("P")] == ["P0", "P1", "P2", "P3", "P4"]
        assert stays_h["P2"] > 2.999 and stays_h["P3"] > 4.999
        assert plan.passage.arrivals_h[1] >= planned.arrivals_h[1] - 1e-9
        if plan.detour:
            assert plan.detour.leaves.longitude == plan.detour.rejoins.longitude == pytest.approx(-52)
            assert "draft" in plan.passage.route.name and "draft for the navigator" in plan.passage.route.notes[0]


def test_a_detour_crosses_the_date_line_in_the_south():
    weather = weather_of(storm((-38, -176), (0, -4)))
    planned = passage((-33, 179), (-45, -179))
    advice = advise(weather, planned, 34, 0.05)
    detour = by_kind(advice)["detour"]
    assert chance(weather, planned, 0, 60) > 0.2 and chance(weather, detour.passage, 0, 120) <= 0.05
    assert 0 < detour.extra_nmi < 400 and (np.abs(places_of(detour.passage)[:, 1]) <= 180).all()
    json.dumps(advice_json(advice), allow_nan=False)


def test_a_detour_in_the_gulf_keeps_twenty_miles_off_every_shore():
    planned = passage((29.3, -94.6), (24.1, -83), (24.05, -81.5), (24.6, -80.2), (25.7, -79.7))
    advice = advise(weather_of(storm((20, -84), (3, -1.5))), planned, 34, 0.05)
    shore = np.frombuffer((DATA / "gshhs_i.dat").read_bytes(), "<f4").reshape(-1, 2)
    longitudes, latitudes = shore[(np.abs(shore - [-88, 24]) < [11, 7]).all(axis=1)].T
    sailed = by_kind(advice)["detour"].passage
    turn = sailed.route.points["name"].tolist().index("Detour (draft)")
    ship = sailed.places(np.linspace(sailed.departures_h[turn - 1], sailed.arrivals_h[turn + 1], 200))
    assert distance_km(latitudes[:, None], longitudes[:, None], *ship).min() >= 20 * KM_PER_NMI


@pytest.mark.parametrize(
    ("latitude", "longitude"),
    [(32.3, -64.78), (19.29, 166.63), (20.7, 116.72), (-16.85, 179.98), (18.4, -75.01), (-54.42, 3.36)],
    ids=["Bermuda", "Wake", "Pratas", "Taveuni", "Navassa", "Bouvet"],
)
def test_small_islands_take_away_sea_room(latitude, longitude):
    bearings_rad = np.radians(np.arange(0, 360, 10))
    north_deg = np.cos(bearings_rad) / 60
    east_deg = np.sin(bearings_rad) / 60 / np.cos(np.radians(latitude))
    assert not has_sea_room(latitude + 19 * north_deg, longitude + 19 * east_deg).any()
    assert has_sea_room(latitude + 45 * north_deg, longitude + 45 * east_deg).any()


def test_the_middle_of_a_continent_has_no_sea_room():
    assert has_sea_room(np.array([23.0, 47.7, 30]), np.array([10.0, -87.5, -40])).tolist() == [False, False, True]


def test_a_plan_tells_of_its_seas_and_of_crossing_ahead(weather, advice):
    racing, waiting = by_kind(advice)["speed"], by_kind(advice)["wait"]
    leads_h = np.arange(0, racing.passage.duration_h, 1 / 3)
    seas_chance = (weather.along(leads_h, *racing.passage.places(leads_h)).seas_m >= 4).any(axis=1).mean()
    assert racing.high_seas_chance == pytest.approx(seas_chance, abs=0.005) and seas_chance > 0.06
    # At 22 kt it is on the track after 19 h, and the centre after 42.
    (crossing,) = racing.crossings
    assert crossing.share > 0.9 and crossing.ahead_h == pytest.approx(23, abs=3) and not waiting.crossings

    only_racing = replace(advice, plans=[racing])
    figure = f"{racing.high_seas_chance:.0%}"
    opening = advice_sentences(only_racing)[0]
    assert "It crosses ahead of Test" in opening and opening.endswith(f"4 m seas is {figure}.")
    assert advice_table(only_racing).rows[0][-1] == figure
    assert advice_json(only_racing)["plans"][0]["p_seas4"] == pytest.approx(seas_chance, abs=0.005)


def test_a_chance_near_the_accepted_one_keeps_its_tenths(advice):
    over, under = (replace(advice.best, score=replace(advice.best.score, chance=each)) for each in (0.053, 0.048))
    assert "still over that, at 5.3%" in advice_sentences(replace(advice, plans=[], least_dangerous=over))[1]
    assert "34 kt is 4.8%" in advice_sentences(replace(advice, plans=[under]))[0]


@pytest.mark.parametrize("speed_range_kt", [(6, 9), (14, 15)])
def test_plans_keep_to_a_range_that_does_not_hold_the_planned_speed(weather, speed_range_kt):
    advice = advise(weather, passage(*CROSSING), 34, 0.05, speed_range_kt)
    assert advice.plans
    for plan, row in zip(advice.plans, advice_table(advice).rows, strict=False):
        speeds_kt = plan.passage.legs_km / KM_PER_NMI / (plan.passage.arrivals_h[1:] - plan.passage.departures_h[:-1])
        assert speeds_kt == pytest.approx(speeds_kt.clip(*speed_range_kt)) and " kt" in row[0]


def test_an_arrival_too_far_off_to_check_is_not_said_to_be_counted(weather):
    sentences = advice_sentences(advise(weather, passage(*CROSSING, (45, -20), (0, -25)), 34, 0.05))
    assert "after arrival" not in sentences[0] and "Nothing is checked after 11 Sep 00:00 UTC." in sentences[1]


def test_a_ship_that_lies_still_gets_an_answer(weather):
    planned = passage((25, -52), (25, -52), (25, -52), stays=("", "60:00"))
    assert advise(weather, planned, 34, 0.05, speed_range_kt=(5, 15)).is_needed
