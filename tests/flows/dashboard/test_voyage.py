import io

import pytest

from flows.dashboard.checks import Check
from flows.dashboard.voyage_job import in_forms_words
from tasks.voyage.routes.route import MAX_ROUTE_BYTES
from tests.flows.dashboard.pages import client_of, press, text_of

ROUTE = "name,latitude,longitude\n<i>Kaohsiung,22.5,120.2\n那覇,26.2,127.6\n"


def test_an_uploads_name_cannot_lead_out_of_its_folder(home):
    stored_names = {
        "../../home.json": "home.json",
        "C:\\Routes\\高雄 to Naha.RTZ": "高雄 to Naha.RTZ",
        "..": "_",
        "a\0b.c sv": "a_b",
        "x" * 999 + ".gpx": "x" * 50 + ".gpx",
    }
    for given, stored in stored_names.items():
        check = Check.create(home, given, io.BytesIO(b"route"), {})
        assert check.route_path == check.folder / "route" / stored


def test_a_message_names_the_forms_fields_and_not_the_commands_options():
    sentence = "--speed-range and --speed are wrong in a--b; or use --at."
    assert (
        in_forms_words(sentence) == "“Speed range, kt” and “Speed, kt” are wrong in a--b; or use `cyclane voyage --at`."
    )


def test_a_form_with_no_route_two_routes_or_one_too_large_is_refused_with_nothing_kept(home):
    client = client_of(home)
    refusals = {
        "There is no route": client.post("voyage", data={"kept": "../..", "speed": "14"}),
        "give one of them": client.post("voyage", data={"route_text": ROUTE}, files={"route_file": ("a.csv", ROUTE)}),
        "more than 20 MB": client.post("voyage", files={"route_file": ("a.csv", bytes(MAX_ROUTE_BYTES + 200_000))}),
        "shorten it": client.post("voyage", data={"route_text": ROUTE, "position": "1" * 101}),
    }
    for words, reply in refusals.items():
        assert reply.status_code == 400 and words in reply.text
    assert not list(home.path.glob("scratch/check-*"))
    assert client.get(f"voyage/{'0' * 32}").status_code == 404


@pytest.mark.slow
def test_a_mistake_keeps_the_route_and_with_every_feed_down_the_answer_is_unknown(home):
    client = client_of(home)
    refused = client.post("voyage", data={"route_text": ROUTE, "depart": "now", "speed": "900"})
    assert refused.status_code == 400 and "“Speed, kt” 900 is not from" in text_of(refused)
    (folder,) = home.path.glob("scratch/check-*")
    token = Check(folder).token
    assert f'name="kept" value="{token}"' in refused.text and 'value="900"' in refused.text

    checked = client.post("voyage", data={"kept": token, "depart": "now", "speed": "14"})
    (briefing,) = home.path.glob("briefings/*.html")
    assert briefing.name in checked.text and "Download the advice" not in checked.text
    markup = client.get(f"briefings/{briefing.name}").text
    assert "UNKNOWN" in markup and "那覇" in markup and "<i>Kaohsiung" not in markup
    assert client.get(f"{checked.url}/form.json").status_code == 404

    today = client.post(f"{checked.url}/fleet", data={"ship": "Ka`ena Star"})
    assert "Ka`ena Star is in the fleet" in text_of(today)
    assert "unknown Ka`ena Star Pasted route" in text_of(today, "ships") and "Star" in text_of(today, "map")
    press(client, client.get("fleet/remove", params={"ship": "Ka`ena Star"}), "Remove")
    assert "Star" not in text_of(client.get(""))
