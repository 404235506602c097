"""How the templates write times, ages, numbers and sentences."""

from collections.abc import Callable
from datetime import date, datetime

from markupsafe import Markup, escape

from schemas.geo import position_text
from schemas.period import HOUR
from schemas.units import utc_now
from tasks.console import printable


def day_text(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def days_text(first_day: date, last_day: date) -> str:
    if first_day == last_day:
        return day_text(first_day)
    return f"{day_text(first_day)} to {day_text(last_day)}"


def time_text(time: datetime) -> str:
    """Such as 14 Sep 06:00 UTC, with the year if it is not this one."""
    day = f"{time.day} {time:%b}" if time.year == utc_now().year else day_text(time)
    return f"{day} {time:%H:%M} UTC"


def hour_text(time: datetime) -> str:
    """A time within the forecast, under a heading that says UTC."""
    return f"{time:%a} {time.day}, {time:%H:%M}"


def age_text(time: datetime) -> str:
    """How long ago that was, such as 40 min, 7 h or 3 days."""
    age_h = max((utc_now() - time) / HOUR, 0)
    if age_h < 1:
        return f"{int(age_h * 60)} min"
    if age_h < 48:
        return f"{int(age_h)} h"
    return f"{int(age_h / 24):,} days"


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def number_text(value: float | None, form: str = ".1f") -> str:
    return "–" if value is None else format(value, form)


def sentence_html(sentence: str) -> Markup:
    """A message as the terminal would show it, with what stands between backticks set as code."""
    parts = [escape(part) for part in printable(sentence).split("`")]
    parts[1::2] = [Markup("<code>{}</code>").format(part) for part in parts[1::2]]
    return Markup().join(parts)


FILTERS: dict[str, Callable] = {
    "day": day_text,
    "days": days_text,
    "time": time_text,
    "hour": hour_text,
    "age": age_text,
    "counted": count_text,
    "number": number_text,
    "position": position_text,
    "sentence": sentence_html,
}
