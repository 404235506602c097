"""Whether a storm is active, overdue or ended."""

from datetime import datetime
from enum import StrEnum

from model.risk.land import faded_ms
from schemas.period import CYCLE, HOUR, NEXT_WARNING_AFTER_CYCLE, WARNING_GRACE
from schemas.units import KNOTS_PER_MS
from tasks.risk.coverage import Coverage
from tasks.risk.merge import OUTDATED_AFTER, MergedStorm
from tasks.risk.reports import AgencyReport, Fix
from tasks.sources.feeds.registry import FEEDS

# The strongest depression. The next step, 35 kt, is a gale.
SPENT_MS = 30.5 / KNOTS_PER_MS


class State(StrEnum):
    # Its warning, or its archive's fix, is current.
    ACTIVE = "active"
    # A warning is owed and has not come. It is carried with growing errors, and puts the sea round it in doubt.
    OVERDUE = "overdue"
    # Its agency has finished with it, but it can still bring a gale. It is carried, and fades.
    CLOSED = "closed"
    ENDED = "ended"


def state_of(storm: MergedStorm, basin: str, coverage: Coverage, judged_at: datetime) -> State:
    """Whether the storm is active, overdue, closed or ended at that moment. docs/storms.md has the rules."""
    voucher = coverage.vouchers.get(basin)
    has_fresh_fix = judged_at <= storm.fix.time + NEXT_WARNING_AFTER_CYCLE + WARNING_GRACE
    can_blow = has_fresh_fix or _can_bring_gale(storm, judged_at)
    if voucher and voucher.is_archive:
        return _state_in_archive(has_fresh_fix, can_blow)
    open_warnings = [warning for warning in storm.warnings if not _is_last(warning, coverage)]
    if any(_is_current(warning, coverage, judged_at) for warning in open_warnings):
        return State.ACTIVE
    if storm.track_ids & coverage.vouched_ids["open"]:
        return State.OVERDUE
    is_closed = bool(storm.warnings) and not open_warnings
    # A deck that stops proves nothing, however fresh the others in its folder are.
    is_dropped = voucher is not None and voucher.is_list
    if (is_closed or is_dropped) and not can_blow:
        return State.ENDED
    if is_closed:
        return State.OVERDUE if has_fresh_fix and _may_have_revived(storm, coverage) else State.CLOSED
    recent_warnings = [each for each in open_warnings if each.issued_at >= storm.fix.time - OUTDATED_AFTER]
    expects_next_warning = any(warning.next_due_at for warning in recent_warnings)
    # A storm that still gets fixes should have a warning, and so should a tropical one that no list has dropped.
    should_have_warning = has_fresh_fix or (storm.fix.is_tropical and not is_dropped)
    return State.OVERDUE if expects_next_warning or should_have_warning else State.CLOSED


def _state_in_archive(has_fresh_fix: bool, can_blow: bool) -> State:
    """An archive owes no warning, so its storms are never overdue."""
    if has_fresh_fix:
        return State.ACTIVE
    return State.CLOSED if can_blow else State.ENDED


def _is_last(warning: AgencyReport, coverage: Coverage) -> bool:
    """True for a final warning. CMA's do not say that they are, but its list says when a storm has stopped."""
    if warning.is_final is not None:
        return warning.is_final
    return coverage.closed_at.get(warning.track_id, datetime.min) >= warning.issued_at


def _is_current(warning: AgencyReport, coverage: Coverage, judged_at: datetime) -> bool:
    """True until the next is late, or its agency lists one that could not be read, which may be a special one."""
    for row in coverage.listings:
        if row["track_id"] == warning.track_id and row["problem"] and FEEDS[row["feed"]].agency == warning.agency:
            return False
    due_at = warning.next_due_at or warning.issued_at + NEXT_WARNING_AFTER_CYCLE
    return judged_at <= due_at + WARNING_GRACE


def _can_bring_gale(storm: MergedStorm, judged_at: datetime) -> bool:
    """By any of its last forecasts, or else by its last fix."""
    tracks = [storm.track_under(forecast) for forecast in storm.forecasts] or [[storm.fix]]
    return any(_has_gale_left(track, judged_at) for track in tracks)


def _has_gale_left(track: list[Fix], judged_at: datetime) -> bool:
    """True if a gale is left in the track or in its slow fading. Land is left out, as the storm may return to sea."""
    passed = [fix for fix in track if fix.time <= judged_at] or track[:1]
    ahead = track[len(passed) :]
    if ahead:
        return any((fix.wind_ms or 0) > SPENT_MS for fix in (passed[-1], *ahead))
    last = passed[-1]
    since_h = (judged_at - last.time) / HOUR
    return bool(faded_ms(last.wind_ms or 0, since_h) > SPENT_MS)


def _may_have_revived(storm: MergedStorm, coverage: Coverage) -> bool:
    """True if its fixes go on after its final warning, unless it is weak and that warning has just been read again."""
    has_later_fix = all(storm.fix.time >= warning.issued_at + CYCLE for warning in storm.warnings)
    is_still_closed = bool(storm.track_ids & coverage.vouched_ids["closed"]) and (storm.fix.wind_ms or 0) <= SPENT_MS
    return has_later_fix and storm.fix.is_tropical and not is_still_closed
