"""Stand-ins for every service that Cyclane downloads from, on one loopback port, serving a simulated season."""

import importlib
import json
import pkgutil
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from schemas.settings import Settings
from schemas.units import utc_now
from tasks.simulation import archives, cds, ensemble
from tasks.simulation.archives import gridsat
from tasks.simulation.live import LiveServices
from tasks.simulation.weather import SEASONS, Season, season_active_at

ARCHIVES = {
    module.name: importlib.import_module(f"{archives.__name__}.{module.name}")
    for module in pkgutil.iter_modules(archives.__path__)
}
# The settings that do not simply lead to a folder of their own name. `{root}` is the stand-in's URL.
LIVE_URLS = {
    "cma_live_url": "{root}/nmc",
    "jtwc_warnings_url": "{root}/jtwc-warnings",
    "nhc_storms_url": "{root}/nhc-storms",
    "jtwc_url": "{root}/jtwc/{year}",
    "nhc_url": "{root}/nhc/btk,{root}/nhc/aid_public",
    "gfs_url": "{root}/gfs/gfs.{day}/{hour}/atmos/gfs.t{hour}z.pgrb2.0p25.f{step}",
}


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def json_reply(content: dict, status: int = 200) -> Reply:
    return Reply(status, json.dumps(content).encode(), {"Content-Type": "application/json"})


def service_settings() -> list[str]:
    """The names of the settings that lead to a real service unless they are changed."""
    return [name for name, setting in Settings.model_fields.items() if name.endswith("_url") and setting.default]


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
        self.cost_limit = cds.COST_LIMIT
        # Made once for the several range requests of one download.
        self.image = lru_cache(maxsize=32)(self._image)
        self.live = LiveServices(lambda: live_season or self.season)
        self.ensemble = ensemble.EnsembleService(lambda: live_season or self.season)
        self.jobs: dict[str, cds.Job] = {}
        # Every call, as its method and path.
        self.calls: list[tuple[str, str]] = []
        # Sees each call first, and may answer it instead.
        self.fault: Callable[[str, str], Reply | None] = lambda method, path: None
        # Sees each reply last, and may spoil it.
        self.tamper: Callable[[str, Reply], Reply] = lambda path, reply: reply

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point every client here."""
        variables = {"CDSAPI_URL": f"{self.url}/api", "CDSAPI_KEY": cds.KEY}
        for name in service_settings():
            template = LIVE_URLS.get(name, "{root}/" + name.removesuffix("_url"))
            variables[f"CYCLANE_{name.upper()}"] = template.replace("{root}", self.url)
        return variables

    def answer(self, method: str, target: str, token: str | None, body: bytes) -> Reply:
        """The whole reply to one call, before any range is cut from it."""
        path, _, query = target.partition("?")
        self.calls.append((method, path))
        faulty_reply = self.fault(method, path)
        if faulty_reply:
            return faulty_reply
        service, _, rest = path.removeprefix("/").partition("/")
        if service == "api":
            return json_reply(*cds.answer(self, method, f"/{rest}", token, body))
        job = self.jobs.get(rest.removesuffix(".nc"))
        if service == "results" and job:
            return Reply(200, job.content, {"Content-Type": "application/netcdf"})
        content = self._file(path, query)
        if content is not None:
            return Reply(200, content, {"Accept-Ranges": "bytes"})
        # JTWC's server refuses what it lacks.
        if service == "jtwc-warnings":
            return Reply(403)
        return Reply(404, b"<html><body>Not Found</body></html>", {"Content-Type": "text/html"})

    def _file(self, path: str, query: str) -> bytes | None:
        service, _, rest = path.removeprefix("/").partition("/")
        if service in ARCHIVES:
            return ARCHIVES[service].answer(self, rest)
        if service == "ensemble":
            return self.ensemble.answer(rest)
        return self.live.answer(path, query)

    def _image(self, time: datetime) -> bytes:
        return gridsat.image_file(self.season, time, self.has_vapour)


def _in_range(reply: Reply, header: str | None) -> Reply:
    """The part of the reply that a Range header asks for, if the reply allows that."""
    match = re.fullmatch(r"bytes=(\d+)-(\d+)", header or "")
    if not match or "Accept-Ranges" not in reply.headers:
        return reply
    first = int(match[1])
    last = min(int(match[2]), len(reply.body) - 1)
    return Reply(206, reply.body[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(reply.body)}"})


@contextmanager
def serve(stand_in: StandIn) -> Iterator[StandIn]:
    """Runs the stand-in on a free loopback port, which its `url` then names."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = stand_in.answer(self.command, self.path, self.headers.get("PRIVATE-TOKEN"), body)
            reply = stand_in.tamper(self.path, _in_range(reply, self.headers.get("Range")))
            self.send_response_only(reply.status)
            usual_headers = {"Content-Length": str(len(reply.body)), "Date": f"{utc_now():%a, %d %b %Y %H:%M:%S} GMT"}
            for name, value in (usual_headers | reply.headers).items():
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
