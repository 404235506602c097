from datetime import datetime

import pytest

from schemas.errors import NotEnoughDataError
from tasks.modelling.train import train_model
from tasks.simulation.files import cma_text
from tasks.simulation.weather import Season
from tests.feeds import b_deck, straight
from tests.helpers import brief_request, load_text, query, versions


@pytest.mark.slow
def test_a_model_is_trained_again_only_on_other_samples(home):
    season = Season(datetime(2021, 7, 20))
    whole = cma_text(season)
    season.storms = season.storms[:-1]
    load_text(home, "cma", cma_text(season))
    first = train_model(home, brief_request("tcdm"), only_if_new=True)
    with pytest.raises(NotEnoughDataError, match=f"Nothing is new since {first.model_id}"):
        train_model(home, brief_request("tcdm", seed=1), only_if_new=True)
    # The tracks change, and no sample does.
    before = versions(home)["tracks"]
    load_text(home, "atcf", b_deck(straight("AL092023", datetime(2023, 7, 23, 18), (33, -70), [70])))
    assert versions(home)["tracks"] > before
    with pytest.raises(NotEnoughDataError, match="Nothing is new"):
        train_model(home, brief_request("tcdm"), only_if_new=True)
    load_text(home, "cma", whole)
    train_model(home, brief_request("tcdm"), only_if_new=True)
    assert query(home, "SELECT count(*) FROM models") == [(2,)]
