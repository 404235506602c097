"""Settings: `CYCLANE_*` variables first, then `cyclane.toml` in the home, then the defaults here."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from schemas.errors import CyclaneError

SETTINGS_FILE = "cyclane.toml"


def _checked_bucket_url(url: str) -> str:
    """The URL without any final slash. Raises unless it is s3://bucket/prefix."""
    if not re.fullmatch(r"s3://[a-z0-9.-]+(/[\w-][\w.-]*)*/?", url, re.ASCII):
        raise ValueError("it is not s3://bucket/prefix, in letters, digits, dots and dashes")
    return url.rstrip("/")


def _percents_in(text: str) -> list[float]:
    return [] if text.strip().lower() == "none" else sorted({float(word) for word in text.replace(",", " ").split()})


def _checked_percents(text: str) -> str:
    if not all(0 < percent < 100 for percent in _percents_in(text)):
        raise ValueError("it is not percentages between 0 and 100, such as 5 50")
    return text


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CYCLANE_", env_ignore_empty=True, frozen=True)

    # The archives.
    cma_url: str = Field(
        "https://tcdata.typhoon.org.cn/data/CMABSTdata", description="The folder that holds `CH2018BST.txt`."
    )
    gridsat_url: str = Field(
        "https://noaa-cdr-gridsat-b1-pds.s3.amazonaws.com/data "
        "https://www.ncei.noaa.gov/data/geostationary-ir-channel-brightness-temperature-gridsat-b1/access",
        description="The folders that hold GridSat-B1's year folders, separated by spaces and tried in order.",
    )
    ibtracs_url: str = Field(
        "https://www.ncei.noaa.gov/data/international-best-track-archive-for-climate-stewardship-ibtracs"
        "/v04r01/access/csv",
        description="The folder that holds `ibtracs.last3years.list.v04r01.csv`.",
    )
    cmorph_url: str = Field(
        "https://noaa-cdr-precip-cmorph-pds.s3.amazonaws.com/data "
        "https://www.ncei.noaa.gov/data/cmorph-high-resolution-global-precipitation-estimates/access",
        description="The folders that hold CMORPH's `hourly/`, separated by spaces and tried in order.",
    )
    ships_url: str = Field(
        "https://rammb-data.cira.colostate.edu/ships/data", description="The folder that holds SHIPS's `WP/`."
    )
    nhc_archive_url: str = Field(
        "https://ftp.nhc.noaa.gov/atcf/archive", description="The folder that holds `2021/aal012021.dat.gz`."
    )

    # The live services.
    cma_live_url: str = Field(
        "https://typhoon.nmc.cn/weatherservice/typhoon/jsons", description="The folder that holds `list_default`."
    )
    jtwc_warnings_url: str = Field(
        "https://www.metoc.navy.mil/jtwc", description="The root that holds `rss/jtwc.rss` and `products/`."
    )
    nhc_storms_url: str = Field(
        "https://www.nhc.noaa.gov", description="The root that holds `CurrentStorms.json` and `text/`."
    )
    jtwc_url: str = Field(
        "https://hurricanes.ral.ucar.edu/repository/data/bdecks_open/{year}",
        description="Mirrors of JTWC's decks, all of which are read. Each is a folder, or `b-decks,a-decks`.",
    )
    nhc_url: str = Field(
        "https://ftp.nhc.noaa.gov/atcf/btk,https://ftp.nhc.noaa.gov/atcf/aid_public", description="The same for NHC's."
    )
    ensemble_url: str = Field(
        "https://data.ecmwf.int/forecasts https://storage.googleapis.com/ecmwf-open-data",
        description="The roots that hold ECMWF's run folders, separated by spaces. The first with a run gives it.",
    )
    gfs_url: str = Field(
        "https://noaa-gfs-bdp-pds.s3.amazonaws.com/gfs.{day}/{hour}/atmos/gfs.t{hour}z.pgrb2.0p25.f{step} "
        "https://nomads.ncep.noaa.gov/pub/data/nccf/com/gfs/prod/gfs.{day}/{hour}/atmos/gfs.t{hour}z.pgrb2.0p25.f{step}",
        description="Templates of a GFS file's URL, tried in order.",
    )
    gmgsi_url: str = Field("https://noaa-gmgsi-pds.s3.amazonaws.com", description="The bucket that holds `GMGSI_LW/`.")

    # What is downloaded, and how patiently.
    tcdm_imagery: bool = Field(False, description="Whether runs fetch storm-centred GridSat-B1 and CMORPH for TCDM.")
    tcdm_ships: bool = Field(False, description="Whether runs fetch SHIPS for TCDM.")
    past_forecasts: bool = Field(False, description="Whether runs fetch NHC's past official forecasts.")
    services_are_simulated: bool = Field(False, description="Set by the demo: the URLs lead to its stand-ins.")
    http_timeout_s: float = Field(60, gt=0, description="How long a service may stay silent.")
    download_deadline_s: float = Field(3600, gt=0, description="How long one transfer may last.")
    http_attempts: int = Field(4, ge=1, description="Tries of a call that fails in a way that may pass.")
    retry_pause_s: float = Field(5, ge=0, description="The first pause before a call is tried again. It doubles.")
    cds_deadline_h: float = Field(12, gt=0, description="How long a run waits for one CDS job.")

    # The scheduled runs.
    nightly_cron: str = Field("0 3 * * *", description="When `cyclane serve` runs nightly, in UTC.")
    nightly_allowance_gb: float = Field(10, gt=0, description="What one night may download. The rest waits.")
    # GFS and the advisories for each 6-hourly time are out by then.
    live_cron: str = Field("0 4,10,16,22 * * *", description="When `cyclane serve` runs live, in UTC.")
    live_allowance_gb: float = Field(0.5, gt=0, description="What a live run may download of each source's older gap.")
    history_days: int = Field(
        90, ge=1, le=36500, description="How long the nightly run keeps logs, briefings and Prefect's runs."
    )
    notify_block: str | None = Field(None, description="A Prefect notification block, such as `slack-webhook/ops`.")
    notify_webhook_url: SecretStr | None = Field(None, description="Is sent `{subject, text}` as JSON.")
    watch_percents: Annotated[str, AfterValidator(_checked_percents)] = Field(
        "5 50", description="The chances of a gale, in percent, whose crossing at a waypoint is notified; or `none`."
    )
    heartbeat_url: SecretStr | None = Field(None, description="Is requested after each scheduled run.")
    dashboard_url: str | None = Field(None, description="Where people open the dashboard, if it is served alone.")
    public_url: str | None = Field(None, description="Where people open the server, if that is not its own address.")

    # The pretrained encoders.
    image_encoder: str = Field(
        "google/mobilenet_v2_1.0_224", description="MADiff's image encoder: a Hugging Face name or a folder."
    )
    text_encoder: str = Field(
        "huawei-noah/TinyBERT_General_4L_312D",
        description="MADiff's text encoder: a Hugging Face name or a folder.",
    )

    # Where data is kept and work is done.
    storage_url: Annotated[str, AfterValidator(_checked_bucket_url)] | None = Field(
        None, description="`s3://bucket/prefix`, for the tables, scenes and models of a home that is yet to be made."
    )
    dask_address: str | None = Field(None, description="A Dask scheduler, whose workers then download and load.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where models run: `cpu`, `cuda`, or `auto` for CUDA where present."
    )

    @property
    def watched_percents(self) -> list[float]:
        """The numbers of watch_percents, rising."""
        return _percents_in(self.watch_percents)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The file's values arrive as arguments, and variables must beat them.
        return env_settings, init_settings


def home_path() -> Path:
    """The folder that CYCLANE_HOME names, or else ~/.cyclane."""
    return Path(os.environ.get("CYCLANE_HOME") or "~/.cyclane").expanduser().resolve()


def load_settings(home: Path) -> Settings:
    """The settings of the home in that folder. A mistake in them is raised as a sentence."""
    path = home / SETTINGS_FILE
    try:
        # Windows editors may start the file with a byte-order mark.
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        return Settings(**tomllib.loads(text))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise CyclaneError(f"{path} is not valid TOML ({error}); correct it.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        raise CyclaneError(
            f"The setting {name} is wrong ({problem['msg']}); correct it in {path} or CYCLANE_{name.upper()}."
        ) from None
