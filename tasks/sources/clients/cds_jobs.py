"""The CDS jobs that we have submitted, kept on disk so that none is paid for twice."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from schemas.units import utc_now
from tasks.sources.base import RemoteFile
from warehouse.home import Home

# CDS keeps a result for a day or two.
FORGET_AFTER = timedelta(days=7)


def _path(home: Home, file: RemoteFile) -> Path:
    return home.folder("cds-jobs") / f"{hashlib.sha256(file.address.encode()).hexdigest()[:16]}.json"


def _read(path: Path) -> dict:
    return json.loads(path.read_text()) if path.exists() else {}


def _write(path: Path, record: dict) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(record))
    draft.replace(path)


def job_for(home: Home, file: RemoteFile, submit: Callable[[], str]) -> str:
    """The id of a job that answers this request: one that is at CDS already, or else a new one."""
    path = _path(home, file)
    with home.lock("cds-jobs"):
        record = _read(path)
        # A job that another run finished after we planned still answers us. An older one was not enough.
        if record and record.get("finished_at", "9999") > str(file.planned_at):
            return record["job_id"]
        record = {"job_id": submit(), "request": file.address, "submitted_at": str(utc_now())}
        _write(path, record)
        return record["job_id"]


def finish(home: Home, file: RemoteFile) -> None:
    with home.lock("cds-jobs"):
        if record := _read(_path(home, file)):
            _write(_path(home, file), {"finished_at": str(utc_now())} | record)
        for path in home.folder("cds-jobs").glob("*.json"):
            if _read(path)["submitted_at"] < str(utc_now() - FORGET_AFTER):
                path.unlink()


def forget(home: Home, file: RemoteFile, job_id: str) -> None:
    """For a job that failed, or that CDS no longer has."""
    with home.lock("cds-jobs"):
        if _read(_path(home, file)).get("job_id") == job_id:
            _path(home, file).unlink()


def unfinished(home: Home) -> list[str]:
    """The requests of the jobs whose results we have not stored."""
    with home.lock("cds-jobs"):
        records = [_read(path) for path in sorted(home.folder("cds-jobs").glob("*.json"))]
    return [record["request"] for record in records if "finished_at" not in record]
