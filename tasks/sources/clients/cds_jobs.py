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
    digest = hashlib.sha256(file.address.encode()).hexdigest()
    return home.folder("cds-jobs") / f"{digest[:16]}.json"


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
        if record and _still_answers(record, file):
            return record["job_id"]
        record = {"job_id": submit(), "request": file.address, "submitted_at": str(utc_now())}
        _write(path, record)
        return record["job_id"]


def _still_answers(record: dict, file: RemoteFile) -> bool:
    """True for a job that is unfinished, or that another run finished after we planned. An older one was not enough."""
    return "finished_at" not in record or record["finished_at"] > str(file.planned_at)


def finish(home: Home, file: RemoteFile) -> None:
    """Notes that the job's result has been dealt with, and drops the records of old jobs."""
    path = _path(home, file)
    with home.lock("cds-jobs"):
        record = _read(path)
        if record:
            record.setdefault("finished_at", str(utc_now()))
            _write(path, record)
        oldest_kept = str(utc_now() - FORGET_AFTER)
        for other_path in home.folder("cds-jobs").glob("*.json"):
            if _read(other_path)["submitted_at"] < oldest_kept:
                other_path.unlink()


def forget(home: Home, file: RemoteFile, job_id: str) -> None:
    """Drops the record of a job that failed, or that CDS no longer has."""
    path = _path(home, file)
    with home.lock("cds-jobs"):
        if _read(path).get("job_id") == job_id:
            path.unlink()


def unfinished(home: Home) -> list[str]:
    """The requests of the jobs whose results we have not stored."""
    with home.lock("cds-jobs"):
        records = [_read(path) for path in sorted(home.folder("cds-jobs").glob("*.json"))]
    return [record["request"] for record in records if "finished_at" not in record]
