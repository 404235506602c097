"""JTWC's and UCAR's servers in 2022-2023. The fixes are real, from tcvitals. All that is round them is simulated:

the lists, the warnings and their schedule, the alerts, and the forecasts, which are later fixes with seeded errors.
"""

import gzip
import re
import zlib
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise

import numpy as np

from tasks.simulation import products
from tasks.sources.advisory.bulletin import AgencyBulletin, Point
from tests.helpers import DATA

HOUR = timedelta(hours=1)
LINE = re.compile(r"JTWC (\d\d)([A-Z]) (\S+)(\s+)(\d{8} \d{4}) (\d+)([NS]) (\d+)([EW]) (.*)")
CODES = {"W": "WP", "A": "IO", "B": "IO", "S": "SH", "P": "SH", "E": "EP", "C": "CP"}
LEADS_H = (12, 24, 36, 48, 72, 96, 120)
DELAY = 3 * HOUR
# A longer pause in the fixes is taken as a final warning and a revival, and a shorter one as a gap in the archive.
LONGEST_GAP = 18 * HOUR
FINAL_IS_LISTED = 12 * HOUR
PRODUCTS_STAY = timedelta(days=2)
ALERT_KT = 25


def read_fixes():
    """By number and letter: each fix by its time, with the storm's name. A damaged line has no wind."""
    fixes = defaultdict(dict)
    for line in gzip.decompress((DATA / "live/tcvitals/jtwc_2021-2023.dat.gz").read_bytes()).decode().splitlines():
        # One line has lost its position.
        if not (match := LINE.match(line)):
            continue
        number, letter, name, space, stamp, north, ns, east, ew, rest = match.groups()
        fields = rest.split()
        is_whole = "\t" not in space and len(fields) == 12
        radii_km = [max(int(each), 0) for each in fields[7:11]] if is_whole else []
        time = datetime.strptime(stamp, "%Y%m%d %H%M")
        fixes[number, letter][time] = (
            name.capitalize(),
            Point(
                time,
                int(north) / (10 if ns == "N" else -10),
                int(east) / (10 if ew == "E" else -10),
                wind_kt=5 * round(int(fields[5]) * 3600 / 1852 / 5) if is_whole else None,
                pressure_hpa=int(fields[2]) if is_whole else None,
                radii_nmi={34: tuple(round(km / 1.852) for km in radii_km)} if any(radii_km) else {},
            ),
        )
    return fixes


def read_systems():
    """Each storm and invest as its ATCF id, its name and its fixes. Numbers are used again."""
    for (number, letter), by_time in read_fixes().items():
        times = sorted(by_time)
        pause = timedelta(days=3 if number >= "90" else 60)
        starts = [0, *(place for place, pair in enumerate(pairwise(times), 1) if pair[1] - pair[0] > pause), len(times)]
        for start, end in pairwise(starts):
            season = times[start].year + (CODES[letter] == "SH" and times[start].month >= 7)
            fixes = [by_time[time][1] for time in times[start:end]]
            yield f"{CODES[letter]}{number}{season}", by_time[times[end - 1]][0], fixes


def forecast(track_id, fix, later):
    random = np.random.default_rng(zlib.crc32(f"{track_id} {fix.valid_at}".encode()))
    north_deg, east_deg, wind_kt = random.normal(0, [0.45, 0.45, 6])
    points = [fix]
    for truth in later:
        days = (truth.valid_at - fix.valid_at) / timedelta(days=1)
        if 24 * days in LEADS_H and truth.wind_kt:
            erred_kt = max(5 * round((truth.wind_kt + wind_kt * days**0.5) / 5), 20)
            place = truth.latitude + north_deg * days, truth.longitude + east_deg * days
            points.append(Point(truth.valid_at, *place, erred_kt, radii_nmi=truth.radii_nmi if erred_kt >= 35 else {}))
    return points


def warnings(track_id, name, fixes):
    """Every 6 h, or every 12 h in the south."""
    interval, due_at, bulletins = (12 if track_id.startswith("SH") else 6) * HOUR, datetime.min, []
    for place, fix in enumerate(fixes):
        is_final = place == len(fixes) - 1 or fixes[place + 1].valid_at - fix.valid_at > LONGEST_GAP
        if fix.valid_at >= due_at or is_final:
            due_at = fix.valid_at if is_final else fix.valid_at + interval
            points = [fix] if is_final else forecast(track_id, fix, fixes[place + 1 :])
            promise = None if is_final else due_at + DELAY
            number = len(bulletins) + 1
            bulletins.append(
                AgencyBulletin(
                    "JTWC",
                    track_id,
                    name,
                    points,
                    fix.valid_at + DELAY,
                    number,
                    promise,
                    is_final,
                    past_track=fixes[:place],
                )
            )
    return bulletins


class JtwcArchive:
    def __init__(self):
        self.systems = sorted(read_systems(), key=lambda system: system[2][0].valid_at)
        self.warnings = [warnings(*system) for system in self.systems if system[0][2:4] < "90"]
        self.deck = cache(self._deck)

    def latest_warnings(self, time):
        for bulletins in self.warnings:
            if bulletins[0].published_at <= time < bulletins[-1].published_at + PRODUCTS_STAY:
                bulletin = [each for each in bulletins if each.published_at <= time][-1]
                if time - bulletin.published_at < PRODUCTS_STAY:
                    yield bulletin

    def alerts(self, time):
        for track_id, _, fixes in self.systems:
            for fix in (
                fixes if track_id[2:4] >= "90" and fixes[0].valid_at < time < fixes[-1].valid_at + 9 * HOUR else ()
            ):
                if time - 9 * HOUR < fix.valid_at <= time - DELAY and (fix.wind_kt or 0) >= ALERT_KT:
                    yield AgencyBulletin("JTWC", track_id, None, [fix], fix.valid_at + DELAY, alert="formation")

    def _deck(self, place, count):
        track_id, name, fixes = self.systems[place]
        return "".join(products.deck_lines(track_id, name, "BEST", fix.valid_at, fix, "XX") for fix in fixes[:count])

    def files(self, time):
        bulletins = [*self.latest_warnings(time), *self.alerts(time)]
        listed = [each for each in bulletins if not each.is_final or time - each.published_at < FINAL_IS_LISTED]
        files = {"jtwc-warnings/rss/jtwc.rss": products.jtwc_list(listed, time)}
        for bulletin in bulletins:
            path = f"jtwc-warnings/products/{products.jtwc_product(bulletin)}"
            files[f"{path}.tcw"] = products.jtwc_tcw(bulletin)
            if not bulletin.alert:
                files[f"{path}web.txt"] = products.jtwc_web_text(bulletin)
        folders = defaultdict(set)
        for place, (track_id, _, fixes) in enumerate(self.systems):
            if count := sum(fix.valid_at + DELAY <= time for fix in fixes):
                folders[track_id[-4:]].add(f"b{track_id.lower()}.dat")
                files[f"jtwc/{track_id[-4:]}/b{track_id.lower()}.dat"] = self.deck(place, count)
        return files | {f"jtwc/{year}/": products.folder_index(sorted(names)) for year, names in folders.items()}

    def under_warning(self, time):
        latest = self.latest_warnings(time)
        return {each.track_id for each in latest if not each.is_final or time - each.published_at < 6 * HOUR}

    def gaps(self, time):
        """The ids of the storms for whose promised warning the archive has no fix."""
        return {each.track_id for each in self.latest_warnings(time) if each.next_due_at and each.next_due_at <= time}
