"""The briefing: one small HTML file with no script and nothing to fetch."""

from model.risk.exposure import HORIZON_H
from tasks.reports.page import TEMPLATES
from tasks.voyage import words
from tasks.voyage.answer import SCOPE, Answer
from tasks.voyage.chart import Chart
from tasks.voyage.route_map import draw_map
from tasks.voyage.svg import WIDTH
from tasks.voyage.timeline import draw_timeline


def briefing_html(answer: Answer, chart: Chart) -> str:
    return TEMPLATES.get_template("briefing.html").render(
        title=words.title(answer),
        timing=words.timing(answer),
        status=answer.planned.status,
        findings=words.findings(answer),
        tables=words.tables(answer),
        scope=SCOPE,
        map=draw_map(answer, chart),
        timeline=draw_timeline(answer),
        horizon_h=HORIZON_H,
        width=WIDTH,
    )
