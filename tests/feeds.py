"""Made-up storms on straight tracks, feeds that serve them, and voyages past them."""

import json
from datetime import datetime, timedelta

from typer.testing import CliRunner

from flows.cli.app import app
from tasks.simulation import products
from tasks.simulation.services import Reply
from tasks.sources.advisory.bulletin import AgencyBulletin, Point
from tests.helpers import write

HOUR = timedelta(hours=1)
LEADS_H = (0, 12, 24, 36, 48, 72, 96, 120)


def straight(track_id, cycle, place, winds_kt, per_day=(0, -5), is_final=False, is_tropical=True, name="Test"):
    """A warning whose forecast has one wind for each of the first leads, and a day of past track."""

    def point(lead_h, wind_kt):
        north, east = (start + step * lead_h / 24 for start, step in zip(place, per_day, strict=True))
        radii_nmi = {34: (60 + wind_kt,) * 4} if wind_kt >= 35 else {}
        return Point(cycle + lead_h * HOUR, north, east, wind_kt, is_tropical, 1020 - wind_kt, radii_nmi)

    return AgencyBulletin(
        "NHC" if track_id[:2] in ("AL", "EP", "CP") and place[1] < 0 else "JTWC",
        track_id,
        name,
        [point(lead_h, wind_kt) for lead_h, wind_kt in zip(LEADS_H, winds_kt, strict=False)],
        published_at=cycle + 3 * HOUR,
        number=5,
        next_due_at=None if is_final else cycle + 9 * HOUR,
        is_final=is_final,
        past_track=[point(lead_h, winds_kt[0]) for lead_h in range(-24, 0, 6)],
    )


# Two months after the stand-in's own storms.
CYCLE = datetime(2021, 10, 20, 6)
NOW = CYCLE + timedelta(hours=4, minutes=2)
TYPHOON = straight("WP182021", CYCLE, (18, 135), [100] * 8)
# Head on into it.
ROUTE = [(18, 126), (18, 134)]
LISTS = "jtwc-warnings", "nhc-storms", "nmc"


def b_deck(storm, kind=""):
    fixes = [*storm.past_track, storm.points[0]]
    return "".join(products.deck_lines(storm.track_id, storm.name, "BEST", fix.valid_at, fix, kind) for fix in fixes)


def a_deck(storm):
    technique = "OFCL" if storm.agency == "NHC" else "JTWC"
    return "".join(
        products.deck_lines(storm.track_id, storm.name, technique, storm.issued_at, each) for each in storm.points
    )


def cma_view(storm, state):
    def point(fix):
        values = [fix.longitude, fix.latitude, fix.pressure_hpa, round(fix.wind_kt * 0.871 * 1852 / 3600)]
        return [1, f"{fix.valid_at:%Y%m%d%H%M}", 0, "TY", *values, "W", 20, [], None, None]

    head = [77, storm.name.upper(), None, "2118", "2118", None, None, state]
    points = [point(fix) for fix in (*storm.past_track, storm.points[0])]
    return f"list(({json.dumps({'typhoonList': [head]})}))", f"view({json.dumps({'typhoon': [*head, points, None]})})"


class Feeds:
    """Lays files over the stand-in's own, which are those of healthy feeds and, outside its season, of quiet seas."""

    def __init__(self, stand_in):
        self.stand_in = stand_in
        # By path: a text, or an HTTP status. A path that ends in * stands for all that start so.
        self.files = {}
        stand_in.fault = self._answer

    def _answer(self, method, path):
        for name, content in reversed(self.files.items()):
            if name == path or (name.endswith("*") and path.startswith(name[:-1])):
                return Reply(content) if isinstance(content, int) else Reply(200, content.encode())
        return None

    def refuse(self, *roots, status=503):
        for root in roots:
            self.files.pop(f"/{root}/*", None)
            self.files[f"/{root}/*"] = status

    def warn(self, *storms, dated_at):
        """Each goes on its agency's list."""
        jtwc, nhc = ([storm for storm in storms if storm.agency == agency] for agency in ("JTWC", "NHC"))
        self.files["/jtwc-warnings/rss/jtwc.rss"] = products.jtwc_list(jtwc, dated_at)
        self.files["/nhc-storms/CurrentStorms.json"] = products.nhc_list(nhc)
        for storm in jtwc:
            self.files[f"/jtwc-warnings/products/{products.jtwc_product(storm)}.tcw"] = products.jtwc_tcw(storm)
        for storm in nhc:
            page = products.nhc_page(products.nhc_text(storm))
            self.files[f"/nhc-storms/text/{products.nhc_page_name(products.nhc_bin(storm))}"] = page

    def decks(self, folder, **decks):
        """By name, without `.dat`."""
        self.files[f"/{folder}/"] = products.folder_index([f"{name}.dat" for name in decks])
        self.files |= {f"/{folder}/{name}.dat": content for name, content in decks.items()}


def cma_forecast_view(storm):
    """As `cma_view`, with the forecast hung on the last fix."""
    listed, view = cma_view(storm, "start")
    body = json.loads(view[len("view(") : -1])
    issued = f"{storm.issued_at:%Y%m%d%H%M}"
    leads = [
        [(each.valid_at - storm.issued_at) // HOUR, issued, each.longitude, each.latitude, 940, 45, "BABJ", "STY"]
        for each in storm.points[1:]
    ]
    body["typhoon"][8][-1][11] = {"BABJ": leads}
    return listed, f"view({json.dumps(body)})"


def voyage(home, points, *options):
    """At 10 kt, and by default leaving at once."""
    rows = "".join(f"<b>,{north},{east}\n" for north, east in points)
    route = write(home, f"name,latitude,longitude\n{rows}", "r.csv")
    arguments = ["voyage", str(route), "--json", "--speed", "10", "--depart", "now", *options]
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    answer = json.loads(done.stdout)
    assert done.exit_code == {"assessed": 0, "partial": 3, "unknown": 4}[answer["status"]]
    return answer


def states(answer):
    return {storm["name"]: storm["state"] for storm in answer["storms"]}
