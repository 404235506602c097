"""The briefing: one small HTML file with no script and nothing to fetch."""

from collections.abc import Sequence
from functools import cache

from jinja2 import FileSystemBytecodeCache, Template

from tasks.reports.page import TEMPLATES
from tasks.voyage import tables, words
from tasks.voyage.answer import SCOPE, Answer
from tasks.voyage.chart import Chart
from tasks.voyage.route_map import ADVICE_COLOUR, draw_map
from tasks.voyage.timeline import draw_timelines
from tasks.voyage.weather_map import SHIP_COLOUR


@cache
def _template() -> Template:
    """Compiling it takes longer than the verdict does, so Jinja keeps the result in a folder of the user's own."""
    try:
        environment = TEMPLATES.overlay(bytecode_cache=FileSystemBytecodeCache())
        environment.get_template("map.html")
        return environment.get_template("briefing.html")
    except (OSError, RuntimeError):
        # The temporary folder is full or is not this user's.
        return TEMPLATES.get_template("briefing.html")


def briefing_html(answer: Answer, chart: Chart, changes: Sequence[str] = ()) -> str:
    """`changes` are sentences on what differs from the ship's last briefing."""
    return _template().render(
        title=words.title(answer),
        timing=words.timing(answer),
        verdict=answer.verdict,
        grounds=words.grounds(answer),
        expectation=words.expectation(answer),
        unknowns=words.unknowns(answer),
        alarms=words.alarms(answer),
        advice=words.advice(answer),
        changes=changes,
        notes=words.notes(answer),
        storms=words.storms(answer),
        other_storms=words.other_storms(answer),
        chances=tables.chances_table(answer),
        plans=tables.plans_table(answer),
        points=tables.points_table(answer),
        worst_name=tables.WORST_NAME,
        departures=tables.departures_table(answer),
        inputs=tables.inputs_table(answer),
        input_notes=tables.input_notes(answer),
        scope=SCOPE,
        map=draw_map(answer, chart),
        ship_colour=SHIP_COLOUR,
        advice_colour=ADVICE_COLOUR,
        timelines=draw_timelines(answer),
    )
