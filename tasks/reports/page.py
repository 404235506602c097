"""A report as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from tasks.console import Section
from warehouse.home import Home

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEMPLATES = Environment(loader=PackageLoader("tasks.reports"), autoescape=True, undefined=StrictUndefined)
SIMULATED = "These figures come from simulated data. They show that the code runs, and are no measure of skill."


@dataclass(frozen=True)
class Picture:
    description: str
    uri: str

    @classmethod
    def of(cls, description: str, figure: "Figure") -> "Picture":
        content = io.BytesIO()
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
        return cls(description, f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}")


@dataclass(frozen=True)
class Part:
    heading: str
    paragraphs: Sequence[str] = ()
    # What follows a newline in a cell is shown small, beneath the rest.
    tables: Sequence[Section] = ()
    pictures: Sequence[Picture] = ()


def write_page(home: Home, name: str, title: str, parts: Sequence[Part]) -> Path:
    page = TEMPLATES.get_template("report.html").render(
        title=title, parts=parts, banner=home.is_simulated and SIMULATED
    )
    path = home.folder("reports") / f"{name}.html"
    path.write_text(page, encoding="utf-8")
    return path
