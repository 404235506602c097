"""TCDM's inputs beside the track: the land and sea ahead, the official forecast, and other agencies' storms."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from model.core.samples import Ensemble, Samples
from schemas.period import ALL_TIME, Period
from schemas.tables import SCORES
from tasks.modelling.forecast import forecast_model
from tasks.modelling.registry import promote
from tasks.modelling.tcdm.ahead import COURSE_H, expected_course_deg, land_share, usual_sea_c
from tasks.modelling.tcdm.events import Dissipation
from tasks.modelling.tcdm.plain_errors import comparison_rows, plain_members_ms
from tasks.modelling.tcdm.samples import build_inputs, extra_cases, find_cases, with_labels
from tasks.reports.fans import intensity_bulletin
from tasks.risk.history import StormHistory, Viewpoint
from tasks.simulation.products import jtwc_tcw
from tests.feeds import HOUR, a_deck, b_deck, straight
from tests.helpers import frame, load_text, train_briefly
from tests.tasks.modelling.test_tcdm import START, add_track
from warehouse.commit import upsert
from warehouse.query import connect

KT = 1852 / 3600
EVERY_INPUT = ("history", "ahead", "official")
CYCLE = START + timedelta(days=1)


def samples_at(home, time, modalities=EVERY_INPUT, agency="USA"):
    with connect(home) as connection:
        cases = find_cases(connection, agency, Period(time, time + HOUR))
        return with_labels(build_inputs(connection, agency, cases, home, modalities), connection, agency, cases)


def test_land_and_sea_are_where_an_atlas_has_them():
    # Central Australia, the open Pacific on each side of the date line, and the coast at Hong Kong.
    shares = land_share(np.array([-25, 15, 15, 22.3]), np.array([135, 179.9, 180.1, 114.2]), 2.5)
    assert shares == pytest.approx([1, 0, 0, 0.5], abs=0.15)
    # The Gulf of Mexico in late August and in February, and the sea off California.
    surface_c, mixed_c = usual_sea_c(np.array([25, 25, 33]), np.array([-90, -90, -125]), np.array([240, 45, 240]))
    assert surface_c == pytest.approx([29.5, 23, 17.5], abs=1) and (mixed_c <= surface_c).all()


def test_a_course_follows_the_official_one_over_the_date_line_and_then_goes_on():
    official_deg = np.full((2, 20), np.nan)
    official_deg[0, :2] = -179, -177
    course_deg = expected_course_deg(np.full(2, 179.0), np.full(2, 1 / 6), official_deg)
    assert course_deg[:, np.isin(COURSE_H, [-6, 6, 12, 18])].tolist() == [[178, 181, 183, 184], [178, 180, 181, 182]]


def test_the_track_that_a_storm_went_on_to_take_is_no_input(home):
    # Both are east of Luzon and moving west, and only one then crosses it.
    add_track(home, [40.0] * 9, "crosses", "USA", 1, longitude=[130.0, 129, 128, 127, 126, 124, 122, 121, 120])
    add_track(home, [40.0] * 9, "turns", "USA", 1, longitude=[130.0, 129, 128, 127, 126, 126, 127, 128, 129])
    crosses, turns = samples_at(home, CYCLE).streams["ahead"].values()
    np.testing.assert_array_equal(crosses, turns)
    assert crosses[0, 0] == 0 and crosses[0, :28].max() > 0.3


def test_beside_an_official_forecast_the_past_is_as_its_forecasters_first_gave_it(home):
    storm = straight("WP182020", CYCLE, (15, 130), [50, 60, 80, 90], per_day=(0, -0.5))
    load_text(home, "atcf", b_deck(storm) + a_deck(storm))
    load_text(home, "atcf", b_deck(straight("WP182020", CYCLE, (15, 130), [55], per_day=(0, -0.5))))
    # A special warning, five hours after the cycle, is too late for it.
    late = straight("WP182020", CYCLE, (15, 130), [70, 100, 120, 130], per_day=(0, -0.5))
    load_text(home, "advisory", jtwc_tcw(replace(late, published_at=CYCLE + 5 * HOUR, past_track=[])))
    add_track(home, [65 * KT] * 9, "WP182020", "USA", 1)
    add_track(home, [30.0] * 9, "WP182020")

    guided, alone = samples_at(home, CYCLE), samples_at(home, CYCLE, ("history", "ahead"))
    assert guided.streams["history"].values()[0, :, 0] == pytest.approx([50 * KT] * 5, abs=0.01)
    gains_kt = guided.streams["official"].values()[0, 0] / KT
    np.testing.assert_allclose(gains_kt[:7], [5, 10, 20, 30, 35, 40, np.nan], atol=0.02)
    assert [*alone.current_ms, guided.target_ms[0, 0]] == pytest.approx([65 * KT] * 2)
    as_cma = samples_at(home, CYCLE, agency="CMA")
    assert as_cma.facts["official_ms"][0, 3] == pytest.approx(0.871 * 80 * KT, abs=0.01)


def test_another_agencys_model_borrows_the_us_storms_that_it_lacks_converted(home):
    add_track(home, [30.0] * 4)
    add_track(home, [50.0] * 4, agency="USA", minutes=1)
    add_track(home, [40.0] * 2, "atlantic", "USA", 1, basin="NA")
    add_track(home, [40.0] * 6, "outlasts the period", "USA", 1, basin="NA")
    with connect(home) as connection:
        own = find_cases(connection, "CMA", ALL_TIME).query("is_trainable")
        borrowed = extra_cases(connection, "CMA", own)
        samples = with_labels(build_inputs(connection, "CMA", borrowed, home, ()), connection, "CMA", borrowed)
        assert extra_cases(connection, "USA", find_cases(connection, "USA", ALL_TIME)).empty
    assert borrowed["storm_id"].tolist() == ["atlantic"] * 2 and samples.hindsight["is_borrowed"].all()
    assert samples.target_ms[0, 0] == pytest.approx(40 * 0.871)


def test_dissipation_is_scored_among_the_storms_that_last_a_day():
    samples = Samples(np.zeros(3), np.zeros(3), {}, hindsight={"lifetime": np.array([3, 4, 12])})
    dissipation = np.tile(np.repeat([0.2, 0.6], 10), (3, 1))
    np.testing.assert_array_equal(Dissipation().outcome(samples), [np.nan, 1, 0])
    assert Dissipation().chance(samples, Ensemble(np.zeros(0), dissipation=dissipation)) == pytest.approx(0.5)


def test_members_are_compared_with_plain_errors_basin_by_basin():
    cases = pd.DataFrame({"storm_id": range(10), "time": START, "official_agency": "NHC", "place": ["NA", "EP"] * 5})
    official_ms = np.full((10, 20), 50.0)
    official_ms[:, 4:] = np.nan
    # The forecast is exact. So are the members in one basin, and in the other they are all 20 kt out.
    members_ms = np.zeros((10, 20, 120)) + 50 + np.tile([0, 20 * KT], 5)[:, None, None]
    rows = pd.DataFrame(comparison_rows(cases, members_ms, official_ms, np.full((10, 20), 50.0)))
    gaps_kt = rows[rows["metric"] == "crps_gap_kt"].set_index("subset")["value"]
    # The CRPS is the members' mean error, less half of their mean distance from each other.
    errors_kt = (plain_members_ms(official_ms, 120)[0, :4] - 50) / KT
    apart_kt = np.abs(errors_kt[:, :, None] - errors_kt[:, None, :]).mean()
    plain_kt = np.abs(errors_kt).mean() - apart_kt / 2
    assert gaps_kt.to_dict() == pytest.approx(
        {"held-out forecasts: NHC in NA": plain_kt, "held-out forecasts: NHC in EP": plain_kt - 20}, abs=0.01
    )
    # A strong storm's error at 24 h is above the 8 kt of all storms, and the official forecast is the median.
    assert 8 < np.abs(errors_kt[3]).mean() < 14 and np.median(errors_kt[3]) == pytest.approx(0, abs=0.1)


def promoted_on_a_dozen_forecasts(home):
    """A model's id. The home also has JTWC's forecast from CYCLE, which rises from 50 to 80 kt in a day."""
    decks = ""
    for number, start in enumerate((datetime(2018, 8, 1), datetime(2019, 8, 1)), start=1):
        times = [start + 6 * step * HOUR for step in range(12)]
        track_id = f"WP0{number}{start.year}"
        decks += "".join(a_deck(straight(track_id, time, (15, 130), [60] * 8, per_day=(0, 0))) for time in times)
        add_track(home, np.linspace(25, 40, 12), track_id, "USA", 1, time=times)
    storm = straight("WP182020", CYCLE, (15, 130), [50, 60, 80, 90])
    load_text(home, "atcf", decks + a_deck(storm))
    model_id = train_briefly(home, "tcdm", years=("2018", "2019")).model_id
    promote(home, model_id)
    return model_id


@pytest.fixture
def guided_model_id(home, monkeypatch):
    monkeypatch.setattr("model.tcdm.network.MIN_OFFICIAL_FORECASTS", 1)
    return promoted_on_a_dozen_forecasts(home)


def test_a_model_that_learnt_from_few_official_forecasts_is_given_none(home):
    model_id = promoted_on_a_dozen_forecasts(home)
    bulletin = intensity_bulletin(home, forecast_model(home, model_id, Period(CYCLE, CYCLE + HOUR)), pd.DataFrame())
    (stored,) = frame(home, "FROM intensity_forecasts WHERE lead_h = 24").itertuples()
    assert pd.isna(stored.official_kt) and stored.median_kt < 70 and len(bulletin.cautions) == 1
    assert '"official": null' in stored.inputs and '"track": {"source": "JTWC atcf"' in stored.inputs


def test_a_bulletin_says_whose_forecast_its_median_is_and_starts_from_their_wind(home, guided_model_id):
    add_track(home, [65 * KT] * 9, "WP182020", "USA", 1)
    issued = forecast_model(home, guided_model_id, Period(CYCLE, CYCLE + HOUR))
    bulletin = intensity_bulletin(home, issued, pd.DataFrame())
    ((_, _, now, in_a_day, *_),) = bulletin.table.rows
    assert (now, in_a_day[:2]) == ("50", "80")
    assert bulletin.cautions[1:] == [
        "The median is JTWC's official forecast, and not a second opinion, for Unnamed to 36 h."
    ]
    assert '"track": {"source": "JTWC advisories"' in frame(home, "FROM intensity_forecasts")["inputs"][0]


def test_members_drive_the_scenarios_only_where_proven_and_only_from_the_very_forecast(home, guided_model_id):
    model_id = guided_model_id

    def known_at(at):
        with connect(home) as connection:
            (known,) = StormHistory(home, connection, Period(at, at)).known(Viewpoint.replay(at)).storms
        return known

    def say_of_the_gap(**values):
        gap = frame(home, "FROM scores WHERE method = 'official_with_plain_errors' AND metric = 'crps_gap_kt'")
        assert gap["subset"].tolist() == ["held-out forecasts: JTWC in WP"]
        upsert(home, SCORES, gap.assign(**values))

    plain = "JTWC official forecast, with the usual errors"
    assert known_at(CYCLE + 6 * HOUR).inputs["intensity"].source == plain
    say_of_the_gap(value=0.2, lower95=-0.1, storms=40)
    assert known_at(CYCLE + 6 * HOUR).inputs["intensity"].source == plain
    say_of_the_gap(lower95=0.1)
    known = known_at(CYCLE + 6 * HOUR)
    assert known.inputs["intensity"].source == "JTWC official forecast, with TCDM's errors"

    forecast_model(home, model_id, Period(CYCLE, CYCLE + HOUR))
    (stored,) = frame(home, "FROM intensity_forecasts WHERE lead_h = 24").itertuples()
    assert (stored.official_kt, stored.median_kt) == pytest.approx((80, 80), abs=0.02)
    assert stored.track_agency == "JTWC" and '"official": {"source": "JTWC"' in stored.inputs
    np.testing.assert_allclose(known.scenarios.vortex.maximum_ms[:120, 18] / KT, stored.members_kt, atol=0.05)

    special = straight("WP182020", CYCLE, (15, 130), [50, 90, 120, 130])
    load_text(home, "advisory", jtwc_tcw(replace(special, published_at=CYCLE + 5 * HOUR)))
    corrected = known_at(CYCLE + 6 * HOUR)
    assert corrected.inputs["intensity"].source == plain
    assert np.median(corrected.scenarios.vortex.maximum_ms[:, 18]) == pytest.approx(120 * KT, abs=1)
