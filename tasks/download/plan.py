"""The plan: what each source must download, and whether that is allowed and fits."""

import shutil
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta

from schemas.period import Period
from schemas.units import utc_now
from tasks.console import Section
from tasks.download.fetches import earlier_attempts
from tasks.sources.base import RemoteFile, Request, Source, Wanted
from warehouse.home import Home

BYTES_PER_GB = 1e9
# Left free for the catalog, Prefect's database and files in transit.
SPARE_DISK_BYTES = 500e6


@dataclass(frozen=True)
class Plan:
    source: Source
    requests: list[Request]
    # Missing too, but refused or absent not long ago, so not asked for now.
    resting: list[RemoteFile]

    @property
    def files(self) -> list[RemoteFile]:
        return [file for request in self.requests for file in request.files]

    @property
    def transfer_bytes(self) -> int:
        return sum(file.transfer_bytes for file in self.files)

    @property
    def stored_bytes(self) -> int:
        return sum(file.stored_bytes for file in self.files)


def possible_part(source: Source, period: Period) -> Period | None:
    """The period without the days before the producer's record starts, or after today."""
    assert source.download
    start = max(period.start, datetime.combine(source.download.first_day, time()))
    end = min(period.end, datetime.combine(utc_now().date(), time()) + timedelta(days=1))
    return Period(start, end) if start < end else None


def make_plan(home: Home, source: Source, wants: list[Wanted]) -> Plan:
    assert source.download
    earlier = earlier_attempts(home, source.name)
    waiting = earlier["status"][earlier["retry_at"] > utc_now()].to_dict()
    requests, resting, seen = [], [], set[str]()
    for wanted in wants:
        period = possible_part(source, wanted.period)
        # A backfill retries a refused file at once, and only a reload asks again for an absent one.
        rests = () if wanted.reload else ("absent", "refused") if wanted.is_nightly else ("absent",)
        for request in source.download.missing(home, replace(wanted, period=period)) if period else ():
            files = [file for file in request.files if file.address not in seen]
            seen.update(file.address for file in files)
            resting += [file for file in files if waiting.get(file.name) in rests]
            if active := tuple(file for file in files if waiting.get(file.name) not in rests):
                requests.append(Request(request.label, active))
    return Plan(source, requests, resting)


def newest_within(plan: Plan, allowance_bytes: float) -> Plan:
    """The newest requests that fit, and always one. What is not due is mostly not there, so it counts for nothing."""
    chosen: list[Request] = []
    for request in sorted(plan.requests, key=lambda request: request.start, reverse=True):
        allowance_bytes -= sum(file.transfer_bytes for file in request.files if file.is_due)
        if chosen and allowance_bytes < 0:
            break
        chosen.append(request)
    return replace(plan, requests=chosen)


def lacks_disk(home: Home, plans: list[Plan]) -> str | None:
    needed = 0 if home.storage_url else sum(plan.stored_bytes for plan in plans)
    free = shutil.disk_usage(home.path).free
    if any(plan.requests for plan in plans) and needed + SPARE_DISK_BYTES > free:
        return f"It needs about {size(needed + SPARE_DISK_BYTES)} of disk and {size(free)} is free; make room first."
    return None


def exceeds_allowance(plans: list[Plan], allowance_gb: float) -> str | None:
    total = sum(plan.transfer_bytes for plan in plans)
    if total > allowance_gb * BYTES_PER_GB:
        return (
            f"It would download about {size(total)}, over its allowance of {allowance_gb:g} GB; "
            "raise the allowance (--allowance-gb), or choose fewer days."
        )
    return None


def size(count_bytes: float) -> str:
    return f"{count_bytes / BYTES_PER_GB:,.1f} GB" if count_bytes >= BYTES_PER_GB else f"{count_bytes / 1e6:,.1f} MB"


def plan_table(home: Home, plans: list[Plan], wanted: Wanted) -> Section:
    """Beside each plan, the share of the whole period's download that is already stored."""
    rows = []
    for plan in plans:
        whole = make_plan(home, plan.source, [replace(wanted, reload=True)]).transfer_bytes
        lacking = make_plan(home, plan.source, [replace(wanted, reload=False)]).transfer_bytes
        stored = f"{max(0, 1 - lacking / whole):.0%}" if whole else "not needed"
        rows.append((plan.source.name, len(plan.files), size(plan.transfer_bytes), size(plan.stored_bytes), stored))
    headers = ["source", "requests", "to download", "disk needed", "already stored"]
    return Section(f"Plan for {wanted.period} (sizes are estimates)", headers, rows)
