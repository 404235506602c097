"""The home's files for people: reports, briefings, plots and Data Docs. Nothing else in the home is served."""

from http import HTTPStatus
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from flows.dashboard.site import ThisSite
from warehouse.home import Home

FOLDERS = ("reports", "briefings", "plots", "data-docs")
MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".txt": "text/plain; charset=utf-8",
    ".png": "image/png",
    ".geojson": "application/geo+json",
}
# These files quote what users and services wrote, and share an origin with Prefect's API. So they may run nothing.
FILE_POLICY = (
    "sandbox allow-same-origin allow-modals; default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; "
    "frame-ancestors 'self'"
)

router = APIRouter()


def served_path(home: Home, folder_name: str, name: str) -> Path | None:
    """The file of that name, if it is of a kind that is served and no link or dots lead it out of its folder."""
    if folder_name not in FOLDERS:
        return None
    folder = (home.path / folder_name).resolve()
    try:
        path = (folder / name).resolve()
        is_served = path.is_relative_to(folder) and path.suffix in MEDIA_TYPES and path.is_file()
    except (OSError, ValueError):
        # The name is too long, or holds a null.
        return None
    return path if is_served else None


@router.get("/{folder_name}/{name:path}")
def show_file(site: ThisSite, folder_name: str, name: str) -> FileResponse:
    path = served_path(site.home, folder_name, name)
    if path is None:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], headers={"Content-Security-Policy": FILE_POLICY})
