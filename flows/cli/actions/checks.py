"""What several commands check before they start: the home, and the file that they will write."""

from pathlib import Path

from schemas.errors import CyclaneError
from warehouse.catalog import refresh_catalog
from warehouse.home import MARKER_FILE, Home, open_home, require_kind


def ready_home() -> Home:
    """Opens the home, and repairs its catalog if that was stale or the home has moved."""
    home = open_home()
    # Delta Lake would retry a wrong endpoint for minutes, and then say little.
    if home.store.written_at(MARKER_FILE) is None:
        raise CyclaneError(f"{home.store.root} holds no warehouse; check AWS_ENDPOINT_URL.")
    refresh_catalog(home)
    return home


def home_for_downloads() -> Home:
    """Opens the home, and refuses one for simulated data if the services are real, or the reverse."""
    home = ready_home()
    require_kind(home, home.settings.services_are_simulated)
    return home


def require_output_path(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise CyclaneError(f"{path} cannot be written; name a file in a folder that exists.")
