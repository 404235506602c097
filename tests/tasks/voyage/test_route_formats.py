"""Routes as chart systems and people write them. All the inputs written here are made up."""

import gzip
import html
import json
import random
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flows.cli.app import app
from schemas.errors import CyclaneError
from tasks.voyage.passage import plan_passage
from tasks.voyage.routes import read_route
from tests.helpers import DATA, needs_data, query, write
from tests.tasks.voyage.test_routes import AT, RTZ

# A degree of latitude is 60.04 nmi on Cyclane's sphere, so hours are right to about this.
NEAR_H = 0.03
CASES = DATA / "cases" / "routes"


@pytest.fixture
def plan(tmp_path):
    def planned(content, depart=None, speed=None, name="route.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return plan_passage(read_route(tmp_path / name), depart, speed)

    return planned


def positions(passage):
    return passage.route.points[["latitude", "longitude"]].to_numpy().ravel().tolist()


def notes(passage):
    return " ".join(passage.route.notes)


def gpx(*insides, head="", beside=""):
    """A route due north from the equator, with a point each degree."""
    points = "".join(f'<rtept lat="{north}" lon="0">{inside}</rtept>' for north, inside in enumerate(insides))
    return f"<gpx>{beside}<rte><extensions>{head}</extensions>{points}</rte></gpx>"


def leg(attributes):
    return f"<extensions><rte_properties {attributes}/></extensions>"


@pytest.mark.parametrize(
    "text",
    [
        "// No.,LAT,,,LON,,,Time Zone,\n0,10,30.0,S,030,15.0,W,02:00,E\n1,11,45.0,S,031,06.0,W,02:00,E",
        "Lat Deg;Lat Min;N/S;Lon Deg;Lon Min;E/W\n10;30,0;S;30;15;W\n11;45;S;31;6;W",
        "lat,min,sec,hem,lon,min,sec,hem\n10,30,0,S,30,15,0,W\n11,45,0,S,31,6,0,W",
        "lon,Unnamed: 1,lat,Unnamed: 3\n30.25,W,10.5,S\n31.1,W,11.75,S",
        "ID,Name,Latitude (°N),Longitude [deg]\n1,A,-10.5,-30.25\n2,B,-11.75,328.9",
        "lat,lon\n10-30.0S,30°15’W\n11°45'00''S,031-06W",
    ],
)
def test_a_position_is_whole_however_it_is_laid_out(plan, text):
    assert positions(plan(text, AT, 10)) == pytest.approx([-10.5, -30.25, -11.75, -31.1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat,lon,lat_min,lon_min\n10,30,30,15\n11,31,45,6", "unlike numbers"),
        ("lat,lon,name,lat_min\n10,30,A,30\n11,31,B,45", "'lat_min' looks like part"),
        ("lat,lon,side\n10,30,S\n11,31,S", "'side' looks like part"),
        ("lat,,lon,\n10,S,30,W\n11,,31,W", "Line 3 lacks a part of its latitude"),
        ("lat,,lon,\n10.5,12,30.5,12\n11,12,31,12", "not an angle"),
        ("lat,lon\n0030.0N,00130.0E\n0040.0N,00130.0E", "not an angle"),
        ("name,lat,lon\nA,1,1\nB,2,1\nTotal,3,2", "spreadsheet's sum"),
        ("waypoint,lat,lon\nA,1,1\nB,2,1\nTotal,3,2", "spreadsheet's sum"),
        ("lat,lon,stay_h\n0,0,\n1,0,-3\n2,0,", "Line 3 has '-3' for stay_h"),
        ("lat,lon\n0,0\n1,-361", "-360 to 360"),
        ("lat,lon,leg type\n0,0,\n1,0,composite", "rhumb or great circle"),
        ("lat,lon,wait\n0,0,\n1,0,3\n2,0,", "stay at waypoint 2"),
        ("lat,lon,eta,etd\n0,0,,\n1,0,noon,dusk\n2,0,,", "stay at waypoint 2"),
        (gpx("", leg('etd="dusk"'), ""), "stay at waypoint 2"),
        ("<gpx><trk/><trk/></gpx>", "0 routes and 2 tracks"),
        ('<?xml version="1.0" encoding="klingon"?><gpx/>', "--encoding"),
        (b"PK\x03\x04 and no more", "damaged or locked"),
    ],
)
def test_what_would_misplace_the_ship_is_refused_even_with_both_options(plan, text, cause):
    with pytest.raises(CyclaneError, match=cause):
        plan(text, AT, 10)


def test_longitudes_may_count_on_past_the_date_line(plan):
    assert positions(plan("lat,lon\n0,-179\n0,-181.5", AT, 10)) == [0, -179, 0, 178.5]
    crossing = plan('<gpx><rte><rtept lat="0" lon="179"/><rtept lat="0" lon="181"/></rte></gpx>', AT, 10)
    assert positions(crossing) == [0, 179, 0, -179] and round(crossing.distance_nmi) == 120


def test_a_tables_legs_have_their_own_speeds_and_geometry(plan):
    ending = plan("lat,lon,Speed[kn],Sail(RL/GC)\n0,0,***,***\n1,0,010.0,GC\n2,0,020.0,RL", AT)
    starting = plan("lat,lon,Speed (kts),Leg type\n0,0,10,Great Circle\n1,0,20,RhumbLine\n2,0,,", AT)
    for each in (ending, starting):
        assert each.arrivals_h == pytest.approx([0, 6, 9], abs=NEAR_H)
        assert each.route.points["is_great_circle"].tolist()[1:] == [True, False]
    assert not ending.route.notes and "the leg that starts there" in notes(starting)


def test_a_furuno_table_has_its_departure_above_its_header(plan):
    text = "SPEED\tETDWPNO\n12\t1\nETD_YEAR\tETD_MONTH\tETD_DAY\tETD_HOUR\tETD_MINUTE\n2020\t1\t2\t3\t4\n"
    text += "NAME\tLAT\tLON\tLEG_TYPE\tPLANNED_SPEED\nA\t60 00.0 S\t170 00.0 E\tGREATCIRCLE\t10\n"
    text += "B\t60 00.0 S\t170 00.0 W\tRHUMBLINE\t20\n"
    planned = plan(text)
    assert planned.departs_at == datetime(2020, 1, 2, 3, 4) and planned.duration_h == pytest.approx(59.81, abs=0.01)
    assert "the leg that starts there" in notes(planned) and "'SPEED'" in notes(planned)


def test_a_tables_stays_outlast_times_that_cannot_be_read(plan):
    text = "lat,lon,eta,Wait (h)\n0,0,Start: noon,\n1,0,dusk,1.5\n2,0,,"
    planned = plan(text, AT, 10)
    assert planned.arrivals_h == pytest.approx([0, 6, 13.5], abs=NEAR_H) and "'Start: noon'" in notes(planned)
    with pytest.raises(CyclaneError, match=r"unusable \(Line 2"):
        plan(text, None, 10)
    assert plan("lat,lon,eta,stay\n0,0,2020-01-01 00:00,02:30\n1,0,,", None, 10).departs_at == AT + timedelta(hours=2.5)


def test_times_are_not_taken_for_utc_when_a_column_gives_another_zone(plan):
    text = "lat,lon,eta,zone\n0,0,2020-01-01 00:00,{0}\n1,0,2020-01-01 06:00,{0}"
    assert plan(text.format("UTC")).departs_at == plan(text.format("0")).departs_at == AT
    with pytest.raises(CyclaneError, match="its zone '-8'"):
        plan(text.format("-8"))


@pytest.mark.parametrize(
    "text",
    [
        "lat,lon,ETA (UTC+8)\n0,0,2020-01-01 08:00\n1,0,\n2,0,2020-01-01T12:00Z",
        "lat,lon,date,time\n0,0,1 Jan 2020,0:00\n2,0,1 Jan 2020,12:00",
        "Times are UTC+8\nlat,lon,eta\n0,0,2020-01-01 08:00+08:00\n2,0,2020-01-01 20:00 UTC+8",
        "lat,lon,etd,speed,stay\n0,0,2020-01-01 00:00,-,-\n1,0,n/a,12 kn,3.5 h\n2,0,-,17.15kts,-",
    ],
)
def test_a_schedule_is_read_as_people_type_it(plan, text):
    planned = plan(text)
    assert planned.departs_at == AT and planned.duration_h == pytest.approx(12, abs=NEAR_H)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("All times local\nlat,lon,eta\n0,0,2020-01-01 00:00\n1,0,2020-01-01 06:00", "its title 'All times local'"),
        ("ZD -8\nlat,lon,eta\n0,0,2020-01-01 00:00\n1,0,2020-01-01 06:00", "its title 'ZD -8'"),
        ("lat,lon,ETD (LT)\n0,0,2020-01-01 00:00\n1,0,", r"no departure time \(Cyclane did not read 'ETD \(LT\)'\)"),
        ("lat,lon,etd,km/h\n0,0,2020-01-01 00:00,\n1,0,,20", r"waypoint 2 \(Cyclane did not read 'km/h'\)"),
    ],
)
def test_a_schedule_that_cannot_be_trusted_is_refused_with_its_cause(plan, text, cause):
    with pytest.raises(CyclaneError, match=cause):
        plan(text)


def test_xml_is_read_despite_the_slips_of_the_programs_that_write_it(plan):
    arrives_at = plan(RTZ).arrives_at
    assert plan('\r\n <?xml version="1.0" encoding="utf-16"?>' + RTZ).arrives_at == arrives_at
    assert plan(RTZ.replace("<schedules>", '<schedules><schedule id="9"/>')).arrives_at == arrives_at
    assert positions(plan(gpx("", "", beside="<rte/>"), AT, 10)) == [0, 0, 1, 0]
    with pytest.raises(CyclaneError, match="sheet as CSV"):
        plan(b"PK\x03\x04", name="route.xlsx")


def test_opencpns_legs_have_their_own_speeds_and_waits(plan):
    head = "<planned_speed>20</planned_speed><planned_departure>2020-01-01T00:00:00Z</planned_departure>"
    text = gpx("", leg('planned_speed="10" etd="2020-01-01T12:00:00"'), leg('planned_speed="0.0"'), head=head)
    planned = plan(text)
    assert planned.arrivals_h == pytest.approx([0, 6, 15], abs=NEAR_H) and not planned.route.notes
    assert plan(text, AT + timedelta(days=1)).arrivals_h == pytest.approx([0, 6, 15], abs=NEAR_H)
    faster = plan(text, None, 30)
    assert faster.arrivals_h == pytest.approx([0, 2, 14], abs=NEAR_H) and "waits 10.0 h" in notes(faster)
    assert plan(text, None, 4).arrivals_h == pytest.approx([0, 15, 30], abs=NEAR_H)
    hurried = plan(text.replace("T12:00", "T04:00"))
    assert hurried.arrivals_h == pytest.approx([0, 4, 7], abs=NEAR_H) and "disagree" in notes(hurried)


def test_a_gpxs_times_are_its_schedule_unless_they_may_say_when_it_was_drawn(plan):
    route = gpx("<time>2020-01-01T08:00:00+08:00</time>", "<time>2020-01-01T05:00:00Z</time>")
    track = route.replace("rtept", "trkpt").replace("<rte>", "<trk><trkseg>").replace("</rte>", "</trkseg></trk>")
    for each in (plan(route), plan(track)):
        assert (each.departs_at, each.duration_h) == (AT, 5)
    in_pieces = plan(track.replace("</trkpt><trkpt", "</trkpt></trkseg><trkseg><trkpt"))
    assert in_pieces.duration_h == 5 and "2 pieces" in notes(in_pieces)
    with pytest.raises(CyclaneError, match="no departure time"):
        plan(route.replace("<gpx>", '<gpx creator="OpenCPN">'))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("All times are local\nlat,lon,speed\n0,0,10\n1,0,10", "'All times are local'"),
        ("lat,lon,speed,ETD (LT),,empty\n0,0,10,,,\n1,0,10,noon,7,", "read 'ETD (LT)', 'column 5' in"),
        ("lat,lon,speed\n0,0,10\n1,0,20", "first point's speed is not used"),
        ("lat,lon,speed,geometry\n0,0,10,gc\n1,0,10,rl", "first point's geometry is not used"),
        ("lat,lon,speed,eta\n0,0,10,2020-01-01 00:00\n1,0,10,2020-01-02 00:00", "disagree on the way to waypoint 2"),
        ("lat,lon,speed,stay\n0,0,10,\n1,0,10,PT9H", "stay at its last point"),
        ("lat,lon,speed\n0,0,10\n1,0,10\n\nlat,lon,speed\n2,0,10", "header comes 2 times"),
        ("name,lat,lon,speed\nA,0,0,10\n#B,1,0,10\nC,2,0,10", "Line 3 looks like a comment"),
        ("wp,lat,lon,speed\n1,0,0,10\n3,2,0,10\n2,1,0,10", "out of order"),
        ("lat,lon,eta\n0,0,2020-01-01\n1,0,2020-01-01 06:00", "'2020-01-01' has no hour"),
        ("lat,lon,speed,date\n0,0,10,2019-05-05\n1,0,10,", "read 'date'"),
        (RTZ.replace('"20"/><way', '"40"/><way'), "makes the limit 78 kt"),
        (RTZ.replace('"20"/><way', '"3"/><way'), "vesselMaxWind, '3'"),
        (RTZ.replace("routeName", 'vesselMaxWave="4" vesselServiceMin="9" routeName'), "ServiceMin', 'routeInfo"),
        (RTZ.replace("stay=", 'eta="2020-01-01T06:00Z" etd="2020-01-01T06:00Z" stay='), "the stay disagree"),
        (RTZ.replace('"20"/><way', '"strong"/><way'), "vesselMaxWind, 'strong'"),
        (RTZ.replace("</manual>", '<scheduleElement waypointId="5" speed="9"/></manual>'), "'9' is used, not '20'"),
        (RTZ.replace("</manual>", '</manual><scheduleElement stay="PT9H"/>'), "'scheduleElement stay'"),
        (RTZ.replace('lat="1" lon="0"/>', 'lat="1" lon="0"/><leg plannedSpeed="5"/>'), "'leg plannedSpeed'"),
        (RTZ.replace("</route>", '<extensions><extension name="WaitingTime"/></extensions></route>'), "'WaitingTime'"),
        (gpx('<extensions><rpt lat="5" lon="5"/></extensions>', leg('planned_speed="9"')), "'rpt lat'"),
        (gpx("<extensions><GreatCircle>1</GreatCircle></extensions>", leg('planned_speed="9"')), "'GreatCircle'"),
        (gpx("<desc>VMG=4;</desc>", leg('planned_speed="9"')), "'VMG=4;'"),
        (gpx("<time>2019-01-01T00:00:00Z</time>", leg('planned_speed="9"')), "when each was drawn"),
        (gpx("", leg('planned_speed="9"'), beside="<trk/>"), "the route is used"),
        (gpx("", leg('planned_speed="9"'), beside="<wpt/>"), "loose waypoints"),
    ],
)
def test_what_is_not_followed_gets_one_note(plan, text, note):
    (only_note,) = plan(text, AT).route.notes
    assert note in only_note


def test_xml_is_read_in_the_encoding_that_it_declares(plan):
    for encoding in ("GBK", "Shift_JIS", "Big5", "UTF-16"):
        text = f'<?xml version="1.0" encoding="{encoding}"?>' + RTZ.replace('"x"', '"上海"')
        route = plan(text.encode(encoding), name="route.rtz").route
        assert (route.name, route.notes) == ("上海", [])


def test_a_packed_route_is_read_and_its_limit_is_on_what_it_holds(plan, tmp_path):
    def zipped(members):
        with zipfile.ZipFile(tmp_path / "packed", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        return (tmp_path / "packed").read_bytes()

    packed = plan(zipped({"a/x.rtz": RTZ, "__MACOSX/._x.rtz": "", "orders.pdf": ""}), name="x.rtzp")
    assert packed.route.notes == ["Cyclane did not read 'orders.pdf' in the route's file."]
    assert packed.arrives_at == plan(gzip.compress(RTZ.encode()), name="x.rtz.gz").arrives_at == plan(RTZ).arrives_at
    with pytest.raises(CyclaneError, match="zip with 2 RTZ"):
        plan(zipped({"x.rtz": RTZ, "y.rtz": RTZ}))
    # The noise keeps it from packing so well that it is refused for that.
    padded = RTZ + random.Random(0).randbytes(300_000).hex() + " " * 20 * 2**20
    for name, content in (("x.rtzp", zipped({"x.rtz": padded})), ("x.gz", gzip.compress(padded.encode(), 1))):
        with pytest.raises(CyclaneError, match="more than 20 MB"):
            plan(content, name=name)


def table(places):
    return "lat,lon\n" + "\n".join(places.split())


@pytest.mark.parametrize(
    ("places", "note"),
    [
        ("23.5,118 23.5,119.5 23.5,122.5", "from waypoint 2 to 3 crosses land near 23.5N 120."),
        ("27,-84 27,-79 29,-79 29,-84", "and so does the leg from waypoint 3"),
        (" ".join(f"17,{119 + step / 5}" for step in range(20)), "later legs"),
        ("46,100 46.2,100", "near 46.0N 100.0E"),
    ],
    ids=["Taiwan", "Florida twice", "Luzon in short legs", "Mongolia"],
)
def test_a_leg_across_land_gets_a_note(plan, places, note):
    assert note in notes(plan(table(places), AT, 10))


WATERS = {
    "Kaohsiung to Manila": "22.61,120.28 22.5,120.1 16,119.4 14.4,120.1 14.33,120.6 14.58,120.96",
    "Singapore Strait": "2.5,101.5 1.6,102.9 1.18,103.5 1.17,103.8 1.28,104.2 1.4,104.5",
    "Hong Kong": "22.1,114.4 22.28,114.26 22.29,114.17 22.33,114.12",
    "Kanmon Strait": "34.1,130.7 33.91,130.92 33.96,130.96 33.85,131.3",
    "Suez Canal": "31.5,32.35 30.6,32.32 30.25,32.52 29.9,32.56 29.4,32.55",
    "Panama Canal": "9.5,-79.92 9.2,-79.92 9.1,-79.69 8.8,-79.5",
    "Mississippi": "29.95,-90.05 29.65,-89.95 29.4,-89.6 29.15,-89.25 28.9,-89.43 27,-89",
    "Yangtze": "31,123 31.3,121.8 31.6,121.3 31.8,120.95 32,120.6 31.93,120.2 32.2,119.9",
}


@pytest.mark.parametrize("name", WATERS)
def test_harbours_straits_canals_and_rivers_get_none(plan, name):
    assert plan(table(WATERS[name]), AT, 10).route.notes == []


def test_notes_reach_the_terminal_the_json_and_the_briefing_as_text(home):
    route = write(home, "lat,lon,<b>ETD\n23.5,119.5,\n23.5,122.5,noon", "r.csv")
    arguments = ["voyage", str(route), "--depart", "now", "--speed", "10", "--offline"]
    terminal = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    answer = json.loads(CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout)
    page = Path(answer["briefing"]).read_text()
    assert "<b>ETD" not in page
    for shown in (terminal, " ".join(answer["notes"]), html.unescape(page)):
        assert "crosses land" in shown and "did not read '<b>ETD'" in shown


@pytest.mark.slow
def test_a_chart_systems_table_becomes_waypoints_at_its_whole_positions(home):
    route = write(home, "// WPT No.,LAT,,,LON,,,Name\n0,10,30.0,S,030,15.0,W,A\n1,11,45.0,S,031,30.0,W,B", "r.csv")
    CliRunner().invoke(app, ["ingest", "waypoints", str(route)], catch_exceptions=False)
    stored = query(home, "SELECT waypoint_id, latitude, longitude FROM waypoints ORDER BY 1")
    assert stored == [("r-001", -10.5, -30.25), ("r-002", -11.75, -31.5)]


@needs_data
def test_the_ordinary_routes():
    def planned(name, depart=None, speed=None):
        return plan_passage(read_route(CASES / name), depart, speed)

    for name in ("jrc_south", "jrc_wp"):
        jrc = planned(f"{name}.csv", AT)
        plain = planned(f"{name}_plain.csv", AT, 14)
        assert positions(jrc) == pytest.approx(positions(plain)) and jrc.duration_h == pytest.approx(plain.duration_h)
    assert round(planned("furuno.txt").distance_nmi) == 4033
    for name in ("opencpn_legs.gpx", "opencpn_as_planned.csv"):
        assert abs(planned(name).arrives_at - datetime(2018, 9, 16)) < timedelta(minutes=2)
    for name in ("curly", "dash", "dd"):
        assert positions(planned(f"angle_{name}.csv", AT, 10)) == pytest.approx([22.55, 120.25, 21.25, 121.05])
    assert positions(planned("searoute_west.csv", AT, 10))[5] == 169.5 and positions(planned("idl.gpx"))[3] == -178
    for name in ("hdr_units.csv", "no_name_both.csv", "opencpn_table.txt"):
        assert round(planned(name, AT, 10).distance_nmi) == 120
    for name in ("gbk.rtz", "route.rtzp", "track.gpx"):
        assert round(planned(name).distance_nmi) == 420
    assert planned("gbk.rtz").route.points["name"][1] == "上海"
