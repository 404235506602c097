"""`cyclane fleet` alone. It draws no scenario, and so starts quickly."""

from flows.cli.actions.checks import ready_home
from flows.cli.printing import print_section
from tasks.voyage.fleet.standing import read_standing, standing_table

MAX_HEADLINES = 20


def print_fleet() -> None:
    """Prints each ship's latest assessment, and the first line of those that are not clear."""
    home = ready_home()
    standing = read_standing(home)
    if standing.empty:
        print("The fleet has no ships; add one with `cyclane fleet add NAME ROUTE`.")
        return
    current = standing[~standing["is_stale"] & (standing["verdict"] != "clear")]
    notes = [f"{row.ship}: {row.headline}" for row in current.head(MAX_HEADLINES).itertuples()]
    if standing["is_stale"].any():
        notes.insert(
            0, "No live run has assessed some ships lately; run `cyclane live`, or keep `cyclane serve` running."
        )
    print_section(standing_table(standing, home.is_simulated), notes)
