"""Warnings and lists in the agencies' own layouts, with the fields that Cyclane reads and a few that it does not."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta

from schemas.geo import position_text, wrap_longitude
from schemas.tables.live import QUADRANTS
from tasks.sources.advisory.bulletin import Bulletin, Point

JTWC_REGIONS = {"NWPAC-NIO-WARNINGS": ("WP", "IO"), "EPAC-CPAC-WARNINGS": ("EP", "CP"), "SH-WARNINGS": ("SH",)}
JTWC_LETTERS = {"WP": "W", "IO": "B", "SH": "S", "EP": "E", "CP": "C"}
QUIET_REGION = "<ul><li><font color='red'>No Current Tropical Cyclone Warnings.</font></li></ul>"


def _tenths(point: Point) -> tuple[str, str]:
    longitude = wrap_longitude(point.longitude)
    north_south, east_west = "S" if point.latitude < 0 else "N", "W" if longitude < 0 else "E"
    return f"{abs(point.latitude) * 10:03.0f}{north_south}", f"{abs(longitude) * 10:04.0f}{east_west}"


def _degrees(point: Point) -> str:
    return position_text(point.latitude, wrap_longitude(point.longitude))


def _lead_h(bulletin: Bulletin, point: Point) -> int:
    return (point.valid_at - bulletin.issued_at) // timedelta(hours=1)


def _name(bulletin: Bulletin) -> str:
    return (bulletin.name or "noname").upper()


def deck_lines(track_id: str, name: str, technique: str, issued_at: datetime, point: Point, kind: str = "") -> str:
    """One line for each wind threshold. `kind` is the storm's type, which is always XX in UCAR's decks."""
    minutes = f"{issued_at:%M}" if issued_at.minute else "  "
    lead_h = (point.valid_at - issued_at) // timedelta(hours=1)
    start = f"{track_id[:2]}, {track_id[2:4]}, {issued_at:%Y%m%d%H}, {minutes}, {technique}, {lead_h:3d}"
    strength = f"{point.wind_kt or 0:3d}, {point.pressure_hpa or 0:4d}, {kind or ('TS' if point.is_tropical else 'EX')}"
    lines = []
    for threshold_kt, radii_nmi in (point.radii_nmi or {0: (0, 0, 0, 0)}).items():
        radii = "".join(f"{nmi:4d}, " for nmi in radii_nmi)
        place = ", ".join(_tenths(point))
        lines.append(f"{start}, {place}, {strength}, {threshold_kt:3d}, NEQ, {radii}{'0, ' * 10}{name.upper()}, \n")
    return "".join(lines)


def folder_index(names: Sequence[str]) -> str:
    links = "".join(f'<a href="{name}">{name}</a>\n' for name in names)
    return f"<html><h1>Index of /decks</h1>\n<pre>{links}</pre></html>"


def jtwc_product(bulletin: Bulletin) -> str:
    """Its name in products/, without the ending."""
    return f"{bulletin.track_id[:4]}{bulletin.track_id[-2:]}".lower()


def _jtwc_storm(bulletin: Bulletin) -> str:
    return bulletin.track_id[2:4] + JTWC_LETTERS[bulletin.track_id[:2]]


def jtwc_list(bulletins: Sequence[Bulletin], dated_at: datetime) -> str:
    items = []
    for guid, codes in JTWC_REGIONS.items():
        entries = "".join(_jtwc_entry(each) for each in bulletins if each.track_id[:2] in codes)
        items.append(
            f"<item><description><![CDATA[{entries or QUIET_REGION}]]></description><guid>{guid}</guid></item>"
        )
    date = f"<pubDate>{dated_at:%a, %d %b %Y %H:%M:%S} +0000</pubDate>"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<rss version="2.0"><channel>{date}{"".join(items)}</channel></rss>'


def _jtwc_entry(bulletin: Bulletin) -> str:
    if bulletin.alert:
        heading = "<b>Tropical Cyclone Formation Alert WTPN21 <b>"
    else:
        final = "<font color=red><b>Final Warning</b></font>" if bulletin.is_final else ""
        heading = f"<p><b>Typhoon  {_jtwc_storm(bulletin)} ({bulletin.name}) Warning #{bulletin.number:02d} {final}</b>"
    address = f"https://www.metoc.navy.mil/jtwc/products/{jtwc_product(bulletin)}"
    links = f"<li><a href='{address}web.txt'>Text</a></li><li><a href='{address}.tcw'>JMV 3.0 Data</a></li>"
    return f"{heading}<br>\n<b>Issued at {bulletin.published_at:%d/%H%M}Z<b>\n<ul>{links}</ul>\n"


def jtwc_tcw(bulletin: Bulletin) -> str:
    """A warning or a formation alert."""
    number = bulletin.track_id[2:4]
    fixes = [*bulletin.past_track, bulletin.points[0]]
    past = "".join(f"{number}{fix.valid_at:%y%m%d%H} {''.join(_tenths(fix))} {fix.wind_kt or 0:3d}\n" for fix in fixes)
    if bulletin.alert:
        header = f"ALERT      ATCF MIL {number}X XXX {bulletin.issued_at:%y%m%d%H%M%S}\n{bulletin.issued_at:%Y%m%d%H}"
        subject = f"SUBJ/TROPICAL CYCLONE FORMATION ALERT (INVEST {_jtwc_storm(bulletin)})//"
        return f"{header}\n{subject}\nWTPN21 PGTW {bulletin.published_at:%d%H%M}\nRMKS/\n//\n{past}NNNN\n"
    lines = [
        f"WTPN51 PGTW {bulletin.published_at:%d%H%M}",
        f"{bulletin.issued_at:%Y%m%d%H} {_jtwc_storm(bulletin)} {_name(bulletin):<10} {bulletin.number:03d}  01 270 10",
    ]
    for point in bulletin.points:
        radii = "".join(
            f" R{threshold_kt:03d}"
            + "".join(f" {nmi:03d} {name.upper()} QD" for nmi, name in zip(radii_nmi, QUADRANTS, strict=True))
            for threshold_kt, radii_nmi in sorted(point.radii_nmi.items(), reverse=True)
        )
        lines.append(f"T{_lead_h(bulletin, point):03d} {' '.join(_tenths(point))} {point.wind_kt or 0:03d}{radii} ")
    lines += [
        "AMP",
        *(f"    {_lead_h(bulletin, each):03d}HR EXTRATROPICAL" for each in bulletin.points if not each.is_tropical),
    ]
    return "\n".join(lines) + f"\n{_jtwc_prose(bulletin)}{past}NNNN\n"


def jtwc_web_text(bulletin: Bulletin) -> str:
    return f"WTPN31 PGTW {bulletin.published_at:%d%H%M}\n{_jtwc_prose(bulletin)}NNNN\n"


def _jtwc_prose(bulletin: Bulletin) -> str:
    first = bulletin.points[0]
    lines = [f"SUBJ/TYPHOON {_jtwc_storm(bulletin)} ({_name(bulletin)}) WARNING NR {bulletin.number:03d}//"]
    for point in bulletin.points:
        lines.append("WARNING POSITION:" if point is first else f"{_lead_h(bulletin, point)} HRS, VALID AT:")
        lines.append(f"{point.valid_at:%d%H%M}Z --- {'NEAR ' if point is first else ''}{_degrees(point)}")
        lines.append(
            f"MAX SUSTAINED WINDS - {point.wind_kt or 0:03d} KT{'' if point.is_tropical else ' EXTRATROPICAL'}"
        )
        for threshold_kt, radii_nmi in sorted(point.radii_nmi.items(), reverse=True):
            names = (words.replace("-", "").upper() for words in QUADRANTS.values())
            quadrants = "\n".join(f"{nmi:03d} NM {name} QUADRANT" for nmi, name in zip(radii_nmi, names, strict=True))
            lines.append(f"RADIUS OF {threshold_kt:03d} KT WINDS - {quadrants}")
    lines += ["REMARKS:", f"{bulletin.issued_at:%d%b%y}. THIS WARNING IS SIMULATED.".upper()]
    if first.pressure_hpa:
        lines.append(f"MINIMUM CENTRAL PRESSURE AT {first.valid_at:%d%H%M}Z IS {first.pressure_hpa} MB.")
    if bulletin.is_final:
        lines.append("THIS IS THE FINAL\nWARNING ON THIS SYSTEM.")
    else:
        lines.append(f"NEXT WARNINGS AT {bulletin.next_due_at:%d%H%M}Z.")
    return "\n".join(lines) + "\n//\n"


def nhc_bin(bulletin: Bulletin) -> str:
    """Five bins a basin, used in turn."""
    return f"{bulletin.track_id[:2].replace('AL', 'AT')}{(int(bulletin.track_id[2:4]) - 1) % 5 + 1}"


def nhc_page_name(bin_number: str) -> str:
    return f"{'HFO' if bin_number.startswith('CP') else 'MIA'}TCM{bin_number}.shtml"


def nhc_list(bulletins: Sequence[Bulletin]) -> str:
    entries = []
    for bulletin in bulletins:
        fix = bulletin.points[0]
        issuance = f"{bulletin.published_at:%Y-%m-%dT%H:%M}:00.000Z"
        address = f"https://www.nhc.noaa.gov/text/{nhc_page_name(nhc_bin(bulletin))}"
        later = _at_issue(bulletin)
        entry = {
            "id": bulletin.track_id.lower(),
            "binNumber": nhc_bin(bulletin),
            "name": bulletin.name,
            "classification": "TS" if fix.is_tropical else "PTC",
            "intensity": str(fix.wind_kt),
            "pressure": str(fix.pressure_hpa),
            "latitudeNumeric": round(later.latitude, 1),
            "longitudeNumeric": round(wrap_longitude(later.longitude), 1),
            "lastUpdate": issuance,
            "forecastAdvisory": {"advNum": f"{bulletin.number:03d}", "issuance": issuance, "url": address},
        }
        entries.append(entry)
    return json.dumps({"activeStorms": entries})


def _at_issue(bulletin: Bulletin) -> Point:
    """Where the storm is when the advisory is sent, 3 h along its forecast."""
    first, following = bulletin.points[0], bulletin.points[min(1, len(bulletin.points) - 1)]
    share = 3 / max(_lead_h(bulletin, following), 3)
    latitude = first.latitude + share * (following.latitude - first.latitude)
    longitude = first.longitude + share * wrap_longitude(following.longitude - first.longitude)
    return Point(first.valid_at + timedelta(hours=3), latitude, longitude, first.wind_kt)


def nhc_text(bulletin: Bulletin) -> str:
    first = bulletin.points[0]
    lines = [
        f"HURRICANE {_name(bulletin)} FORECAST/ADVISORY NUMBER {bulletin.number:3d}",
        f"SIMULATED NATIONAL HURRICANE CENTER       {bulletin.track_id}",
        f"{bulletin.published_at:%H%M UTC %a %b %d %Y}".upper(),
        f"{'HURRICANE' if first.is_tropical else 'POST-TROPICAL CYCLONE'} CENTER LOCATED NEAR "
        f"{_degrees(_at_issue(bulletin))} AT {bulletin.published_at:%d/%H%M}Z",
        f"ESTIMATED MINIMUM CENTRAL PRESSURE {first.pressure_hpa or 1000:4d} MB",
        f"MAX SUSTAINED WINDS {first.wind_kt or 0:3d} KT.",
        *_nhc_radii(first),
        f"AT {first.valid_at:%d/%H%M}Z CENTER WAS LOCATED NEAR {_degrees(first)}",
    ]
    for point in bulletin.points[1:]:
        state = "" if point.is_tropical else "...POST-TROP/REMNT LOW"
        lines += [f"FORECAST VALID {point.valid_at:%d/%H%M}Z {_degrees(point)}{state}"]
        lines += [f"MAX WIND {point.wind_kt or 0:3d} KT.", *_nhc_radii(point)]
    if bulletin.is_final:
        lines.append("THIS IS THE LAST FORECAST/ADVISORY ON THIS SYSTEM.")
    else:
        lines.append(f"NEXT ADVISORY AT {bulletin.next_due_at:%d/%H%M}Z")
    return "\n".join([*lines, "$$", ""])


def _nhc_radii(point: Point) -> list[str]:
    return [
        f"{threshold_kt} KT..."
        + " ".join(f"{nmi:3d}{name.upper()}" for nmi, name in zip(radii_nmi, QUADRANTS, strict=True))
        + "."
        for threshold_kt, radii_nmi in sorted(point.radii_nmi.items(), reverse=True)
    ]


def nhc_page(text: str) -> str:
    return f"<html><body><h1>Forecast Advisory</h1><pre>\n{text}</pre></body></html>"
