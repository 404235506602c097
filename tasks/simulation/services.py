"""Stand-ins for every service that Cyclane downloads from, on one loopback port, serving a simulated season."""

import json
import math
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

import numpy as np

from schemas import grid
from schemas.units import utc_now
from tasks.simulation import files
from tasks.simulation.live import LiveServices
from tasks.simulation.weather import CENTRES, REGION_DEG, SEASONS, Season, season_active_at

KEY = "simulated-key"
# The water-vapour channel sees nothing warmer, which is lower in the air.
VAPOUR_K = 240.0
CDS_NAMES = {
    "10m_u_component_of_wind": "u10",
    "10m_v_component_of_wind": "v10",
    "2m_temperature": "t2m",
    "mean_sea_level_pressure": "msl",
}
CDS_COST_LIMIT = 121_000
NETCDF_COST_PER_FIELD = 6


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def json_reply(content: dict, status: int = 200) -> Reply:
    return Reply(status, json.dumps(content).encode(), {"Content-Type": "application/json"})


def cds_error(status: int, title: str, detail: str) -> Reply:
    return json_reply({"type": title, "title": title, "status": status, "detail": detail}, status)


@dataclass
class Job:
    inputs: dict
    content: bytes
    polls: int = 0


class StandIn:
    """The archives serve `season`. So do the live services, unless they are given one of their own."""

    def __init__(self, season: Season, live_season: Season | None = None) -> None:
        self.season = season
        self.url = ""
        # The last hour of ERA5, and the last image, if not as the real delays have them.
        self.era5_edge: datetime | None = None
        self.gridsat_edge: datetime | None = None
        # Writing a second channel doubles the time that an image takes.
        self.has_vapour = False
        self.cost_limit = CDS_COST_LIMIT
        # Made once for the several range requests of one download.
        self.image = lru_cache(maxsize=32)(self._gridsat)
        self.live = LiveServices(lambda: live_season or self.season)
        self.jobs: dict[str, Job] = {}
        # Every call, as its method and path.
        self.calls: list[tuple[str, str]] = []
        # Sees each call first, and may answer it instead.
        self.fault: Callable[[str, str], Reply | None] = lambda method, path: None
        # Sees each reply last, and may spoil it.
        self.tamper: Callable[[str, Reply], Reply] = lambda path, reply: reply

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point every client here."""
        return {
            "CYCLANE_CMA_URL": f"{self.url}/cma",
            "CYCLANE_GRIDSAT_URL": f"{self.url}/gridsat",
            "CYCLANE_IBTRACS_URL": f"{self.url}/ibtracs",
            "CYCLANE_CMORPH_URL": f"{self.url}/cmorph",
            "CYCLANE_SHIPS_URL": f"{self.url}/ships",
            "CYCLANE_CMA_LIVE_URL": f"{self.url}/nmc",
            "CYCLANE_JTWC_WARNINGS_URL": f"{self.url}/jtwc-warnings",
            "CYCLANE_NHC_STORMS_URL": f"{self.url}/nhc-storms",
            "CYCLANE_JTWC_URL": f"{self.url}/jtwc/{{year}}",
            "CYCLANE_NHC_URL": f"{self.url}/nhc/btk,{self.url}/nhc/aid_public",
            "CYCLANE_GFS_URL": f"{self.url}/gfs/gfs.{{day}}/{{hour}}/atmos/gfs.t{{hour}}z.pgrb2.0p25.f{{step}}",
            "CYCLANE_GMGSI_URL": f"{self.url}/gmgsi",
            "CDSAPI_URL": f"{self.url}/api",
            "CDSAPI_KEY": KEY,
        }

    def answer(self, method: str, target: str, token: str | None, body: bytes) -> Reply:
        path, _, query = target.partition("?")
        self.calls.append((method, path))
        if reply := self.fault(method, path):
            return reply
        if path.startswith("/api/"):
            return self._cds(method, path.removeprefix("/api"), token, body)
        if (match := re.fullmatch(r"/results/(.+)\.nc", path)) and match[1] in self.jobs:
            return Reply(200, self.jobs[match[1]].content, {"Content-Type": "application/netcdf"})
        if (content := self.live.answer(path, query)) is not None:
            return Reply(200, content, {"Accept-Ranges": "bytes"})
        # JTWC's server refuses what it lacks.
        return Reply(403) if path.startswith("/jtwc-warnings/") else self._archives(path)

    def _archives(self, path: str) -> Reply:
        year = self.season.start.year
        if path == f"/cma/CH{year}BST.txt" and utc_now() > datetime(year + 1, 4, 1):
            return Reply(200, files.cma_text(self.season).encode(), {"Content-Type": "text/plain"})
        if re.fullmatch(r"/ibtracs/ibtracs\.\w+\.list\.v04r01\.csv", path):
            return Reply(200, files.ibtracs_text(self.season, utc_now() - timedelta(days=2)).encode())
        if match := re.fullmatch(r"/gridsat/(\d{4})/GRIDSAT-B1\.(\1\.\d\d\.\d\d\.\d\d)\.v02r01\.nc", path):
            time = datetime.strptime(match[2], "%Y.%m.%d.%H")
            # A month's images are posted on the 4th of the next.
            if time <= (self.gridsat_edge or _month_start(utc_now() - timedelta(days=3)) - timedelta(hours=3)):
                return Reply(200, self.image(time), {"Accept-Ranges": "bytes"})
        if match := re.fullmatch(r"/cmorph/hourly/0\.25deg/[\d/]+/CMORPH_V1\.0_ADJ_0\.25deg-HLY_(\d{10})\.nc", path):
            return self._cmorph(datetime.strptime(match[1], "%Y%m%d%H"))
        if path == "/ships/WP/lsdiagw_1990_2021_5day.txt":
            return Reply(200, files.ships_text(self.season).encode())
        return Reply(404, b"<html><body>Not Found</body></html>", {"Content-Type": "text/html"})

    def _cmorph(self, time: datetime) -> Reply:
        if time > _month_start(utc_now() - timedelta(days=105)):
            return Reply(404)
        kelvin = self.season.infrared_k(time, files.CMORPH_LATITUDES[:, None], files.CMORPH_LONGITUDES)
        return Reply(200, files.content(lambda path: files.write_cmorph(path, time, (235 - kelvin).clip(0) / 2)))

    def _gridsat(self, time: datetime) -> bytes:
        packed = np.full((grid.ROWS, grid.COLUMNS), grid.FILL, np.int16)
        for north, east in {CENTRES[storm.basin] for storm in self.season.storms}:
            rows = np.flatnonzero(np.abs(files.GRIDSAT_LATITUDES - north) <= REGION_DEG)
            columns = np.flatnonzero(np.abs(files.GRIDSAT_LONGITUDES - east) <= REGION_DEG)
            kelvin = self.season.infrared_k(
                time, files.GRIDSAT_LATITUDES[rows, None], files.GRIDSAT_LONGITUDES[columns]
            )
            packed[np.ix_(rows, columns)] = grid.pack(kelvin)
        vapour = np.minimum(packed, grid.pack(np.array(VAPOUR_K))) if self.has_vapour else None
        return files.content(lambda path: files.write_gridsat(path, time, packed, vapour))

    def _cds(self, method: str, path: str, token: str | None, body: bytes) -> Reply:
        if path == "/catalogue/v1/messages":
            return json_reply({"messages": []})
        if match := re.fullmatch(r"/retrieve/v1/processes/([\w-]+)", path):
            return json_reply({"id": match[1]})
        if token != KEY:
            return cds_error(401, "Authentication failed", "operation not allowed")
        if path == "/profiles/v1/account/verification/pat":
            return json_reply({"id": "simulated"})
        if path == "/profiles/v1/account/licences":
            return json_reply({"licences": [{"id": "cc-by", "revision": 1}]})
        if method == "POST" and path == "/retrieve/v1/processes/reanalysis-era5-single-levels/execution":
            return self._submit(json.loads(body)["inputs"])
        match = re.fullmatch(r"/retrieve/v1/jobs/([\w-]+)(/results)?", path)
        if not match or match[1] not in self.jobs:
            return cds_error(404, "not found", f"{path} not found")
        job = self.jobs[match[1]]
        if match[2]:
            asset = {
                "href": f"{self.url}/results/{match[1]}.nc",
                "file:size": len(job.content),
                "type": "application/netcdf",
            }
            return json_reply({"asset": {"value": asset}})
        job.polls += 1
        return json_reply(self._describe(match[1], "running" if job.polls <= 2 else "successful", "self"))

    def _describe(self, job_id: str, status: str, link: str) -> dict:
        return {
            "type": "process",
            "processID": "reanalysis-era5-single-levels",
            "jobID": job_id,
            "status": status,
            "links": [{"rel": link, "href": f"{self.url}/api/retrieve/v1/jobs/{job_id}"}],
            "metadata": {"request": {"ids": self.jobs[job_id].inputs}, "log": []},
        }

    def _submit(self, inputs: dict) -> Reply:
        # As CDS does: the lists multiply out, and impossible dates and late hours are dropped without a word.
        asked = []
        for year, month, day, clock in product(inputs["year"], inputs["month"], inputs["day"], inputs["time"]):
            with suppress(ValueError):
                asked.append(datetime(int(year), int(month), int(day), int(clock[:2])))
        times = sorted(time for time in asked if time <= (self.era5_edge or utc_now() - timedelta(days=5)))
        if not times:
            detail = "None of the data you have requested is available yet, please revise the period requested."
            return cds_error(400, "invalid request", detail)
        if len(times) * len(inputs["variable"]) * NETCDF_COST_PER_FIELD > self.cost_limit:
            return cds_error(403, "cost limits exceeded", "Your request is too large, please reduce your selection.")
        job_id = str(uuid.uuid4())
        self.jobs[job_id] = Job(inputs, self._era5(inputs, times))
        return json_reply(self._describe(job_id, "accepted", "monitor"), 201)

    def _era5(self, inputs: dict, times: list[datetime]) -> bytes:
        north, west, south, east = inputs["area"]
        # Corners move inward to grid points.
        latitudes = np.arange(math.floor(north * 4), math.ceil(south * 4) - 1, -1) / 4
        longitudes = np.arange(math.ceil(west * 4), math.floor(east * 4) + 1) / 4
        hours = [self.season.surface(time, latitudes[:, None], longitudes) for time in times]
        fields = {CDS_NAMES[name]: np.stack([hour[CDS_NAMES[name]] for hour in hours]) for name in inputs["variable"]}
        # A month turns final about two months after it ends.
        final_before = _month_start(utc_now() - timedelta(days=65))
        expver = ["0001" if time < final_before else "0005" for time in times]
        return files.content(lambda path: files.write_era5(path, times, latitudes, longitudes, fields, expver))


def _month_start(time: datetime) -> datetime:
    return datetime(time.year, time.month, 1)


def _in_range(reply: Reply, header: str | None) -> Reply:
    match = re.fullmatch(r"bytes=(\d+)-(\d+)", header or "")
    if not match or "Accept-Ranges" not in reply.headers:
        return reply
    first, last = int(match[1]), min(int(match[2]), len(reply.body) - 1)
    return Reply(206, reply.body[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(reply.body)}"})


@contextmanager
def serve(stand_in: StandIn) -> Iterator[StandIn]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = stand_in.answer(self.command, self.path, self.headers.get("PRIVATE-TOKEN"), body)
            reply = stand_in.tamper(self.path, _in_range(reply, self.headers.get("Range")))
            self.send_response_only(reply.status)
            usual = {"Content-Length": str(len(reply.body)), "Date": f"{utc_now():%a, %d %b %Y %H:%M:%S} GMT"}
            for name, value in (usual | reply.headers).items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else reply.body)

        do_HEAD = do_POST = do_GET

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        # The feeds are read side by side.
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        stand_in.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield stand_in
        finally:
            server.shutdown()


if __name__ == "__main__":
    with serve(StandIn(SEASONS[sys.argv[1]], season_active_at(utc_now()))) as serving:
        print(json.dumps(serving.environment), flush=True)
        # Ends when the parent does, however that ends.
        sys.stdin.read()
