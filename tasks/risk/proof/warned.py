"""What a live run would have known at each cycle, from the stored warnings alone."""

from dataclasses import replace
from datetime import datetime

from schemas.geo import BASINS
from schemas.period import Period
from tasks.risk.coverage import Coverage, Evidence, Voucher
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.known import KnownStorms
from warehouse.home import Home
from warehouse.query import Connection


class WarnedHistory(StormHistory):
    """Knows no best track and no deck, which are revised afterwards, and no model, which may have learnt those days."""

    def __init__(self, home: Home, connection: Connection, period: Period) -> None:
        super().__init__(home, connection, period, uses_tcdm=False)
        self.evidence = _WarningsAsList(connection, period)

    def known_at(self, cycle: datetime) -> KnownStorms:
        """The storms as that cycle's own warnings, and the earlier ones, gave them."""
        published = Viewpoint.cycle(cycle)
        viewpoint = replace(published, knows=lambda report: report.is_warning and published.knows(report))
        return self.known(viewpoint, fitted_before=datetime(cycle.year, 1, 1))


class _WarningsAsList(Evidence):
    """Takes the stored warnings for the agencies' whole lists, as they are at the times that are judged.

    If the archive of best tracks vouched instead, the chances would leave out the storms that it already had a fix for.
    """

    def coverage(self, at: datetime, judged_at: datetime) -> Coverage:
        voucher = Voucher("stored warnings", age_h=0.0, is_list=True)
        return Coverage(
            vouchers=dict.fromkeys(BASINS, voucher),
            gaps={},
            listings=[],
            vouched_ids={"open": set(), "closed": set()},
            closed_at={},
            finished_ids=set(),
        )
