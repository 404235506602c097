"""Stand-ins for the feeds of storms: JTWC's and NHC's warnings, CMA's feed, and the folders of decks."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from schemas.geo import wrap_longitude
from schemas.period import CYCLE, HOUR, NEXT_WARNING_AFTER_CYCLE, WARNING_DELAY
from schemas.tables.live import THRESHOLDS_KT
from schemas.units import KM_PER_NMI, KNOTS_PER_MS, utc_now
from tasks.simulation import products
from tasks.simulation.weather import STORM_LIFE_H, Fix, Season, Storm
from tasks.sources.advisory.bulletin import Bulletin, Point

LEADS_H = (12, 24, 36, 48, 72, 96, 120)
DECK_CODES = {"WP": "WP", "NI": "IO", "NA": "AL", "EP": "CP"}
# The US agencies find each storm this much stronger than CMA does.
US_KT_PER_MS = 2.2
# A storm stays on its agency's list for this long after its last cycle.
LISTED_AFTER_END = timedelta(hours=12)


def _cycles(storm: Storm, until: datetime) -> list[datetime]:
    return [time for age_h in range(0, STORM_LIFE_H + 1, 6) if (time := storm.born_at + age_h * HOUR) <= until]


def _forecast(storm: Storm, issued_at: datetime) -> dict[int, Fix]:
    """By lead. It drifts north of the truth, by 30 km a day."""
    truths = {lead_h: storm.fix(issued_at + lead_h * HOUR) for lead_h in (0, *LEADS_H)}
    return {lead_h: replace(fix, latitude=fix.latitude + lead_h / 90) for lead_h, fix in truths.items() if fix}


def _radius_km(wind_kt: float, threshold_kt: int) -> float:
    return 30 + 200 * np.log(wind_kt / threshold_kt)


def _us_points(storm: Storm, issued_at: datetime) -> list[Point]:
    points = []
    for lead_h, fix in _forecast(storm, issued_at).items():
        wind_kt = round(fix.wind_ms * US_KT_PER_MS)
        radii_nmi = {kt: (round(_radius_km(wind_kt, kt) / KM_PER_NMI),) * 4 for kt in THRESHOLDS_KT if wind_kt >= kt}
        time = issued_at + lead_h * HOUR
        points.append(Point(time, fix.latitude, fix.longitude, wind_kt, True, round(fix.pressure_hpa), radii_nmi))
    return points


def _track_id(season: Season, storm: Storm) -> str:
    return f"{DECK_CODES[storm.basin]}{season.first_number + season.storms.index(storm):02d}{season.start.year}"


def deck_text(season: Season, index: int, technique: str, until: datetime, kind: str = "") -> str:
    """One storm's b-deck if the technique is BEST, and otherwise its official forecasts."""
    storm = season.storms[index]
    times = _cycles(storm, until)
    if technique == "BEST" and storm.odd_fix_h and (odd_at := storm.born_at + storm.odd_fix_h * HOUR) <= until:
        times = sorted([*times, odd_at])
    return "".join(
        products.deck_lines(_track_id(season, storm), storm.name, technique, time, point, kind)
        for time in times
        for point in _us_points(storm, time)[: 1 if technique == "BEST" else None]
    )


def _bulletin(season: Season, storm: Storm, until: datetime) -> Bulletin:
    """The latest. NHC warns in the western hemisphere, and hands a storm to JTWC at the date line."""
    *earlier, cycle = _cycles(storm, until)
    points = _us_points(storm, cycle)
    is_final = storm.fix(cycle + CYCLE) is None
    return Bulletin(
        "NHC" if wrap_longitude(points[0].longitude) < 0 else "JTWC",
        _track_id(season, storm),
        storm.name,
        points,
        published_at=cycle + WARNING_DELAY,
        number=len(earlier) + 1,
        next_due_at=None if is_final else cycle + NEXT_WARNING_AFTER_CYCLE,
        is_final=is_final,
        past_track=[_us_points(storm, time)[0] for time in earlier],
    )


def _cma_point(storm: Storm, time: datetime) -> list:
    def values(fix: Fix) -> list:
        return [round(fix.longitude, 1), round(fix.latitude, 1), round(fix.pressure_hpa), round(fix.wind_ms)]

    (_, fix), *ahead = _forecast(storm, time).items()
    wind_kt = fix.wind_ms * KNOTS_PER_MS
    stamp = f"{time:%Y%m%d%H%M}"
    radii = [[f"{kt}KTS", *[round(_radius_km(wind_kt, kt))] * 4, 1] for kt in (30, 50, 64) if wind_kt >= kt]
    forecast = {"BABJ": [[lead_h, stamp, *values(each), "BABJ", "TS"] for lead_h, each in ahead]} if ahead else None
    return [1, stamp, 0, "TS", *values(fix), "WNW", 15, radii, forecast, None]


class FeedServices:
    """Each route takes the path under its root, and gives None for what does not exist."""

    def __init__(self, season: Callable[[], Season]) -> None:
        self.season = season
        # The last cycle that the feeds have, if they have frozen.
        self.frozen_at: datetime | None = None
        self.routes: dict[str, Callable[[str], str | None]] = {
            "jtwc-warnings": self._jtwc_warnings,
            "nhc-storms": self._nhc_storms,
            "nmc": self._cma,
            "jtwc": self._jtwc_decks,
            "nhc": self._nhc_decks,
        }

    @property
    def _until(self) -> datetime:
        return self.frozen_at or utc_now() - WARNING_DELAY

    def _formed(self) -> dict[int, Storm]:
        return {index: storm for index, storm in enumerate(self.season().storms) if storm.born_at <= self._until}

    def _bulletins(self, agency: str) -> list[Bulletin]:
        bulletins = [_bulletin(self.season(), storm, self._until) for storm in self._formed().values()]
        return [bulletin for bulletin in bulletins if bulletin.agency == agency]

    def _listed(self, agency: str) -> list[Bulletin]:
        return [each for each in self._bulletins(agency) if self._until - each.issued_at < LISTED_AFTER_END]

    def _jtwc_warnings(self, path: str) -> str | None:
        files = {"rss/jtwc.rss": products.jtwc_list(self._listed("JTWC"), self._until + WARNING_DELAY)}
        for bulletin in self._bulletins("JTWC"):
            files[f"products/{products.jtwc_product(bulletin)}.tcw"] = products.jtwc_tcw(bulletin)
            files[f"products/{products.jtwc_product(bulletin)}web.txt"] = products.jtwc_web_text(bulletin)
        return files.get(path)

    def _nhc_storms(self, path: str) -> str | None:
        files = {"CurrentStorms.json": products.nhc_list(self._listed("NHC"))}
        for bulletin in self._bulletins("NHC"):
            page_name = products.nhc_page_name(products.nhc_bin(bulletin))
            files[f"text/{page_name}"] = products.nhc_page(products.nhc_text(bulletin))
        return files.get(path)

    def _cma(self, name: str) -> str | None:
        storms = {index: storm for index, storm in reversed(self._formed().items()) if storm.basin == "WP"}
        heads = {}
        for index, storm in storms.items():
            state = "start" if storm.fix(self._until) else "stop"
            heads[index] = [3000 + index, f"{storm.name.upper()}\n", None, f"21{index + 1:02d}", "", None, None, state]
        if name == "list_default":
            return f"typhoon_jsons_list_default(({json.dumps({'typhoonList': list(heads.values())})}))"
        for index, head in heads.items():
            if name == f"view_{head[0]}":
                points = [_cma_point(storms[index], time) for time in _cycles(storms[index], self._until)]
                return f"typhoon_jsons_{name}({json.dumps({'typhoon': [*head, points, None]})})"
        return None

    def _deck_indices(self, basins: tuple[str, ...]) -> dict[str, int]:
        """By the deck's name without its first letter."""
        storms = {index: storm for index, storm in self._formed().items() if storm.basin in basins}
        return {f"{_track_id(self.season(), storm).lower()}.dat": index for index, storm in storms.items()}

    def _jtwc_decks(self, path: str) -> str | None:
        """As UCAR's: a folder a year, with no type and no official forecast."""
        year, _, name = path.partition("/")
        if not year.isdigit() or int(year) > self.season().start.year:
            return None
        indices = self._deck_indices(("WP", "NI")) if int(year) == self.season().start.year else {}
        if not name:
            return products.folder_index([f"b{each}" for each in indices])
        is_deck = name.startswith("b") and name[1:] in indices
        return deck_text(self.season(), indices[name[1:]], "BEST", self._until, kind="XX") if is_deck else None

    def _nhc_decks(self, path: str) -> str | None:
        name = path.partition("/")[2]
        indices = self._deck_indices(("NA", "EP"))
        if not name:
            return products.folder_index([f"b{each}" for each in indices])
        technique = "BEST" if name.startswith("b") else "OFCL"
        return deck_text(self.season(), indices[name[1:]], technique, self._until) if name[1:] in indices else None
