"""The stand-in for the Climate Data Store's API, which makes ERA5 files as jobs."""

import json
import math
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product
from typing import Protocol

import numpy as np

from schemas.units import utc_now
from tasks.simulation import files
from tasks.simulation.archives import month_start
from tasks.simulation.weather import Season

KEY = "simulated-key"
DATASET = "reanalysis-era5-single-levels"
SHORT_NAMES = {
    "10m_u_component_of_wind": "u10",
    "10m_v_component_of_wind": "v10",
    "2m_temperature": "t2m",
    "mean_sea_level_pressure": "msl",
}
COST_LIMIT = 121_000
NETCDF_COST_PER_FIELD = 6
CELLS_PER_DEG = 4
POLLS_WHILE_RUNNING = 2
DELAY = timedelta(days=5)
# A month turns final about two months after it ends.
FINAL_DELAY = timedelta(days=65)

# A reply's JSON, and its HTTP status.
Answer = tuple[dict, int]


@dataclass
class Job:
    inputs: dict
    content: bytes
    polls: int = 0


class Cds(Protocol):
    """What the API may ask of the stand-in."""

    url: str
    season: Season
    era5_edge: datetime | None
    cost_limit: int
    jobs: dict[str, Job]


def error(status: int, title: str, detail: str) -> Answer:
    """An error as CDS words it."""
    return {"type": title, "title": title, "status": status, "detail": detail}, status


def answer(cds: Cds, method: str, path: str, token: str | None, body: bytes) -> Answer:
    """The answer to a call whose path follows `/api`."""
    if path == "/catalogue/v1/messages":
        return {"messages": []}, 200
    process = re.fullmatch(r"/retrieve/v1/processes/([\w-]+)", path)
    if process:
        return {"id": process[1]}, 200
    if token != KEY:
        return error(401, "Authentication failed", "operation not allowed")
    if path == "/profiles/v1/account/verification/pat":
        return {"id": "simulated"}, 200
    if path == "/profiles/v1/account/licences":
        return {"licences": [{"id": "cc-by", "revision": 1}]}, 200
    if method == "POST" and path == f"/retrieve/v1/processes/{DATASET}/execution":
        return _submit(cds, json.loads(body)["inputs"])
    return _about_job(cds, path)


def _about_job(cds: Cds, path: str) -> Answer:
    """A job's state, or where its result is."""
    match = re.fullmatch(r"/retrieve/v1/jobs/(?P<id>[\w-]+)(?P<results>/results)?", path)
    if not match or match["id"] not in cds.jobs:
        return error(404, "not found", f"{path} not found")
    job_id = match["id"]
    job = cds.jobs[job_id]
    if match["results"]:
        asset = {"href": f"{cds.url}/results/{job_id}.nc", "file:size": len(job.content), "type": "application/netcdf"}
        return {"asset": {"value": asset}}, 200
    job.polls += 1
    status = "running" if job.polls <= POLLS_WHILE_RUNNING else "successful"
    return _describe(cds, job_id, status, link="self"), 200


def _describe(cds: Cds, job_id: str, status: str, link: str) -> dict:
    return {
        "type": "process",
        "processID": DATASET,
        "jobID": job_id,
        "status": status,
        "links": [{"rel": link, "href": f"{cds.url}/api/retrieve/v1/jobs/{job_id}"}],
        "metadata": {"request": {"ids": cds.jobs[job_id].inputs}, "log": []},
    }


def _submit(cds: Cds, inputs: dict) -> Answer:
    times = _available_times(inputs, last_hour=cds.era5_edge or utc_now() - DELAY)
    if not times:
        detail = "None of the data you have requested is available yet, please revise the period requested."
        return error(400, "invalid request", detail)
    if len(times) * len(inputs["variable"]) * NETCDF_COST_PER_FIELD > cds.cost_limit:
        return error(403, "cost limits exceeded", "Your request is too large, please reduce your selection.")
    job_id = str(uuid.uuid4())
    cds.jobs[job_id] = Job(inputs, _era5_file(cds.season, inputs, times))
    return _describe(cds, job_id, "accepted", link="monitor"), 201


def _available_times(inputs: dict, last_hour: datetime) -> list[datetime]:
    """As at CDS, the lists multiply out, and impossible dates and late hours are dropped without a word."""
    times = []
    for year, month, day, clock in product(inputs["year"], inputs["month"], inputs["day"], inputs["time"]):
        with suppress(ValueError):
            times.append(datetime(int(year), int(month), int(day), int(clock[:2])))
    return sorted(time for time in times if time <= last_hour)


def _era5_file(season: Season, inputs: dict, times: list[datetime]) -> bytes:
    north, west, south, east = (degrees * CELLS_PER_DEG for degrees in inputs["area"])
    # Corners move inward to grid points.
    latitudes = np.arange(math.floor(north), math.ceil(south) - 1, -1) / CELLS_PER_DEG
    longitudes = np.arange(math.ceil(west), math.floor(east) + 1) / CELLS_PER_DEG
    hours = [season.surface(time, latitudes[:, None], longitudes) for time in times]
    fields = {}
    for variable in inputs["variable"]:
        name = SHORT_NAMES[variable]
        fields[name] = np.stack([hour[name] for hour in hours])
    final_before = month_start(utc_now() - FINAL_DELAY)
    expver = ["0001" if time < final_before else "0005" for time in times]
    return files.written_bytes(lambda target: files.write_era5(target, times, latitudes, longitudes, fields, expver))
