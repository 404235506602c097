"""A checked voyage's folder in the home's scratch: its route, its form, and what came of it. Nights delete old ones."""

import json
import re
import secrets
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from pydantic import BaseModel, ValidationError

from warehouse.home import Home

TOKEN = re.compile(r"[0-9a-f]{32}")
# Each field of the form, with the label by which a message names it.
LABELS = {
    "depart": "Departure, UTC",
    "speed": "Speed, kt",
    "position": "Position now",
    "limit": "Wind limit, kt",
    "accept": "Accepted chance, %",
    "speed_range": "Speed range, kt",
    "schedule": "Schedule",
    "encoding": "Encoding",
}
MAX_STEM_CHARACTERS = 50


class Outcome(BaseModel):
    route_name: str
    issued_at: datetime
    # Its name in the home's briefings.
    briefing: str
    # Their names in the check's folder. There are none unless a safer plan was needed and found.
    advice_files: list[str]


@dataclass(frozen=True)
class Check:
    folder: Path

    @classmethod
    def create(cls, home: Home, file_name: str, content: BinaryIO, form: dict[str, str]) -> "Check":
        check = cls(home.folder("scratch") / f"check-{secrets.token_hex(16)}")
        (check.folder / "route").mkdir(parents=True)
        with (check.folder / "route" / _safe_file_name(file_name)).open("wb") as file:
            shutil.copyfileobj(content, file)
        (check.folder / "form.json").write_text(json.dumps(form))
        return check

    @classmethod
    def find(cls, home: Home, token: str) -> "Check | None":
        folder = home.path / "scratch" / f"check-{token}"
        return cls(folder) if TOKEN.fullmatch(token) and folder.is_dir() else None

    @property
    def token(self) -> str:
        return self.folder.name.removeprefix("check-")

    @property
    def route_path(self) -> Path:
        return next((self.folder / "route").iterdir())

    @property
    def form(self) -> dict[str, str]:
        """The fields that were filled in."""
        return json.loads((self.folder / "form.json").read_text())

    @property
    def outcome(self) -> Outcome | None:
        """None if the check has not ended, or was cut off as it did."""
        try:
            return Outcome.model_validate_json((self.folder / "outcome.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def record(self, outcome: Outcome) -> None:
        (self.folder / "outcome.json").write_bytes(outcome.model_dump_json().encode())


def _safe_file_name(name: str) -> str:
    """The upload's name, which may name the route and tell its format, with nothing in it that a path would heed."""
    # It parts at either kind of slash.
    path = PureWindowsPath(name)
    stem = re.sub(r"[^\w ()+,&'-]+", "_", path.stem)[:MAX_STEM_CHARACTERS].strip() or "route"
    suffix = path.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,8}", path.suffix) else ""
    return stem + suffix
