"""Storms not yet formed: from the climatology, from an ensemble's members and from invests."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from model.risk import genesis
from model.risk.climate import BASINS, fitted_climate
from model.risk.exposure import NEVER, SCENARIOS
from model.risk.invests import Invest, fitted_prospects
from model.risk.scenarios import GALE_MS, Course
from schemas.period import HOUR
from tasks.risk.coverage import Voucher
from tasks.risk.ensemble_runs import EnsembleRun, members_of
from tasks.risk.known import Disturbance
from tasks.risk.reports import Fix
from tasks.risk.unformed import Unformed

RUN_AT = datetime(2023, 8, 20)
AT = RUN_AT + 12 * HOUR
MEMBERS = 50
# Across the Philippine Sea, where `typhoon` passes after 96 h.
CROSSING = np.arange(10.0, 26), np.full(16, 130.0)
ON_TRACK = np.array([18.0]), np.array([130.0])


def unformed(at=AT, is_archive=False, **known):
    return Unformed(at, at + 4 * HOUR, dict.fromkeys(BASINS, Voucher("test", 0.0, is_archive)), **known)


def first_hours(drawn, places, wind_ms=GALE_MS):
    never = np.full((SCENARIOS, len(places[0])), NEVER)
    return np.min([never, *(each.first_hours(*places, wind_ms) for each in drawn.near(*places))], axis=0)


def chances(drawn, places):
    return (first_hours(drawn, places) < NEVER).mean(axis=0)


def typhoon(member_count=MEMBERS, latitude=18.0, longitude=142.0, first_lead_h=24):
    """So many members have a low that goes west at 3° a day, and blows a gale from 60 h."""
    leads_h = np.arange(first_lead_h, 241, 6)
    track = {"lead_h": leads_h, "longitude": (longitude - leads_h / 8 + 180) % 360 - 180}
    track = pd.DataFrame(track).assign(latitude=latitude, wind_ms=np.minimum(6 + leads_h / 5, 35), system_id="70W")
    points = pd.concat([track.assign(member=member) for member in range(member_count)], ignore_index=True)
    return EnsembleRun(RUN_AT, 240, members_of(points, MEMBERS))


def at_rest(latitude, longitude):
    return Course(*np.array([[0.0], [latitude], [longitude], [15.0]]))


@pytest.mark.parametrize(
    ("place", "busy_month", "quiet_month"),
    [((20, 128), 8, 2), ((17, -112), 8, 2), ((28, -72), 9, 2), ((-17, 60), 2, 8), ((-18, 179.5), 2, 8)],
)
def test_each_sea_has_a_small_chance_in_its_season_and_none_out_of_it(place, busy_month, quiet_month):
    places = np.array([place[0]], float), np.array([place[1]], float)
    assert 0.003 < chances(unformed(datetime(2022, busy_month, 10)), places)[0] < 0.08
    assert chances(unformed(datetime(2022, quiet_month, 10)), places)[0] <= 0.002


def test_the_climatology_has_as_many_storms_a_year_as_the_world_does():
    # The agencies name 80 to 95 a year.
    assert 80 < fitted_climate().onsets_per_day.sum() * 365.25 / 12 < 95


def test_a_place_has_the_same_storms_whatever_else_is_asked_and_far_basins_are_not_drawn():
    alone = unformed()
    world = tuple(np.append(axis, far) for axis, far in zip(CROSSING, ([25, -15, 15], [-70, 60, 88]), strict=True))
    assert np.array_equal(first_hours(alone, CROSSING), first_hours(unformed(), world)[:, :16])
    assert not {"NA", "SI", "EP"} & set(alone._drawn)
    assert unformed().near(np.array([-55.0]), np.array([-30.0])) == []
    assert sum(len(each.owners) for each in unformed(datetime(2022, 2, 10)).in_basin("EP")) < 10


@pytest.mark.parametrize("basin", BASINS)
def test_no_storm_blows_outside_the_box_that_decides_whether_its_basin_is_drawn(basin):
    south, north, west, east = fitted_climate().domains[BASINS.index(basin)]
    (scenarios,) = unformed(datetime(2022, 11, 10)).in_basin(basin)
    assert south <= scenarios.latitude.min() and scenarios.latitude.max() <= north
    assert west <= scenarios.longitude.min() and scenarios.longitude.max() <= east
    assert all(np.isfinite(array).all() for array in scenarios.vortex.arrays())
    assert np.abs(np.diff(scenarios.longitude)).max() < 3


def test_an_archive_leaves_fewer_storms_to_come_than_feeds_and_an_older_look_leaves_more():
    def count(vouchers):
        (scenarios,) = Unformed(AT, AT + 4 * HOUR, vouchers).in_basin("WP")
        return len(scenarios.owners)

    archive, feed = count({"WP": Voucher("a", 0.0, is_archive=True)}), count({"WP": Voucher("f", 0.0)})
    assert archive < feed < count({"WP": Voucher("f", 5.0)}) <= count({})


def test_systematic_sampling_gives_each_index_its_share_to_within_one():
    weights = np.array([0, 5, 0.5, 0, 2.5, 2, 0])
    for seed in range(20):
        counts = np.bincount(genesis.evenly_drawn(weights, 33, np.random.default_rng(seed)), minlength=7)
        assert (np.abs(counts - 3.3 * weights) < 1).all()


def test_a_storm_that_the_members_agree_on_is_likely_and_one_members_is_not():
    hours = first_hours(unformed(run=typhoon()), ON_TRACK)
    assert (hours < NEVER).mean() > 0.7
    # The centre passes 84 h after the issue time, and moves 13 km an hour.
    assert 64 < np.median(hours) < 80
    assert chances(unformed(run=typhoon(member_count=1)), ON_TRACK)[0] < 0.04


def test_a_low_is_hardly_believed_where_storms_never_form():
    southern_ocean = np.array([-42.0]), np.array([90.0])
    assert chances(unformed(run=typhoon(latitude=-42, longitude=102)), southern_ocean)[0] < 0.03


def test_a_typhoon_that_every_member_has_is_believed_even_out_of_season():
    south_indian = np.array([-18.0]), np.array([70.0])
    assert chances(unformed(run=typhoon(latitude=-18, longitude=82)), south_indian)[0] > 0.35


def test_members_cross_the_date_line():
    assert chances(unformed(run=typhoon(longitude=-171)), (np.array([18.0]), np.array([177.0])))[0] > 0.3


def test_a_storm_that_has_formed_is_not_drawn_again_even_if_the_members_form_it_later():
    run = typhoon(first_lead_h=36)
    assert chances(unformed(run=run, formed=[at_rest(17, 139)]), ON_TRACK)[0] < 0.06
    assert chances(unformed(run=run, formed=[at_rest(17, 150)]), ON_TRACK)[0] > 0.7


def test_a_run_that_is_overdue_or_too_short_calms_no_scenario_at_any_place(monkeypatch):
    run = typhoon(member_count=15)
    current = first_hours(unformed(run=run), CROSSING)
    short = first_hours(unformed(run=replace(run, last_lead_h=126)), CROSSING)
    monkeypatch.setattr("tasks.risk.ensemble_runs.CURRENT_FOR", 6 * HOUR)
    overdue = first_hours(unformed(run=run), CROSSING)
    for hours in (short, overdue):
        assert (hours <= current).all() and (hours < current).any()
        assert (hours <= first_hours(unformed(), CROSSING)).all()


def test_an_old_run_still_gives_its_storm_at_the_same_hour_and_says_that_it_is_old():
    old = unformed(AT + 48 * HOUR, run=typhoon())
    hours = first_hours(old, ON_TRACK)
    assert (hours < NEVER).mean() > 0.7 and 64 - 48 < np.median(hours) < 80 - 48
    assert "20 Aug 00:00" in old.notes[0] and "ECMWF" in old.notes[1] and old.input.age_h == 60


def test_a_run_calms_only_the_basins_in_which_it_has_tracks():
    atlantic = np.arange(15.0, 35), np.full(20, -65.0)
    assert np.array_equal(first_hours(unformed(run=typhoon()), atlantic), first_hours(unformed(), atlantic))


def test_without_a_run_the_answer_says_so_and_credits_nobody():
    (note,) = unformed().notes
    assert "usual rate" in note and "CC BY" not in note
    assert "CC BY 4.0" in unformed(run=typhoon()).notes[0]


def test_an_invest_raises_the_chance_downstream_and_calms_nothing():
    usual = first_hours(unformed(), CROSSING)
    with_invest = first_hours(unformed(invests=[Invest(0.0, 14.0, 137.0, 13.0)]), CROSSING)
    assert (with_invest <= usual).all()
    assert (with_invest < NEVER).mean(axis=0).max() > 0.1 + (usual < NEVER).mean(axis=0).max()


def test_an_invest_that_the_members_have_is_counted_once_and_never_under_its_own_chance():
    invest = Invest(0.0, 18.0, 140.0, 13.0)
    own_count = round(SCENARIOS * float(fitted_prospects().chance(13.0)))
    _, from_members, from_invest = unformed(run=typhoon(member_count=10), invests=[invest]).in_basin("WP")
    owners = np.concatenate([from_members.owners, from_invest.owners])
    assert len(owners) == len(set(owners)) == own_count
    assert len(unformed(run=typhoon(), invests=[invest]).in_basin("WP")) == 2


def test_a_formation_alert_counts_for_more_than_the_same_invest_without_one():
    fix = Fix(AT - 3 * HOUR, 14.0, 137.0, None)
    invest, alert = (Disturbance("WP932023", is_alert, ("WP",), fix).as_invest(AT) for is_alert in (False, True))
    assert invest.hour == -3
    assert fitted_prospects().chance(alert.wind_ms) > fitted_prospects().chance(invest.wind_ms) + 0.1
