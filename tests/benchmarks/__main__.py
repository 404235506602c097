"""`make bench`: each pair of docs/speed.md side by side. Name some parts to run those alone."""

import os
import sys
import tempfile
from functools import cache
from pathlib import Path

from flows.runtime.server import running_server
from tasks.simulation.services import StandIn, serve
from tasks.simulation.weather import DEMO_SEASON

# It points every service at a closed port, and chooses the small encoders.
from tests import conftest
from tests.benchmarks import chances, dashboard, exports, history, ibtracs, imagery, scale
from tests.benchmarks.timing import HEADER


def parts(folder, stand_in):
    large = cache(lambda: history.home_with_history(folder / "large", history.DAYS))
    small = cache(lambda: history.home_with_history(folder / "small", history.DAYS // 10))
    return {
        "ingestion": lambda: imagery.ingestion(folder),
        "ibtracs": lambda: ibtracs.loading(folder),
        "encoding": lambda: imagery.encoding(folder / "encoder"),
        "queries": lambda: history.queries(large()),
        "views": lambda: scale.views(folder),
        "samples": lambda: exports.samples(folder),
        "commands": lambda: history.commands(large()),
        "chances": lambda: chances.pairs(folder),
        "dashboard": lambda: dashboard.pages(dashboard.with_live_runs(large(), folder / "live")),
        "epoch": lambda: history.epoch(small()),
        "nights": lambda: history.nights(large(), small(), stand_in),
        "backfills": lambda: history.backfills(folder, stand_in),
    }


def main(names):
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(StandIn(DEMO_SEASON)) as stand_in,
        running_server(Path(conftest.PREFECT_HOME.name), port=conftest.PREFECT_PORT) as server,
    ):
        os.environ.update(stand_in.environment)
        server.wait_until_ready()
        known = parts(Path(folder), stand_in)
        print(HEADER)
        for name in names or known:
            for pair in known[name]():
                print(pair, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
