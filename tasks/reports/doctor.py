"""Checks that everything an unattended run needs is in order."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from schemas.errors import CyclaneError
from schemas.period import FIX_LASTS
from schemas.units import utc_now
from tasks.download.feeds import Polled, poll_feeds
from tasks.download.plan import size
from tasks.sources import cmorph, ships
from tasks.sources.clients import cds, http
from tasks.sources.feeds.base import Listing
from tasks.sources.feeds.client import PERSON_WAITING, Patience, side_by_side
from tasks.sources.feeds.registry import FEEDS
from tasks.sources.gridsat.remote import MIRRORS
from tasks.sources.registry import downloadable
from warehouse.home import Home

MIN_FREE_BYTES = 2e9
KNOWN_TIME = datetime(2018, 9, 14, 6)
# One try each: the operator is waiting, and a flaky service is worth knowing about.
PATIENCE = Patience(attempts=1, timeout_s=15, deadline_s=20)


@dataclass(frozen=True)
class Finding:
    subject: str
    # "ok", "note" for what a run can do without, or "FAILED".
    verdict: str
    detail: str


@dataclass(frozen=True)
class Probe:
    subject: str
    # Raises if the service is not in order.
    call: Callable[[], object]
    verdict_if_not: str = "FAILED"


def examine(home: Home) -> list[Finding]:
    findings = [_disk(home), _notifications(home)]
    if home.is_simulated and not home.settings.services_are_simulated:
        findings.append(Finding("services", "note", "not checked: this home is simulated"))
    else:
        findings += _service_findings(home) + _feed_findings(home)
    return findings + _model_findings(home)


def _service_findings(home: Home) -> list[Finding]:
    """Asks them all at once, so that several which hang take no longer than one."""
    probes = _probes(home)
    outcomes = side_by_side([probe.call for probe in probes], PATIENCE.deadline_s)
    return [
        Finding(probe.subject, probe.verdict_if_not, str(outcome))
        if isinstance(outcome, CyclaneError)
        else Finding(probe.subject, "ok", str(outcome or ""))
        for probe, outcome in zip(probes, outcomes, strict=True)
    ]


def _probes(home: Home) -> list[Probe]:
    settings = PATIENCE.applied_to(home.settings)
    mirrors = MIRRORS.urls(home, MIRRORS.address(KNOWN_TIME))
    urls = {
        "IBTrACS": f"{settings.ibtracs_url.rstrip('/')}/ibtracs.last3years.list.v04r01.csv",
        "GridSat-B1": mirrors[0],
    }
    if settings.tcdm_imagery:
        urls["CMORPH"] = cmorph.MIRRORS.urls(home, cmorph.MIRRORS.address(KNOWN_TIME))[0]
    if settings.tcdm_ships:
        urls["SHIPS"] = f"{settings.ships_url.rstrip('/')}/{ships.FILES['WP']}"
    spare_urls = {f"GridSat-B1 mirror {number}": url for number, url in enumerate(mirrors[1:], start=2)}
    spare_urls["CMA (else use the inbox)"] = f"{settings.cma_url.rstrip('/')}/CH2021BST.txt"
    probes = [Probe("CDS key and licence", partial(cds.check_account, settings))]
    probes += [Probe(name, partial(http.probe, settings, url)) for name, url in urls.items()]
    probes += [Probe(name, partial(http.probe, settings, url), "note") for name, url in spare_urls.items()]
    for source in downloadable():
        if source.download and source.download.is_live:
            probes.append(Probe(source.name.upper(), partial(source.download.probe, settings)))
    return probes


def _feed_findings(home: Home) -> list[Finding]:
    """Reads every feed as a live run would, and stores nothing."""
    polled = poll_feeds(home.settings, PERSON_WAITING, list(FEEDS.values()), followed={})
    return [_feed_finding(each, polled) for each in polled]


def _feed_finding(polled: Polled, everything: list[Polled]) -> Finding:
    """A feed may fail if an agency's list speaks for all of its basins."""
    if not polled.problems:
        now = utc_now()
        recent = [each for each in polled.look.listings if each.state == "open" or _is_fresh_deck(each, now)]
        return Finding(polled.feed.title, "ok", f"current storms: {len(recent)}")
    lists = [each for each in everything if each.feed.is_list and not each.problems]
    is_spare = set(polled.feed.basins) <= {basin for each in lists for basin in each.feed.basins}
    return Finding(polled.feed.title, "note" if is_spare else "FAILED", polled.problems[0])


def _is_fresh_deck(listing: Listing, now: datetime) -> bool:
    return listing.state == "deck" and listing.fix_at is not None and now - listing.fix_at <= FIX_LASTS


def _check(subject: str, check: Callable[[], object]) -> Finding:
    try:
        return Finding(subject, "ok", str(check() or ""))
    except CyclaneError as error:
        return Finding(subject, "FAILED", str(error))


def _disk(home: Home) -> Finding:
    free = shutil.disk_usage(home.path).free
    return Finding("disk", "ok" if free >= MIN_FREE_BYTES else "FAILED", f"{size(free)} free")


def _notifications(home: Home) -> Finding:
    if home.settings.notify_block or home.settings.notify_webhook_url:
        return Finding("notifications", "ok", "set; none was sent")
    return Finding("notifications", "note", "a failed night tells no one; set notify_webhook_url or notify_block")


def _model_findings(home: Home) -> list[Finding]:
    import torch

    from tasks.modelling.features import Features, device_of

    def gpu() -> str:
        return torch.cuda.get_device_name() if device_of(home).type == "cuda" else "none in use; models run on the CPU"

    features = Features(home)
    return [
        *(_check(f"{kind} encoder", partial(features.encoder_name, kind)) for kind in ("image", "text")),
        _check("GPU", gpu),
    ]
