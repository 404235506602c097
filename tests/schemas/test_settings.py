import pytest

from schemas.dictionary import data_dictionary
from schemas.errors import CyclaneError
from schemas.settings import Settings, load_settings
from tests.helpers import ROOT


def test_a_variable_beats_the_file_which_beats_the_default(tmp_path, monkeypatch):
    (tmp_path / "cyclane.toml").write_text("http_attempts = 7\nhttp_timeout_s = 9")
    monkeypatch.setenv("CYCLANE_HTTP_ATTEMPTS", "2")
    settings = load_settings(tmp_path)
    assert (settings.http_attempts, settings.http_timeout_s, settings.device) == (2, 9, "auto")


def test_the_default_encoders_are_the_papers(tmp_path, monkeypatch):
    monkeypatch.delenv("CYCLANE_IMAGE_ENCODER")
    monkeypatch.delenv("CYCLANE_TEXT_ENCODER")
    settings = load_settings(tmp_path)
    assert settings.image_encoder == "google/mobilenet_v2_1.0_224"
    assert settings.text_encoder == "huawei-noah/TinyBERT_General_4L_312D"


@pytest.mark.parametrize(("text", "cause"), [("devise = 'cpu'", "devise"), ("device = 'tpu'", "device"), ("=", "TOML")])
def test_a_mistake_in_the_file_is_named(tmp_path, text, cause):
    (tmp_path / "cyclane.toml").write_text(text)
    with pytest.raises(CyclaneError, match=cause):
        load_settings(tmp_path)


def test_every_setting_is_documented():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []


def test_the_committed_dictionary_is_current():
    assert (ROOT / "docs" / "data-dictionary.md").read_text() == data_dictionary(), "run make docs"
