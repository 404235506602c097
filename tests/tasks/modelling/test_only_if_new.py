from datetime import datetime

import pytest

from schemas.errors import NotEnoughDataError
from tasks.modelling.train import train_model
from tasks.simulation.files import cma_text
from tasks.simulation.weather import Season
from tests.helpers import brief_request, load_text, query


@pytest.mark.slow
def test_a_model_is_trained_again_only_on_other_samples(home):
    season = Season(datetime(2021, 7, 20))
    whole = cma_text(season)
    season.storms = season.storms[:-1]
    load_text(home, "cma", cma_text(season))
    first = train_model(home, brief_request("tcdm"), only_if_new=True)
    with pytest.raises(NotEnoughDataError, match=f"Nothing is new since {first.model_id}"):
        train_model(home, brief_request("tcdm", seed=1), only_if_new=True)
    # The table changes, and no sample does.
    load_text(home, "cma", cma_text(season) + "\n")
    load_text(home, "waypoints", "waypoint_id,latitude,longitude\nA,20,130\n")
    with pytest.raises(NotEnoughDataError, match="Nothing is new"):
        train_model(home, brief_request("tcdm"), only_if_new=True)
    load_text(home, "cma", whole)
    train_model(home, brief_request("tcdm"), only_if_new=True)
    assert query(home, "SELECT count(*) FROM models") == [(2,)]
