"""Each optional input is learnt from, and none is read after the issue time. All through the warehouse."""

from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pytest

from schemas import grid
from schemas.period import Period
from schemas.tables import ENVIRONMENTS, FRAMES, SURFACE, TILES, TRACKS
from tasks.modelling.forecast import forecast_model
from tasks.modelling.splits import find_test
from tasks.modelling.stored import StoredModel
from tasks.simulation.files import lsdiag_case
from tasks.simulation.weather import SimulatedFix
from tests.helpers import add_waypoints, frame, load, load_text, query, train_briefly
from tests.simulated import tcir_row, write_tcir
from warehouse.commit import upsert
from warehouse.query import connect
from warehouse.scenes import cut_scene, write_image

START, HOUR = datetime(2015, 1, 2), timedelta(hours=1)
NORTH, EAST = np.mgrid[-128:128, -128:128]


def storms(count):
    """Each has a hidden sign, and comes four days after the last."""
    return [
        (START + 96 * number * HOUR, sign)
        for number, sign in enumerate(np.random.default_rng(0).choice([-1, 1], count))
    ]


def cloud_k(sign, seed):
    """A compact cold cloud or a ring, among noise."""
    shape = np.exp(-(((np.hypot(NORTH, EAST) - 20 * (1 - sign)) / 18) ** 2))
    return 290 - 80 * shape + np.random.default_rng(seed).normal(0, 2, shape.shape)


def store_waypoint_signal(home, carrier, count):
    """Each storm has one fix. After it the wind rises or falls by 6 m/s, and only the carrier says which."""
    add_waypoints(home, A=(20, 125))
    random = np.random.default_rng(1)
    corner = grid.tile_corner(20, 125)
    tables = {SURFACE.name: [], TRACKS.name: [], TILES.name: []}
    image = np.full((grid.ROWS, grid.COLUMNS), grid.FILL, np.int16)
    for number, (time, sign) in enumerate(storms(count)):
        shown = {name: sign if name == carrier else random.choice([-1, 1]) for name in ("image", "text")}
        leads = np.arange(-24, 25)
        wind_ms = random.uniform(9, 13) + sign * leads.clip(0, 3) * 2 + random.normal(0, 0.3, 49)
        tables["surface"] += [
            {"time": time + lead * HOUR, "wind_ms": wind} for lead, wind in zip(leads.tolist(), wind_ms, strict=True)
        ]
        fix = {
            "storm_id": str(number),
            "track_id": str(number),
            "time": time,
            "latitude": random.uniform(15, 18),
            "longitude": 128,
        }
        tables["tracks"].append(fix | {"wind_ms": 35 + 20 * shown["text"], "pressure_hpa": 960 - 40 * shown["text"]})
        image[np.ix_(*grid.tile_indices(*corner))] = grid.pack(cloud_k(shown["image"], number))
        scene = cut_scene(time, image, [corner])
        write_image(home, scene)
        tables["tiles"].append({"time": time, "scene": scene.name, "south_row": corner[0], "west_column": corner[1]})
    upsert(home, SURFACE, pd.DataFrame(tables["surface"]).assign(waypoint_id="A", source="era5", is_preliminary=False))
    upsert(home, TRACKS, pd.DataFrame(tables["tracks"]).assign(source="cma", agency="CMA", basin="WP"))
    upsert(home, TILES, pd.DataFrame(tables["tiles"]).assign(waypoint_id="A", source="gridsat", missing_fraction=0.0))


def store_storm_signal(home, carrier, count):
    """A day after it forms, each storm gains or loses 30 kt within a day. Only the carrier says which."""
    random, rows, frames, cases = np.random.default_rng(1), [], [], []
    for number, (born_at, sign) in enumerate(storms(count)):
        shown = {name: sign if name == carrier else random.choice([-1, 1]) for name in ("image", "ships")}
        start_kt, season = random.integers(55, 75), 2015 + number // 90
        for step in range(9):
            time, wind_kt = born_at + 6 * step * HOUR, start_kt + sign * 7.5 * max(step - 4, 0)
            rows.append(tcir_row(f"{season}{number % 90 + 1:02d}W", time, 15, 130, wind_kt))
            frames.append(partial(cloud_k, shown["image"], len(rows)) if step == 4 else None)
            predictors = {
                "SHRD": [int(200 - 100 * shown["ships"] + random.normal(0, 20))],
                "SHTD": [random.integers(360)],
            }
            cases.append(
                lsdiag_case(
                    f"WP{number % 90 + 1:02d}{season}", time, SimulatedFix(15, 130, wind_kt / 1.9438), predictors
                )
            )
    pixels = (
        np.dstack([make()[28:229, 28:229], *np.full((3, 201, 201), np.nan)]) if make else np.nan for make in frames
    )
    assert not load(home, "tcir", write_tcir(home.path.parent / "tcir.h5", rows, pixels)).problems
    assert not load_text(home, "ships", "".join(cases)).problems


def mae_on_unseen_storms_kt(home, model, modalities):
    settings = f"modalities={modalities} recipe.max_epochs=12 recipe.min_epoch_steps=25 recipe.batch_size=32"
    stored = StoredModel(home, train_briefly(home, model, settings).model_id)
    with connect(home) as connection:
        cases = find_test(connection, stored.spec, stored.source, stored.seen_periods, None).cases
        samples = stored.spec.with_labels(stored.inputs(connection, cases), connection, stored.source, cases)
    errors_ms = np.median(stored.draw(cases, samples).members_ms, axis=-1) - samples.target_ms
    return np.abs(errors_ms[:, stored.spec.headline_leads]).mean() * 3600 / 1852


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "store", "carrier", "whole"),
    [
        ("madiff", store_waypoint_signal, "image", "surface,image,text,storm"),
        # The storm's numbers would carry the text's signal too, so neither model has them.
        ("madiff", store_waypoint_signal, "text", "surface,image,text"),
        ("tcdm", store_storm_signal, "image", "history,image,ships"),
        ("tcdm", store_storm_signal, "ships", "history,image,ships"),
    ],
)
def test_a_branch_learns_a_signal_that_only_it_carries(home, model, store, carrier, whole):
    store(home, carrier, 200)
    with_kt, without_kt = (
        mae_on_unseen_storms_kt(home, model, each) for each in (whole, whole.replace(f",{carrier}", ""))
    )
    print(f"{model} with its {carrier}: {with_kt:.1f} kt; without: {without_kt:.1f} kt")
    assert with_kt < without_kt / 3


SPOILERS = {
    "surface": (SURFACE, {"wind_ms": 50.0, "pressure_hpa": 900.0}),
    "tracks": (TRACKS, {"wind_ms": 70.0, "latitude": 5.0}),
    "tiles": (TILES, {"south_row": 1100}),
    "frames": (FRAMES, {"scene": None}),
    "environments": (ENVIRONMENTS, {"shear_kt": 70.0}),
}


@pytest.mark.parametrize(
    ("model", "store", "issue_h"), [("madiff", store_waypoint_signal, 0), ("tcdm", store_storm_signal, 24)]
)
def test_nothing_stamped_after_the_issue_time_matters_and_everything_up_to_it_does(home, model, store, issue_h):
    store(home, "image", 7)
    trained = train_briefly(home, model)
    spec = StoredModel(home, trained.model_id).spec
    at = START + (96 * 5 + issue_h) * HOUR
    tables = [SPOILERS[name] for name in spec.tables_read if name in SPOILERS]

    def members():
        forecast_model(home, trained.model_id, Period(at - 96 * HOUR, at + 120 * HOUR))
        return np.array(
            query(home, f"SELECT members_kt FROM {spec.forecast_table.name} WHERE issued_at = ? ORDER BY lead_h", at)
        )

    first = members()
    for table, spoilt in tables:
        # The issue time's own row is copied to the next step, so that there is something just after it.
        own = frame(home, f"FROM {table.name} WHERE time = '{at}'")
        later = pd.concat(
            [own.assign(time=at + (table.step_h or 6) * HOUR), frame(home, f"FROM {table.name} WHERE time > '{at}'")]
        )
        changes = {"scene": query(home, "SELECT min(scene) FROM frames")[0][0]} if table is FRAMES else spoilt
        assert upsert(home, table, later.drop_duplicates(list(table.key)).assign(**changes))
    np.testing.assert_allclose(members(), first, atol=0.011)
    for table, spoilt in tables:
        upsert(home, table, frame(home, f"FROM {table.name} WHERE time = '{at}'").assign(**spoilt))
        first, before = members(), first
        assert np.abs(first - before).max() > 0.02, table.name
