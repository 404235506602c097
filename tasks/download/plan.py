"""The plan: what each source must download, and whether that is allowed and fits."""

import shutil
from dataclasses import dataclass, replace

from schemas.period import DAY, Period, midnight_of
from schemas.units import utc_now
from tasks.console import Section
from tasks.download.fetches import earlier_attempts
from tasks.sources import era5
from tasks.sources.base import DownloadableSource, RemoteFile, Request, Wanted
from tasks.sources.clients import cds
from warehouse.home import Home

BYTES_PER_MB = 1e6
BYTES_PER_GB = 1e9
# Left free for the catalog, Prefect's database and files in transit.
SPARE_DISK_BYTES = 500e6


@dataclass(frozen=True)
class Plan:
    """What one source is to download."""

    source: DownloadableSource
    requests: list[Request]
    # Missing too, but refused or absent not long ago, so not asked for now.
    backed_off: list[RemoteFile]

    @property
    def files(self) -> list[RemoteFile]:
        return [file for request in self.requests for file in request.files]

    @property
    def transfer_bytes(self) -> int:
        return sum(file.transfer_bytes for file in self.files)

    @property
    def stored_bytes(self) -> int:
        return sum(file.stored_bytes for file in self.files)


def possible_part(source: DownloadableSource, period: Period) -> Period | None:
    """The period without the days before the producer's record starts, or after today."""
    start = max(period.start, midnight_of(source.download.first_day))
    end = min(period.end, midnight_of(utc_now().date()) + DAY)
    return Period(start, end) if start < end else None


def make_plan(home: Home, source: DownloadableSource, wants: list[Wanted]) -> Plan:
    """The requests for all that is wanted and missing, each file once. It asks no service anything."""
    # Taken before any table is read: whatever another run finishes from now on may be missing from this plan.
    planned_at = utc_now()
    earlier = earlier_attempts(home, source.name)
    not_to_retry_yet = earlier[earlier["retry_at"] > planned_at]
    requests = []
    backed_off = []
    seen_addresses: set[str] = set()
    for wanted in wants:
        is_backed_off = not_to_retry_yet["status"].isin(_statuses_to_back_off_from(wanted))
        backed_off_names = set(not_to_retry_yet.index[is_backed_off])
        for request in _missing(home, source, wanted):
            files = [file for file in request.files if file.address not in seen_addresses]
            seen_addresses.update(file.address for file in files)
            backed_off += [file for file in files if file.name in backed_off_names]
            to_fetch = tuple(
                replace(file, planned_at=planned_at) for file in files if file.name not in backed_off_names
            )
            if to_fetch:
                requests.append(Request(request.label, to_fetch))
    return Plan(source, requests, backed_off)


def _statuses_to_back_off_from(wanted: Wanted) -> list[str]:
    """A backfill retries a refused file at once, and only a reload asks again for an absent one."""
    if wanted.reload:
        return []
    return ["absent", "refused"] if wanted.is_nightly else ["absent"]


def _missing(home: Home, source: DownloadableSource, wanted: Wanted) -> list[Request]:
    period = possible_part(source, wanted.period)
    if period is None:
        return []
    return source.download.missing(home, replace(wanted, period=period))


def newest_within(plan: Plan, allowance_gb: float) -> Plan:
    """The newest requests that fit, and always one. What is not due is mostly not there, so it counts for nothing."""
    left_bytes = allowance_gb * BYTES_PER_GB
    chosen: list[Request] = []
    for request in sorted(plan.requests, key=lambda request: request.start, reverse=True):
        left_bytes -= sum(file.transfer_bytes for file in request.files if file.is_due)
        if chosen and left_bytes < 0:
            break
        chosen.append(request)
    return replace(plan, requests=chosen)


def lacks_disk(home: Home, plans: list[Plan]) -> str | None:
    """A sentence that says so, if the plans would not fit on the disk."""
    stored_bytes = 0 if home.storage_url else sum(plan.stored_bytes for plan in plans)
    needed_bytes = stored_bytes + SPARE_DISK_BYTES
    free_bytes = shutil.disk_usage(home.path).free
    if any(plan.requests for plan in plans) and needed_bytes > free_bytes:
        return (
            f"It needs about {format_size(needed_bytes)} of disk and {format_size(free_bytes)} is free; "
            "make room first."
        )
    return None


def exceeds_allowance(plans: list[Plan], allowance_gb: float) -> str | None:
    """A sentence that says so, if the plans would download more than the allowance."""
    transfer_bytes = sum(plan.transfer_bytes for plan in plans)
    if transfer_bytes > allowance_gb * BYTES_PER_GB:
        return (
            f"It would download about {format_size(transfer_bytes)}, over its allowance of {allowance_gb:g} GB; "
            "raise the allowance, or choose fewer days."
        )
    return None


def lacks_key(plans: list[Plan]) -> str | None:
    """A sentence that says so, if the plans need a CDS key and there is no usable one. It asks CDS nothing."""
    if not any(plan.source is era5.SOURCE and plan.requests for plan in plans):
        return None
    try:
        cds.credentials()
    except cds.AccountError as error:
        return str(error)
    return None


def format_size(size_bytes: float) -> str:
    """In GB, or in MB if it is under one."""
    if size_bytes >= BYTES_PER_GB:
        return f"{size_bytes / BYTES_PER_GB:,.1f} GB"
    return f"{size_bytes / BYTES_PER_MB:,.1f} MB"


def plan_table(home: Home, plans: list[Plan], wanted: Wanted) -> Section:
    """One row for each plan, with the share of the whole period's download that is already stored, then the total."""
    rows = []
    for plan in plans:
        to_download = format_size(plan.transfer_bytes)
        disk_needed = format_size(plan.stored_bytes)
        already_stored = _share_stored(home, plan.source, wanted)
        rows.append((plan.source.name, len(plan.files), to_download, disk_needed, already_stored))
    file_count = sum(len(plan.files) for plan in plans)
    transfer_bytes = sum(plan.transfer_bytes for plan in plans)
    stored_bytes = sum(plan.stored_bytes for plan in plans)
    rows.append(("total", file_count, format_size(transfer_bytes), format_size(stored_bytes), ""))
    headers = ["source", "requests", "to download", "disk needed", "already stored"]
    return Section(f"Plan for {wanted.period} (sizes are estimates)", headers, rows)


def _share_stored(home: Home, source: DownloadableSource, wanted: Wanted) -> str:
    whole_bytes = make_plan(home, source, [replace(wanted, reload=True)]).transfer_bytes
    if not whole_bytes:
        return "not needed"
    missing_bytes = make_plan(home, source, [replace(wanted, reload=False)]).transfer_bytes
    share = max(0, 1 - missing_bytes / whole_bytes)
    return f"{share:.0%}"
